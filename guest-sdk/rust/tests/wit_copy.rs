//! Checks that the packaged copy of the contract is the repository's.

use std::{collections::BTreeMap, ffi::OsString, fs, path::Path};

fn read_folder(folder: &Path) -> BTreeMap<OsString, String> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name(), fs::read_to_string(entry.path()).unwrap())).collect()
}

#[test]
fn the_copy_equals_the_original() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let original = package.join("../../wit");
    if !original.join("worlds.wit").exists() {
        eprintln!("skipped: this package is not inside the wasmeval repository");
        return;
    }
    assert!(
        read_folder(&package.join("wit")) == read_folder(&original),
        "the copy is stale; run `cp wit/*.wit guest-sdk/rust/wit/`"
    );
}
