//! Rebuilds the crate when `assets/` changes. Cargo notices edits to embedded files by itself, but it does not
//! notice a file that is added to an embedded folder.

fn main() {
    println!("cargo::rerun-if-changed=assets");
}
