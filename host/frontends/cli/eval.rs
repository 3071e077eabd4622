//! `wasmeval eval` runs one evaluation and records nothing.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Instant;

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::evaluate::{Evaluation, Profile, ProfileSlot, Report};
use evaluation::values::text::grouped;
use missions::config::limits::PartialLimits;
use missions::measure::unrecorded;
use missions::view;
use serde_json::{Map, Value, json};

use super::args::{BatchArgs, EvalOptions};
use super::{Invocation, ProgramExit, environment, render, terminal};
use crate::batch::{Batch, BatchProgress, EvaluationSpec, FileCache, GuestSource, InputLines};

pub fn eval(
    session: &Invocation,
    evaluator: Option<PathBuf>,
    options: EvalOptions,
    profile: bool,
) -> Result<ProgramExit> {
    let (host, cancel) = (environment::host(0)?, environment::cancel_on_signals()?);
    let (spec, memory) = (spec(evaluator, options), FileCache::default());
    let files = memory.since(Instant::now());
    let slot = profile.then(ProfileSlot::default);
    let mut direction = None;
    let report = if spec.evaluator.is_some() {
        let mut evaluation = spec.evaluation(&files)?;
        (evaluation.cancel, evaluation.profile) = (cancel, slot.clone());
        host.evaluate(&evaluation)?
    } else {
        let is_own = spec.candidate.is_none();
        let mission = session.mission()?;
        direction = Some(mission.settings.direction());
        render::left_out(&mission.files_left_out()?).inspect(|line| session.terminal.note(line));
        unrecorded::evaluate(&mission, &host, &cancel, |evaluation| {
            Ok((Evaluation { profile: slot.clone(), ..spec.over(evaluation, &files)? }, is_own))
        })?
    };
    let never_ran = || Profile::missing("profiles are for compiled candidates, and none ran in the sandbox");
    let profile = slot.map(|slot| slot.get().cloned().unwrap_or_else(never_ran));
    session.terminal.result(&result_json(&report, profile.as_ref()), || {
        render::report(&report, direction) + &profile.as_ref().map(render::profile).unwrap_or_default()
    });
    Ok(ProgramExit::success_if(report.pass))
}

fn result_json(report: &Report, profile: Option<&Profile>) -> Value {
    let mut result = view::report_json(report);
    if let Some(profile) = profile {
        result["profile"] = json!(profile);
        match &mut result["untrusted"] {
            Value::Array(fields) => fields.push("profile".into()),
            absent => *absent = json!(["profile"]),
        }
    }
    result
}

/// Runs the batch. It installs no signal handler, so a signal ends it at once. Finished results are already written,
/// and `--resume` continues after them.
pub fn batch(session: &Invocation, args: BatchArgs) -> Result<ProgramExit> {
    let jobs = environment::jobs(args.jobs);
    let host = environment::host(jobs)?;
    let bar = LazyLock::new(terminal::spinner);
    let on_error = |error: &anyhow::Error| {
        bar.finish_and_clear();
        std::process::exit(session.fail(error) as i32)
    };
    let batch = Batch {
        on_error: &on_error,
        notify: &|news| session.terminal.note(news),
        host: &host,
        defaults: spec(args.evaluator, args.options),
        jobs,
        resume: args.resume,
    };
    let output = args.output.as_deref();
    // No progress bar is needed if the results themselves appear on the terminal.
    let shows_progress =
        output.is_some() || args.humaneval.is_some() || !std::io::IsTerminal::is_terminal(&std::io::stdout());
    let mut observe = |tally| {
        if shows_progress && !bar.is_hidden() {
            bar.set_message(summary(tally));
        }
    };

    let Some(problems) = args.humaneval else {
        if args.resume && output.is_none() {
            return Err(usage!("--resume needs the file of results; give --output"));
        }
        let tally = batch.run(InputLines::open(args.file.as_deref())?, output, &mut observe);
        bar.finish_and_clear();
        let tally = tally?;
        if args.file.is_some() || output.is_some() {
            session.terminal.note(&summary(tally));
        }
        return Ok(if tally.bad == 0 { ProgramExit::Success } else { ProgramExit::Usage });
    };
    let samples = args.file.ok_or_else(|| usage!("name the samples too: --humaneval PROBLEMS SAMPLES"))?;
    let scores = batch.human_eval(&problems, &samples, output, &args.k, &mut observe);
    bar.finish_and_clear();
    let scores = scores?;
    session.terminal.note(&format!("{}; the results are in {}", summary(scores.tally), scores.results.display()));
    let pass_at: Map<_, _> = scores.pass_at.iter().map(|(k, share)| (format!("pass@{k}"), json!(share))).collect();
    session.terminal.result(&pass_at, || {
        format!(
            "{{{}}}",
            pass_at.iter().map(|(name, share)| format!("'{name}': {share}")).collect::<Vec<_>>().join(", ")
        )
    });
    Ok(ProgramExit::Success)
}

fn summary(BatchProgress { done, passed, bad }: BatchProgress) -> String {
    let bad = if bad == 0 { String::new() } else { format!(", {} could not be evaluated", grouped(bad)) };
    format!("{} done, {} passed{bad}", grouped(done), grouped(passed))
}

fn spec(evaluator: Option<PathBuf>, options: EvalOptions) -> EvaluationSpec {
    let EvalOptions { runner, candidate, packages, data, params, seed, metric, fuel, memory, timeout, compile_timeout } =
        options;
    EvaluationSpec {
        evaluator: evaluator.map(|path| GuestSource::Paths(vec![path])),
        runner,
        candidate: (!candidate.is_empty()).then_some(GuestSource::Paths(candidate)),
        data: data.map(|path| GuestSource::Paths(vec![path])),
        packages,
        params: params.into_iter().collect(),
        seed,
        metric,
        limits: PartialLimits { fuel, memory, timeout, compile_timeout },
    }
}
