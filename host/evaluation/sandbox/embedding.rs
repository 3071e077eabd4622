//! Lets a program that embeds this library act as its own compiler process.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::compiler;
use super::engine::MemoryLayout;

/// Makes the calling program its own [compiler](crate::evaluate::HostOptions::compiler), and returns its path.
/// Then no `wasmeval` has to be installed.
///
/// Call it first in `main`. A host compiles each new guest in a child process that it can limit and kill. In that
/// child, this function compiles and then exits.
pub fn serve_compiler() -> Result<PathBuf> {
    let arguments: Vec<_> =
        std::env::args_os().skip(1).take(4).map(|word| word.to_string_lossy().into_owned()).collect();
    if let [command, layout, cpu_seconds] = &arguments[..]
        && command == compiler::SUBCOMMAND
        && let (Ok(layout), Ok(cpu_seconds)) = (serde_json::from_str::<MemoryLayout>(layout), cpu_seconds.parse())
    {
        std::process::exit(compiler::serve(layout, cpu_seconds).map_or_else(
            |error| {
                eprintln!("{error:#}");
                3
            },
            |is_valid| i32::from(!is_valid),
        ));
    }
    this_program()
}

/// Returns a path by which the running program can start itself again.
pub fn this_program() -> Result<PathBuf> {
    // This name still leads to the running program after an upgrade has replaced its file.
    let itself = PathBuf::from("/proc/self/exe");
    if itself.exists() { Ok(itself) } else { std::env::current_exe().context("cannot find this program") }
}
