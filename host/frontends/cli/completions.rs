//! `completions`.

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::ProgramExit;
use super::args::Cli;

pub fn completions(shell: Shell) -> Result<ProgramExit> {
    // clap_complete offers hidden commands too, so it gets a program without them.
    let all = Cli::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set());
    let mut program = clap::Command::new("wasmeval").version(env!("CARGO_PKG_VERSION"));
    program = program.args(all.get_arguments()).subcommands(shown);
    // It would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "wasmeval", &mut script);
    let _ = std::io::stdout().write_all(&script);
    Ok(ProgramExit::Success)
}
