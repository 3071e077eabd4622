//! Writes the macro that generates a world's bindings inside the guest's own crate.
//!
//! A component imports every type that any linked world names. So this library must link none of
//! the three, and the guest's crate must be told where the WIT files are.

use std::{env, fs, io, path::PathBuf};

fn main() -> io::Result<()> {
    let folder = |name| PathBuf::from(env::var_os(name).expect("cargo sets this variable"));
    let wit = folder("CARGO_MANIFEST_DIR").join("wit");
    let source = format!(
        "#[doc(hidden)]
        #[macro_export]
        macro_rules! __bind_world {{
            ($($options:tt)*) => {{
                $crate::__private::wit_bindgen::generate!({{
                    path: {wit:?},
                    runtime_path: \"::wasmeval_guest::__private::wit_bindgen::rt\",
                    $($options)*
                }});
            }};
        }}"
    );
    println!("cargo::rerun-if-changed=wit");
    fs::write(folder("OUT_DIR").join("bind_world.rs"), source)
}
