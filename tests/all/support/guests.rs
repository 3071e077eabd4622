//! Builds the guests in `tests/guests` from source, once for each run of the tests.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("guests");
    let output = Command::new(env!("CARGO"))
        .args(["build", "--locked", "--release", "--target", "wasm32-wasip2", "--target-dir"])
        .arg(&target)
        .current_dir(source("tests/guests"))
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "the guests do not build; scripts/test installs what they need\n{errors}");
    target.join("wasm32-wasip2/release")
});

/// A path in the repository.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The file of a guest in `tests/guests`, or in `tests/wat` if `name` ends in `.wat`.
pub fn guest(name: &str) -> String {
    let path = if name.ends_with(".wat") { source("tests/wat").join(name) } else { BUILT.join(format!("{name}.wasm")) };
    path.to_str().unwrap().to_owned()
}

/// Returns the cache folder. All tests share it, so that each guest is compiled once.
pub fn cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")
}
