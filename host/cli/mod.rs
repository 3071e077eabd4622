//! The command line. It alone reads the environment, handles signals and prints.

mod args;
mod check;
mod completions;
mod demo;
mod doctor;
mod environment;
mod eval;
mod experiments;
mod foreign;
mod init;
mod mcp;
mod mutators;
mod reflect;
mod render;
mod report;
mod run;
mod runtimes;
mod skill;
mod terminal;
mod transfer;
mod trust;
mod verify;
mod views;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::error::{ErrorKind, usage};
use crate::mission::Mission;
use crate::mission::trial::Trial;
use crate::native::supervisor;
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
    allow_native: bool,
}

impl Session {
    /// Shows an error, and gives its exit code.
    fn fail(&self, error: &anyhow::Error) -> Exit {
        let (exit, kind) = match ErrorKind::of(error) {
            ErrorKind::Usage => (Exit::Usage, "usage"),
            ErrorKind::Busy => (Exit::Busy, "busy"),
            ErrorKind::Cancelled => (Exit::Cancelled, "cancelled"),
            ErrorKind::Fault => (Exit::Fault, "fault"),
        };
        self.terminal.error(kind, &format!("{error:#}"));
        exit
    }

    fn mission(&self) -> Result<Mission> {
        self.equip(Mission::find(".".as_ref(), self.mission.as_deref())?)
    }

    fn equip(&self, mission: Mission) -> Result<Mission> {
        equip(mission, self.allow_native)
    }
}

/// Gives a mission what its user provides.
fn equip(mut mission: Mission, allow_native: bool) -> Result<Mission> {
    mission.user_settings = environment::settings_folder();
    mission.machine = Some(environment::machine(allow_native)?);
    Ok(mission)
}

/// Runs the program with the process's arguments.
pub fn main() -> ExitCode {
    let Cli { directories, json, mission, allow_native, command } = Cli::parse();
    let session = Session { terminal: Terminal::new(json), mission, allow_native };
    let entered = directories.iter().try_for_each(|directory| {
        std::env::set_current_dir(directory)
            .map_err(|error| usage!("cannot enter {}: {error}; check -C", directory.display()))
    });
    let exit = entered.and_then(|()| dispatch(&session, command)).unwrap_or_else(|error| session.fail(&error));
    ExitCode::from(exit as u8)
}

fn dispatch(session: &Session, command: Command) -> Result<Exit> {
    match command {
        Command::Demo { folder } => demo::demo(session, &folder),
        Command::Init(args) => init::init(session, args),
        Command::Trust { revoke } => trust::trust(session, revoke),
        Command::Eval { evaluator, options, profile } => eval::eval(session, evaluator, options, profile),
        Command::Batch(args) => eval::batch(session, args),
        Command::Try { message, new_segment, revert_commits } => {
            let trial =
                Trial { description: message, new_segment, reverts_commits: revert_commits, ..Trial::default() };
            experiments::try_once(session, trial)
        }
        Command::Restore { number } => experiments::restore(session, number),
        Command::Run(args) => run::run(session, &args),
        Command::Cancel => run::cancel(session),
        Command::Apply => experiments::apply(session),
        Command::Status { log } => views::status(session, log.as_deref()),
        Command::Log(args) => views::log(session, &args),
        Command::Show { number, exchange: true, .. } => views::exchange(session, number),
        Command::Show { number, imported, .. } => views::show(session, number, imported),
        Command::Report(args) => report::report(session, args),
        Command::Check(args) => check::check(session, args),
        Command::Verify(args) => verify::verify(session, args),
        Command::Export { file } => transfer::export(session, &file),
        Command::Import { file } => transfer::import(session, &file),
        Command::Mcp(args) => mcp::serve(session, args),
        Command::Reflect(args) => reflect::reflect(session, args),
        Command::Skill(command) => skill::skill(session, command),
        Command::Runtime(command) => runtimes::runtime(session, command),
        Command::Doctor => doctor::doctor(session),
        Command::Completions { shell } => completions::completions(shell),
        Command::Supervise => supervisor::serve().map(|()| Exit::Success),
        Command::CompileGuest { layout, cpu_seconds } => compiler::serve(layout, cpu_seconds).map(Exit::success_if),
    }
}
