//! The runner for OpenEvolve's evaluators. It is mounted as files, so that no runtime has to hold it.

use crate::tree::{Blob, Tree};

/// Tracebacks leave out the frames in this folder.
pub const FOLDER: &str = "runtime/wasmeval";
pub const ENTRY: &str = "openevolve_runner.py";

/// The part that also runs outside the sandbox, as a script.
pub const STAGES: &str = include_str!("../../guest-sdk/python/openevolve/_openevolve/stages.py");

static SOURCES: &[(&str, &[u8])] = &crate::embedded!["guest-sdk/python/openevolve/":
    "openevolve_runner.py", "_openevolve/__init__.py", "_openevolve/caught.py", "_openevolve/guards.py",
    "_openevolve/loading.py", "_openevolve/obstacles.py", "_openevolve/proxy.py", "_openevolve/runner.py",
];

/// `evaluator` is the path of the user's file, as the guest sees it.
pub fn files(evaluator: &str) -> Tree {
    let sources: Tree = SOURCES.iter().map(|(name, bytes)| ((*name).to_owned(), Blob::new(*bytes))).collect();
    sources.with_file("_openevolve/stages.py", Blob::new(STAGES)).with_file("evaluator", Blob::new(evaluator))
}
