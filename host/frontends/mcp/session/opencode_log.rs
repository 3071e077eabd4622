//! Writes log lines in OpenCode's format, which has one line for a benchmark run and another for its outcome.

use std::collections::BTreeMap;

use anyhow::Result;
use evaluation::evaluate::to_json;
use evaluation::values::text;
use evaluation::values::time::Time;
use serde_json::{Value, json};

use super::{AgentSession, BenchmarkFailure, BenchmarkResult, BenchmarkRun, LoggedOutcome, LoggedStatus, notes};
use crate::mcp::{extend, numbers, without_nulls};

/// How many bytes from the end of a command's output are reported.
pub const TAIL: usize = 2000;

/// Logs the latest benchmark run again if it was logged as kept and then discarded, or the other way round.
pub fn amend(session: &mut AgentSession<'_>, commit: &str) -> Result<()> {
    let Some(run @ BenchmarkRun { kept: Some(kept), logged: Some(logged), .. }) = session.state.measured_run() else {
        return Ok(());
    };
    if *kept != (logged.status == LoggedStatus::Keep) {
        let logged =
            LoggedOutcome { status: if *kept { LoggedStatus::Keep } else { LoggedStatus::Discard }, ..logged.clone() };
        let run = run.clone();
        append_experiment(session, run, logged, commit, BTreeMap::new())?;
    }
    Ok(())
}

/// Logs both lines for a benchmark run that wasmeval has already kept or discarded.
pub fn append_decided_run(
    session: &mut AgentSession<'_>,
    result: &BenchmarkResult,
    status: LoggedStatus,
    description: &str,
    commit: &str,
) -> Result<()> {
    append_run(session, result)?;
    let logged = LoggedOutcome { status, description: description.to_owned() };
    append_experiment(session, result.run.clone(), logged, commit, result.run.metrics.clone()).map(drop)
}

/// Returns the fields of a benchmark run that go into both the tool's answer and the log line.
pub fn run_fields(result: &BenchmarkResult) -> Value {
    let (run, checks) = (&result.run, result.report.checks.as_ref());
    without_nulls(json!({
        "run_id": run.id,
        "status": run.failure.map_or(json!("ok"), |failure| json!(failure)),
        "duration_seconds": run.seconds,
        "metrics": numbers(&run.metrics),
        "checks_pass": match run.failure {
            None => Some(true),
            Some(BenchmarkFailure::ChecksFailed) => Some(false),
            Some(_) => None,
        },
        "checks_duration_seconds": checks.map(|checks| checks.seconds),
        "log_tail": text::tail(result.output().as_bytes(), TAIL),
    }))
}

pub fn append_run(session: &mut AgentSession<'_>, result: &BenchmarkResult) -> Result<()> {
    let timed_out = result.run.failure == Some(BenchmarkFailure::Timeout);
    let mut line = without_nulls(json!({
        "type": "run",
        "timestamp": Time::now(),
        "segment": session.log.segment,
        "command": result.command,
        "timed_out": timed_out.then_some(true),
        "exit_code": if timed_out { Some(-1) } else { result.report.exit_code },
    }));
    extend(&mut line, run_fields(result));
    // Readers of the log look for the score under the metric's name, but a guest evaluator need not report that name.
    if let Some(score) = result.run.score {
        line["metrics"][&session.state.config.metric_name] = to_json(score);
    }
    session.log.append(&session.files, line)
}

/// Logs a benchmark run's outcome and updates the notes. Returns the metric that was logged.
pub fn append_experiment(
    session: &mut AgentSession<'_>,
    run: BenchmarkRun,
    logged: LoggedOutcome,
    commit: &str,
    metrics: BTreeMap<String, f64>,
) -> Result<Value> {
    let metric = to_json(run.score.unwrap_or(0.0));
    // Repeating a call does not add a second row.
    if run.logged.as_ref().is_some_and(|earlier| earlier.status == logged.status) {
        return Ok(metric);
    }
    let line = json!({
        "type": "experiment",
        "timestamp": Time::now(),
        "run_id": run.id,
        "segment": session.log.segment,
        "commit_before": commit,
        "metric": metric,
        "metrics": (!metrics.is_empty()).then(|| numbers(&metrics)),
        "status": logged.status,
        "description": logged.description,
        "keep_equal_reason": run.equal_reason.as_ref().filter(|_| logged.status == LoggedStatus::Keep),
    });
    session.log.append(&session.files, without_nulls(line))?;
    session.state.remember(BenchmarkRun { logged: Some(logged), ..run });
    refresh_notes(session).map(|()| metric)
}

pub fn refresh_notes(session: &mut AgentSession<'_>) -> Result<()> {
    if let Err(error) = notes::update(&session.files, &session.state.config, &session.scores()?, &session.log.rows) {
        session.state.warn(format!("the notes were left as they are: {error:#}"));
    }
    Ok(())
}
