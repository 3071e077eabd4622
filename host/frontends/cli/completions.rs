//! `wasmeval completions` prints a completion script for a shell.

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::ProgramExit;
use super::args::Cli;

pub fn completions(shell: Shell) -> Result<ProgramExit> {
    // clap_complete would offer hidden commands too, so it is given a copy of the command tree without them.
    let all = Cli::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set());
    let mut program = clap::Command::new("wasmeval").version(env!("CARGO_PKG_VERSION"));
    program = program.args(all.get_arguments()).subcommands(shown);
    // clap_complete panics on a closed pipe, so it writes to a buffer.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "wasmeval", &mut script);
    let _ = std::io::stdout().write_all(&script);
    Ok(ProgramExit::Success)
}
