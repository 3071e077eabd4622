//! OpenCode's tools: their arguments, their results, and their lines in the log.

use std::collections::BTreeMap;

use anyhow::Result;
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::experiments::Ran;
use super::layout::{LOG, NOTES};
use super::session::Session;
use super::state::{Config, Failure, Logged, Run, Status};
use super::tools::{Direction, Timeouts, Try};
use super::{Answer, Call, extend, notes, without_nulls};
use crate::error::usage;
use crate::evaluation::to_json;
use crate::text;
use crate::time::Time;

const TAIL: usize = 2000;

#[derive(Deserialize, JsonSchema)]
pub struct Init {
    /// A name for the session.
    name: String,
    /// The metric to optimise, as in `METRIC name=value`.
    metric_name: String,
    direction: Direction,
    metric_unit: Option<String>,
    /// The benchmark: a shell command, or else an evaluator file or a mission, which runs in the sandbox.
    command: Option<String>,
    /// Must exit 0 for a result to be kept. It replaces autoresearch.checks.sh.
    checks_command: Option<String>,
    /// The branch to work on. It is created if it is missing.
    branch: Option<String>,
    /// The paths or globs that keep and discard may touch. By default, tracked files and those created from now on.
    files_in_scope: Option<Vec<String>>,
    /// The benchmark's own files, as globs. They may not change during the segment.
    protect: Option<Vec<String>>,
    /// The file that an evaluator in the sandbox judges. By default, the only file in scope.
    candidate: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct RunArguments {
    /// By default, the session's command. Another one is run and reported, but cannot be kept.
    command: Option<String>,
    #[serde(flatten)]
    timeouts: Timeouts,
}

#[derive(Deserialize, JsonSchema)]
pub struct LogArguments {
    /// From run_experiment.
    run_id: String,
    /// The commit that the experiment started from.
    commit: String,
    /// The primary metric.
    metric: f64,
    status: Status,
    /// What was tried.
    description: String,
    /// Secondary metrics.
    metrics: Option<BTreeMap<String, f64>>,
    /// Why to keep a score that is no better and no worse, such as simpler code.
    keep_equal_reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Keep {
    commit_message: String,
    /// Why to keep a score that is no better and no worse, such as simpler code.
    keep_equal_reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Discard {
    /// The word DISCARD.
    confirmation: String,
}

pub fn init(call: &Call, init: Init) -> Result<Answer> {
    let Init { name, metric_name, metric_unit, command, checks_command, branch, files_in_scope, .. } = init;
    let (direction, protect, candidate) = (init.direction.into(), init.protect, init.candidate);
    let config = Config {
        name,
        metric_name,
        metric_unit,
        direction,
        command,
        checks_command,
        branch,
        files_in_scope,
        protect,
        candidate,
    };
    let session = Session::init(call, config)?;
    let fields = json!({
        "success": true,
        "segment": session.log.segment,
        "config": without_nulls(json!(session.state.config)),
        "files_created": [session.layout.path(LOG), session.layout.path(NOTES)],
    });
    session.answer(None, fields)
}

pub fn run(call: &Call, arguments: RunArguments) -> Result<Answer> {
    let mut session = Session::open(call)?;
    let ran = session.run(arguments.command.as_deref(), &arguments.timeouts)?;
    append_run(&mut session, &ran)?;
    session.answer(None, result_of(&ran))
}

pub fn try_once(call: &Call, arguments: Try) -> Result<Answer> {
    let mut session = Session::open(call)?;
    let commit = session.commit()?;
    let ran = session.try_once(&arguments.description, arguments.command.as_deref(), &arguments.timeouts)?;
    session.log_whole(&ran, &arguments.description, &commit)?;
    let mut fields = result_of(&ran);
    extend(
        &mut fields,
        json!({"best_metric": session.standing()?.best.map(to_json), "commit_hash": session.commit()?}),
    );
    session.answer(None, fields)
}

pub fn log(call: &Call, arguments: LogArguments) -> Result<Answer> {
    let LogArguments { run_id, commit, metric: claimed, status, description, metrics, keep_equal_reason } = arguments;
    let mut session = Session::open(call)?;
    let mut run = session.state.run(&run_id).cloned().ok_or_else(|| {
        usage!("`{}` is not a recent run of this segment; use run_experiment's run_id", text::one_line(&run_id, 60))
    })?;
    let measured = run.score;
    match (status, run.kept) {
        (Status::Keep, Some(true)) => {}
        (_, Some(true)) => return Err(usage!("this run has been kept; log it as `keep`")),
        (Status::Keep, _) if !run.is_benchmark => return Err(usage!("keep is refused: {}", run.reason)),
        (Status::Keep, None) if session.state.measured_run().is_some_and(|latest| latest.id == run.id) => {
            if let (_, true) = session.keepable(keep_equal_reason.as_deref())? {
                run = session.keep(&description, None, None)?;
            }
        }
        (Status::Keep, _) => {
            return Err(usage!("keep is refused: this run was discarded, or a later one was measured; run it again"));
        }
        _ => {}
    }
    if let Some(measured) = measured {
        let name = session.state.config.metric_name.clone();
        session.flag_claim(&name, claimed, measured);
    }
    let mut metrics = metrics.unwrap_or_default();
    session.correct(&mut metrics, &run);
    let status = session.status_of(&run, status);
    if status == Status::Keep && run.kept.is_none() {
        session.state.warn("it is not committed yet; call keep_experiment before you edit again".into());
    }
    run.equal_reason = keep_equal_reason.or(run.equal_reason);
    let metric = append_experiment(&mut session, run, Logged { status, description }, &commit, metrics)?;
    let fields =
        json!({"success": true, "run_id": run_id, "status": status, "metric": metric, "segment": session.log.segment});
    session.answer(None, fields)
}

pub fn keep(call: &Call, Keep { commit_message, keep_equal_reason }: Keep) -> Result<Answer> {
    let mut session = Session::open(call)?;
    let reason = keep_equal_reason.or_else(|| session.state.measured_run()?.equal_reason.clone());
    let before = session.commit()?;
    let run = session.keep(&commit_message, None, reason.as_deref())?;
    session.state.remember(Run { equal_reason: reason, ..run });
    amend_log(&mut session, &before)?;
    refresh_notes(&mut session)?;
    let (branch, commit) = (session.mission.repo()?.head()?.branch, session.commit()?);
    if commit == before {
        session.state.warn("these files are already what experiments start from, so nothing was committed".into());
    }
    let fields = json!({"success": true, "commit_hash": commit, "branch": branch, "message": commit_message});
    session.answer(None, fields)
}

pub fn discard(call: &Call, Discard { confirmation }: Discard) -> Result<Answer> {
    if confirmation != "DISCARD" {
        return Err(usage!("nothing was discarded; the confirmation must be the word DISCARD"));
    }
    let mut session = Session::open(call)?;
    let logged = session.state.measured_run().filter(|run| run.kept.is_none()).and_then(|run| run.logged.as_ref());
    let description = logged.map_or("discarded by the agent", |logged| &logged.description).to_owned();
    let before = session.commit()?;
    let experiment = session.discard(&description)?;
    amend_log(&mut session, &before)?;
    let repo = session.mission.repo()?;
    let diff = experiment.effect.files.map(|files| repo.diff(files.from, files.to)).transpose()?.unwrap_or_default();
    let files: Vec<_> = diff.files.into_iter().map(|(path, ..)| path).collect();
    let restored = !files.is_empty() || experiment.effect.index.is_some();
    let message = match restored {
        true => format!("Changes discarded. They are stored as {}", experiment.attempt_ref),
        false => "No changes to discard".into(),
    };
    let fields = json!({"success": true, "message": message, "discarded_files": files, "restored_changes": restored});
    session.answer(None, fields)
}

/// Logs a run again if it was logged one way and then went the other.
pub fn amend_log(session: &mut Session<'_>, commit: &str) -> Result<()> {
    let Some(run @ Run { kept: Some(kept), logged: Some(logged), .. }) = session.state.measured_run() else {
        return Ok(());
    };
    if *kept != (logged.status == Status::Keep) {
        let logged = Logged { status: if *kept { Status::Keep } else { Status::Discard }, ..logged.clone() };
        let run = run.clone();
        append_experiment(session, run, logged, commit, BTreeMap::new())?;
    }
    Ok(())
}

pub fn log_whole(session: &mut Session<'_>, ran: &Ran, status: Status, description: &str, commit: &str) -> Result<()> {
    append_run(session, ran)?;
    let logged = Logged { status, description: description.to_owned() };
    append_experiment(session, ran.run.clone(), logged, commit, ran.run.metrics.clone()).map(drop)
}

fn result_of(ran: &Ran) -> Value {
    let mut fields = facts_of(ran);
    let checks = ran.report.checks.as_ref().filter(|checks| !checks.pass);
    fields["primary_metric"] = json!(ran.run.score.map(to_json));
    let more = json!({
        "checks_output": checks.map(|checks| text::tail(checks.output.as_bytes(), TAIL)),
        "decision": ran.decision,
        "reason": ran.run.reason,
    });
    extend(&mut fields, without_nulls(more));
    fields
}

/// What the result of a run and its line in the log both have.
fn facts_of(ran: &Ran) -> Value {
    let (run, checks) = (&ran.run, ran.report.checks.as_ref());
    without_nulls(json!({
        "run_id": run.id,
        "status": run.failure.map_or(json!("ok"), |failure| json!(failure)),
        "duration_seconds": run.seconds,
        "metrics": super::numbers(&run.metrics),
        "checks_pass": match run.failure {
            None => Some(true),
            Some(Failure::ChecksFailed) => Some(false),
            Some(_) => None,
        },
        "checks_duration_seconds": checks.map(|checks| checks.seconds),
        "log_tail": text::tail(ran.output().as_bytes(), TAIL),
    }))
}

fn append_run(session: &mut Session<'_>, ran: &Ran) -> Result<()> {
    let timed_out = ran.run.failure == Some(Failure::Timeout);
    let mut line = without_nulls(json!({
        "type": "run",
        "timestamp": Time::now(),
        "segment": session.log.segment,
        "command": ran.command,
        "timed_out": timed_out.then_some(true),
        "exit_code": if timed_out { Some(-1) } else { ran.report.exit_code },
    }));
    extend(&mut line, facts_of(ran));
    // Readers look for the score under the metric's name, which a guest need not use.
    if let Some(score) = ran.run.score {
        line["metrics"][&session.state.config.metric_name] = to_json(score);
    }
    session.log.append(&session.layout, line)
}

/// Returns the metric that was logged.
fn append_experiment(
    session: &mut Session<'_>,
    run: Run,
    logged: Logged,
    commit: &str,
    metrics: BTreeMap<String, f64>,
) -> Result<Value> {
    let metric = to_json(run.score.unwrap_or(0.0));
    // A call that is repeated adds no second row.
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
        "metrics": (!metrics.is_empty()).then(|| super::numbers(&metrics)),
        "status": logged.status,
        "description": logged.description,
        "keep_equal_reason": run.equal_reason.as_ref().filter(|_| logged.status == Status::Keep),
    });
    session.log.append(&session.layout, without_nulls(line))?;
    session.state.remember(Run { logged: Some(logged), ..run });
    refresh_notes(session).map(|()| metric)
}

fn refresh_notes(session: &mut Session<'_>) -> Result<()> {
    if let Err(error) = notes::update(&session.layout, &session.state.config, &session.standing()?, &session.log.rows) {
        session.state.warn(format!("the notes were left as they are: {error:#}"));
    }
    Ok(())
}
