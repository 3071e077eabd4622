//! Cargo notices edits to embedded files, but not a file that is added to an embedded folder.

fn main() {
    println!("cargo::rerun-if-changed=templates");
}
