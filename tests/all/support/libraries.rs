//! Builds the standard libraries of C and Go once, for all tests.
//!
//! Each build of each mission starts with an empty home folder, so each would otherwise spend up to a minute on
//! its compiler's library.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::native::PATH;
use super::{Project, Ran, source};

/// A language whose compiler keeps its library in the home folder.
#[derive(Clone, Copy)]
pub enum Language {
    C,
    Go,
}

/// The folder that has a home folder for each language. Builds are allowed to read it.
pub fn homes() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libraries");
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Returns a home folder in which the language's compiler has built its template.
fn warm_home(language: Language) -> &'static Path {
    static HOMES: [OnceLock<PathBuf>; 2] = [const { OnceLock::new() }; 2];
    HOMES[language as usize].get_or_init(|| {
        let (name, command) = match language {
            Language::C => ("c", "zig cc -target wasm32-wasi -O2 evaluate.c -o ~/built.wasm"),
            Language::Go => ("go", "GOOS=wasip1 GOARCH=wasm go build -trimpath -o ~/built.wasm evaluator/main.go"),
        };
        let home = homes().join(name);
        fs::create_dir_all(&home).unwrap();
        let mut shell = Command::new("sh");
        shell.env_clear().env("PATH", &*PATH).env("HOME", &home).current_dir(source("templates").join(name));
        Ran::of(shell.args(["-c", command])).exits(0);
        home
    })
}

impl Project {
    /// Has each build of the mission start from a copy of the language's library, and trusts the new commands.
    pub fn reuse_library(&self, language: Language) {
        let copy = format!("[ -e ~/built.wasm ] || cp -Rp '{}'/. ~; ", warm_home(language).display());
        self.replace("wasmeval.toml", "command = \"", &format!("command = \"{copy}"));
        self.commit_all("Reuse the library");
        self.native(&["trust"]).exits(0);
    }
}
