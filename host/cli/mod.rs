//! The command line. It alone reads the environment, handles signals and prints.

mod args;
mod demo;
mod environment;
mod eval;
mod experiments;
mod render;
mod run;
mod runtimes;
mod terminal;
mod views;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::error::{ErrorKind, usage};
use crate::mission::Mission;
use crate::sandbox::compiler;
use args::{Cli, Command};
use terminal::Terminal;

/// The exit codes, which are part of the interface.
#[derive(Clone, Copy)]
enum Exit {
    /// A pass, a keep, a baseline, or a run's recorded stop.
    Success = 0,
    /// Not a pass, or a discard.
    Rejected = 1,
    Usage = 2,
    Fault = 3,
    Busy = 4,
    /// As a shell reports Ctrl-C.
    Cancelled = 130,
}

impl Exit {
    fn success_if(succeeded: bool) -> Self {
        if succeeded { Self::Success } else { Self::Rejected }
    }
}

/// What every command is given.
struct Session {
    terminal: Terminal,
    mission: Option<String>,
}

impl Session {
    fn mission(&self) -> Result<Mission> {
        Mission::find(".".as_ref(), self.mission.as_deref())
    }
}

/// Runs the program with the process's arguments.
pub fn main() -> ExitCode {
    let Cli { directories, json, mission, command } = Cli::parse();
    let session = Session { terminal: Terminal::new(json), mission };
    let entered = directories.iter().try_for_each(|directory| {
        std::env::set_current_dir(directory)
            .map_err(|error| usage!("cannot enter {}: {error}; check -C", directory.display()))
    });
    let exit = entered.and_then(|()| dispatch(&session, command)).unwrap_or_else(|error| {
        let (exit, kind) = match ErrorKind::of(&error) {
            ErrorKind::Usage => (Exit::Usage, "usage"),
            ErrorKind::Busy => (Exit::Busy, "busy"),
            ErrorKind::Cancelled => (Exit::Cancelled, "cancelled"),
            ErrorKind::Fault => (Exit::Fault, "fault"),
        };
        session.terminal.error(kind, &format!("{error:#}"));
        exit
    });
    ExitCode::from(exit as u8)
}

fn dispatch(session: &Session, command: Command) -> Result<Exit> {
    match command {
        Command::Demo { folder } => demo::demo(session, &folder),
        Command::Eval(args) => eval::eval(session, args),
        Command::Try { message, new_segment } => experiments::try_once(session, message, new_segment),
        Command::Run(args) => run::run(session, &args),
        Command::Cancel => run::cancel(session),
        Command::Apply => experiments::apply(session),
        Command::Status => views::status(session),
        Command::Log(args) => views::log(session, &args),
        Command::Show { number } => views::show(session, number),
        Command::Runtime(command) => runtimes::runtime(session, command),
        Command::Doctor => runtimes::doctor(session),
        Command::CompileGuest { layout, cpu_seconds } => compiler::serve(layout, cpu_seconds).map(Exit::success_if),
    }
}
