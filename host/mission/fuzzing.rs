//! What must hold of a mission's settings, whatever their bytes.

use super::paths::Paths;
use super::settings::Settings;
use crate::folder::Folder;

/// No path that is accepted leads up or into git, and the judge is never in scope.
pub fn settings(bytes: &[u8]) {
    let Ok(settings) = Settings::parse(bytes, "wasmeval.toml") else { return };
    let root = Folder::open(env!("CARGO_MANIFEST_DIR").as_ref()).expect("the package's folder");
    let Ok(paths) = Paths::resolve(&root, "a/mission", &settings) else { return };
    for path in
        [&paths.evaluator, &paths.mount].into_iter().chain(&paths.candidate).chain(&paths.data).chain(&paths.packages)
    {
        assert!(!path.starts_with('/') && path.split('/').all(|name| !matches!(name, ".." | ".git")), "{path}");
    }
    assert!(!paths.scope.contains(&paths.evaluator) && !paths.scope.contains("a/mission/wasmeval.toml"));
}
