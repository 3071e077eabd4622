//! `wasmeval check` evaluates every mission in the repository, and reports the results in the formats that CI reads.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use evaluation::control::error::{ErrorKind, usage};
use missions::check::findings::{CheckReport, github, junit, log};
use missions::check::{CheckOptions, Checker};
use missions::config::tolerance::Tolerance;

use super::{Invocation, ProgramExit, environment};

#[derive(clap::Args)]
pub struct CheckArgs {
    /// Take each judge from this trusted commit, and compare score and fuel with it
    #[arg(long, value_name = "REF", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    against: Option<String>,
    /// How much worse score and fuel may get, where a mission does not say [default: 0.1%]
    #[arg(long, value_name = "AMOUNT", requires = "against")]
    tolerance: Option<Tolerance>,
    /// For maintainers: use the change's own judges, and let it delete missions
    #[arg(long, requires = "against")]
    accept_judge_changes: bool,
    /// Report missions whose commands have no consent as skipped, and not as errors
    #[arg(long)]
    skip_native: bool,
    /// Write JUnit XML to this file
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// How many missions to evaluate at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

pub fn check(invocation: &Invocation, args: CheckArgs) -> Result<ProgramExit> {
    let terminal = &invocation.terminal;
    let annotates = environment::variable("GITHUB_ACTIONS").is_some_and(|value| value == Path::new("true"));
    let check = evaluate(invocation, &args).map_err(|error| {
        let message = log::without_commands(&format!("{error:#}"));
        if annotates {
            terminal.progress(&github::error(&message));
        }
        ErrorKind::of(&error).error(message)
    })?;
    if annotates {
        github::annotations(&check).iter().for_each(|line| terminal.progress(line));
    }
    if let Some(file) = &args.junit {
        junit::require_replaceable(file)?;
        write(file, &junit::xml(&check)?, false)?;
    }
    if let Some(file) = environment::variable("GITHUB_STEP_SUMMARY") {
        write(&file, &github::summary(&check), true)?;
    }
    terminal.result(&log::json(&check)?, || log::conclusion(&check));
    Ok(if check.has_fault() { ProgramExit::Fault } else { ProgramExit::success_if(check.passed()) })
}

fn evaluate(invocation: &Invocation, args: &CheckArgs) -> Result<CheckReport> {
    args.junit.as_deref().map_or(Ok(()), junit::require_replaceable)?;
    let options = CheckOptions {
        against: args.against.clone(),
        only: invocation.mission.clone(),
        tolerance: args.tolerance,
        accepts_judge_changes: args.accept_judge_changes,
        skips_native: args.skip_native,
        jobs: environment::jobs(args.jobs),
    };
    // Each mission is evaluated at most twice, which is too little for an instance pool to pay off.
    let (host, cancel) = (environment::host(0)?, environment::cancel_on_signals()?);
    Checker::new(&host, ".".as_ref(), options, &invocation.environment()?, &cancel)?
        .run(&mut |checked| invocation.terminal.progress(&log::mission(checked)))
}

fn write(file: &Path, text: &str, appends: bool) -> Result<()> {
    let write = || {
        file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let mut options = std::fs::File::options();
        options.create(true).write(true).append(appends).truncate(!appends).open(file)?.write_all(text.as_bytes())
    };
    write().map_err(|error| usage!("cannot write {}: {error}; check the path", file.display()))
}
