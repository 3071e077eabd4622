//! `eval`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::args::EvalArgs;
use super::{Exit, Session, environment, render};
use crate::evaluation::{Data, Evaluation};
use crate::folder::Folder;
use crate::guest::Guest;
use crate::guest::build::Author;
use crate::mission::{Inputs, SomeLimits};

pub fn eval(session: &Session, args: EvalArgs) -> Result<Exit> {
    let cancel = environment::cancel_on_signals()?;
    let candidate = read_candidate(&args.candidate)?;
    let author = candidate.is_none().then_some(Author::Unrecorded);
    let mut inputs = None;
    let mut evaluation = match args.evaluator {
        Some(evaluator) => Evaluation::new(read_evaluator(&evaluator, &args.candidate)?, candidate.unwrap_or_default()),
        None => {
            let mission = session.mission()?;
            let mut evaluation = inputs.insert(Inputs::read(&mission, &cancel)?).evaluation(mission.working_files()?);
            evaluation.candidate = candidate.unwrap_or(evaluation.candidate);
            evaluation
        }
    };
    for package in &args.packages {
        let (folder, name) = Folder::holding(package)?;
        evaluation.evaluator.add_package(&folder, &name)?;
    }
    evaluation.candidate.packages = evaluation.evaluator.packages.clone();
    if let Some(data) = args.data {
        evaluation.data = Data::open(data)?;
    }
    let EvalArgs { fuel, memory, timeout, compile_timeout, .. } = args;
    let limits = SomeLimits { fuel, memory, timeout, compile_timeout };
    evaluation.limits = limits.over(evaluation.limits);
    evaluation.candidate_limits = limits.over(evaluation.candidate_limits);
    evaluation.params.extend(args.params);
    evaluation.seed = args.seed.map_or(evaluation.seed, |seed| seed.0);
    evaluation.metric = args.metric.or(evaluation.metric);
    evaluation.cancel = cancel;

    let host = environment::host(0)?;
    let report = match inputs {
        Some(inputs) => inputs.judge(&host, evaluation, author)?,
        None => host.evaluate(&evaluation)?,
    };
    session.terminal.result(&crate::view::report_json(&report), || render::report(&report));
    Ok(Exit::success_if(report.pass))
}

/// The evaluator with what it imports, which is never a file of the candidate.
fn read_evaluator(path: &Path, candidate: &[PathBuf]) -> Result<Guest> {
    let (folder, name) = Folder::holding(path)?;
    let candidate: Vec<PathBuf> = candidate.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let is_candidate = |path: &str| {
        folder.path.join(path).canonicalize().is_ok_and(|path| candidate.iter().any(|own| path.starts_with(own)))
    };
    Guest::read_with_imports(&folder, &name, &is_candidate)
}

/// The first path is what runs. The others keep their places relative to it, or else stand beside it.
fn read_candidate(paths: &[PathBuf]) -> Result<Option<Guest>> {
    let Some((first, others)) = paths.split_first() else { return Ok(None) };
    let mut candidate = Guest::open(first)?;
    let home = std::path::absolute(first)?.with_file_name("");
    for path in others {
        let (folder, name) = Folder::holding(path)?;
        let absolute = std::path::absolute(path)?;
        let relative = absolute
            .strip_prefix(&home)
            .ok()
            .and_then(Path::to_str)
            .and_then(|path| crate::folder::normalize("", path).ok());
        candidate.add(&folder, &name, relative.as_ref().unwrap_or(&name))?;
    }
    Ok(Some(candidate))
}
