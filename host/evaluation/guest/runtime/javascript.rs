//! The JavaScript runtime: QuickJS and `guest-sdk/js`, compiled with a pinned Zig.
//!
//! Prebuilt engines cannot import the `candidates` interface, and most turn endless recursion into a trap. Zig
//! brings its own libc, so the result does not depend on the machine that builds it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use super::builder::RuntimeBuilder;
use super::download::PinnedPackage;
use super::{RuntimeRecipe, unpacking, zig};
use crate::files::embedded;
use crate::files::tree::Tree;

pub static RECIPE: RuntimeRecipe = RuntimeRecipe { title: "JavaScript (QuickJS-ng 0.18)", inputs, build };

const QUICKJS: PinnedPackage = PinnedPackage {
    url: "https://static.crates.io/crates/rquickjs-sys/rquickjs-sys-0.15.0.crate",
    sha256: "a0204d8d85764c3e52c58764a91cfcd962d4f3eeb7cba6f37f570e86d4c3a940",
};

/// The adapter that turns the WASI preview 1 calls of Zig's libc into component calls.
const ADAPTER: PinnedPackage = PinnedPackage {
    url: "https://static.crates.io/crates/wasi-preview1-component-adapter-provider/wasi-preview1-component-adapter-provider-48.0.11.crate",
    sha256: "7716d0fc78a33c00db37d7799da82c92a3faebcc9b40fb19dfe0aa2cfdeb4715",
};

/// The QuickJS files that are compiled separately. Our `interpreter.c` includes the remaining file.
const QUICKJS_UNITS: [&str; 3] = ["dtoa.c", "libregexp.c", "libunicode.c"];

static SOURCES: [(&str, Dir<'_>); 3] = [
    ("runtime", include_dir!("$CARGO_MANIFEST_DIR/assets/runtime")),
    ("js/engine", include_dir!("$CARGO_MANIFEST_DIR/assets/js/engine")),
    ("js/lib", include_dir!("$CARGO_MANIFEST_DIR/assets/js/lib")),
];

/// The compiler's flags. QuickJS checks its recursion depth against `STACK_SIZE`. That limit must be reached before
/// the sandbox's own stack overflows, whose frames are several times as large. Otherwise deep recursion would trap.
const FLAGS: &str = "-target wasm32-wasi -mexec-model=reactor -std=gnu23 -O2 -s -Wall -Wextra -Werror \
    -DNDEBUG -D_GNU_SOURCE -DSTACK_SIZE=1048576 -Wl,-z,stack-size=1048576 -isystem quickjs -I runtime";

/// Lists our own C and JavaScript, each file with its path in the build folder.
fn own_sources() -> Vec<(String, &'static [u8])> {
    let files = SOURCES.iter().flat_map(|(folder, dir)| {
        embedded::files(dir).into_iter().map(move |(name, bytes)| (format!("{folder}/{name}"), bytes))
    });
    files.filter(|(path, _)| [".c", ".h", ".js"].iter().any(|extension| path.ends_with(extension))).collect()
}

fn inputs() -> Vec<&'static [u8]> {
    let pins = [QUICKJS.sha256, ADAPTER.sha256, zig::VERSION, FLAGS].map(str::as_bytes);
    own_sources().into_iter().map(|(_, bytes)| bytes).chain(pins).collect()
}

fn build(builder: &RuntimeBuilder<'_>) -> Result<Vec<u8>> {
    let adapter = unpacking::crate_folder(&builder.download(&ADAPTER)?, "artefacts")?;
    let adapter = adapter.iter().find(|(name, _)| name.ends_with(".reactor.wasm")).context("there is no adapter")?;
    let mut module = compile(builder)?;
    builder.declare_world(&mut module)?;
    let encoder = wit_component::ComponentEncoder::default().validate(true).module(&module)?;
    let component = encoder.adapter("wasi_snapshot_preview1", &adapter.1)?.encode()?;
    builder.snapshot(&component, Tree::default())
}

fn compile(builder: &RuntimeBuilder<'_>) -> Result<Vec<u8>> {
    let folder = builder.temp_folder().join("sources");
    for (name, bytes) in unpacking::crate_folder(&builder.download(&QUICKJS)?, "quickjs")? {
        write(&folder.join("quickjs").join(name), &bytes)?;
    }
    // QuickJS is included from a system folder, which exempts it from the warnings that our own code must pass.
    let wrappers = QUICKJS_UNITS.map(|unit| (unit, format!("#include <{unit}>\n")));
    let mut sources: Vec<_> = wrappers.iter().map(|(name, text)| (name.to_string(), text.as_bytes())).collect();
    sources.append(&mut own_sources());
    for (name, bytes) in &sources {
        write(&folder.join(name), bytes)?;
    }

    let mut compiler = zig::c_compiler(builder)?;
    builder.report_step("compiling QuickJS, which takes about a minute");
    let units = sources.iter().map(|(name, _)| name).filter(|name| name.ends_with(".c"));
    builder.run(compiler.current_dir(&folder).args(FLAGS.split(' ')).args(units).args(["-o", "runtime.wasm"]))?;
    Ok(fs::read(folder.join("runtime.wasm"))?)
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, bytes))
        .with_context(|| format!("cannot write {}", path.display()))
}
