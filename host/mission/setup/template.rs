//! The small missions that `init` writes, each of which passes as it stands.

use crate::embedded;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Template {
    #[value(alias = "py")]
    Python,
    #[value(alias = "js")]
    Javascript,
    Rust,
    C,
    Go,
}

impl Template {
    pub fn files(self) -> Vec<(&'static str, &'static [u8])> {
        let own: &[_] = match self {
            Self::Python => &embedded!["templates/python/": "wasmeval.toml", "evaluate.py", "solution.py"],
            Self::Javascript => &embedded!["templates/javascript/": "wasmeval.toml", "evaluate.js", "solution.js"],
            Self::Rust => &embedded![
                "templates/rust/": "wasmeval.toml",
                "evaluator/Cargo.toml.in",
                "evaluator/src/main.rs",
                "candidate/Cargo.toml.in",
                "candidate/src/main.rs",
            ],
            Self::C => &embedded!["templates/c/": "wasmeval.toml", "evaluate.c", "solution.c"],
            Self::Go => &embedded!["templates/go/": "wasmeval.toml", "evaluator/main.go", "candidate/main.go"],
        };
        // `cargo package` would leave out a folder that held a real Cargo.toml.
        let files = own.iter().copied().chain(embedded!["templates/": "mission.md"]);
        files.map(|(name, bytes)| (name.trim_end_matches(".in"), bytes)).collect()
    }

    /// What its builds need, in words.
    pub fn needs(self) -> Option<&'static str> {
        match self {
            Self::Python | Self::Javascript => None,
            Self::Rust => Some("cargo, and the target that `rustup target add wasm32-wasip2` adds"),
            Self::C => Some("zig on your PATH"),
            Self::Go => Some("Go 1.22 or later on your PATH"),
        }
    }
}
