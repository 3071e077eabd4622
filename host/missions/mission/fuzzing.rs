//! The fuzz target for a mission's settings.

use evaluation::files::folder::Folder;

use super::paths::{MissionPaths, PathContext};
use crate::config::settings::Settings;

/// Checks that no accepted path leaves the root or enters `.git`, and that neither the evaluator nor the settings file
/// is ever in scope.
pub fn settings(bytes: &[u8]) {
    let Ok(settings) = Settings::parse(bytes, "wasmeval.toml") else { return };
    let root = Folder::open(".".as_ref()).expect("the current folder");
    let context = PathContext {
        root: &root,
        folder: "a/mission",
        working_dir: "a/mission",
        commands: settings.evaluator.command().into_iter().collect(),
        has_default_scope: false,
        tracked: &[],
        is_ignored: &|_| false,
    };
    let Ok(paths) = MissionPaths::resolve(&context, &settings) else { return };
    for path in
        paths.evaluator.iter().chain([&paths.mount]).chain(&paths.candidate).chain(&paths.data).chain(&paths.packages)
    {
        assert!(!path.starts_with('/') && path.split('/').all(|name| !matches!(name, ".." | ".git")), "{path}");
    }
    assert!(!paths.evaluator.is_some_and(|path| paths.scope.contains(&path)));
    assert!(!paths.scope.contains("a/mission/wasmeval.toml"));
}
