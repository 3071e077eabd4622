//! The small example missions that `init` writes. Each passes its evaluator without any edit.

use evaluation::files::embedded::{self, EmbeddedFile};
use include_dir::{Dir, include_dir};
use missions::config::settings;

static PYTHON: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates/python");
static JAVASCRIPT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates/javascript");
static RUST: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates/rust");
static C: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates/c");
static GO: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates/go");
const GOAL: EmbeddedFile = ("mission.md", include_bytes!("../../../templates/mission.md"));

// The language of an example mission.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum MissionTemplate {
    #[value(alias = "py")]
    Python,
    #[value(alias = "js")]
    Javascript,
    Rust,
    C,
    Go,
}

impl MissionTemplate {
    pub fn files(self) -> Vec<EmbeddedFile> {
        let folder = match self {
            Self::Python => &PYTHON,
            Self::Javascript => &JAVASCRIPT,
            Self::Rust => &RUST,
            Self::C => &C,
            Self::Go => &GO,
        };
        // `cargo package` skips any folder that holds a Cargo.toml, so such files are stored with the suffix `.in`.
        let files = embedded::files(folder).into_iter().map(|(name, bytes)| (name.trim_end_matches(".in"), bytes));
        let mut files: Vec<_> = files.chain([GOAL]).collect();
        // `init` lists the files in this order, and the settings are the one to read first.
        files.sort_by_key(|(name, _)| *name != settings::FILE);
        files
    }

    /// Describes the tools that the user must install to build this template.
    pub fn needs(self) -> Option<&'static str> {
        match self {
            Self::Python | Self::Javascript => None,
            Self::Rust => Some("cargo, and the target that `rustup target add wasm32-wasip2` adds"),
            Self::C => Some("zig on your PATH"),
            Self::Go => Some("Go 1.22 or later on your PATH"),
        }
    }
}
