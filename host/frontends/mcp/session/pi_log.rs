//! Writes log lines in the format of the pi agent's autoresearch plugin, which has one line for each experiment.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use evaluation::evaluate::to_json;
use serde_json::{Value, json};
use statrs::statistics::{Data, Median};

use super::{AgentSession, BenchmarkRun, LoggedOutcome, LoggedStatus};
use crate::mcp::{extend, numbers, without_nulls};

/// One experiment, as a line in the log of the pi agent's autoresearch plugin describes it.
pub struct PiLogEntry<'a> {
    pub commit: String,
    pub metric: f64,
    pub metrics: BTreeMap<String, f64>,
    pub status: LoggedStatus,
    pub description: &'a str,
}

/// Logs a benchmark run that wasmeval has already kept or discarded.
pub fn append_decided_run(
    session: &mut AgentSession<'_>,
    run: &BenchmarkRun,
    status: LoggedStatus,
    description: &str,
) -> Result<()> {
    let (known, mut metrics) = (&session.log.secondary, run.metrics.clone());
    metrics.retain(|name, _| *name != session.state.config.metric_name && (known.is_empty() || known.contains(name)));
    let entry =
        PiLogEntry { commit: session.head_commit()?, metric: run.score.unwrap_or(0.0), metrics, status, description };
    session.state.remember(BenchmarkRun {
        logged: Some(LoggedOutcome { status, description: description.into() }),
        ..run.clone()
    });
    append(session, entry, Value::Null)
}

/// Appends a line for `entry` with the extra fields in `more`, and saves the session.
pub fn append(session: &mut AgentSession<'_>, entry: PiLogEntry<'_>, more: Value) -> Result<()> {
    let metric = if entry.status == LoggedStatus::Crash { 0.0 } else { entry.metric };
    let mut line = json!({
        "run": session.log.earlier_runs + 1,
        "commit": entry.commit.chars().take(7).collect::<String>(),
        "metric": to_json(metric),
        "metrics": numbers(&entry.metrics),
        "status": entry.status,
        "description": entry.description,
        "timestamp": SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64,
        "segment": session.log.segment,
        "confidence": confidence(session, Some(metric))?,
    });
    extend(&mut line, without_nulls(more));
    session.log.append(&session.files, line)?;
    session.save()
}

/// Returns the gain of the best over the baseline, divided by the median absolute deviation of the segment's metrics.
/// `next` is a metric that is about to be logged.
pub fn confidence(session: &AgentSession<'_>, next: Option<f64>) -> Result<Option<f64>> {
    let values = session.log.rows.iter().filter_map(|row| row.metric).chain(next).filter(|value| *value > 0.0);
    let (values, scores) = (values.collect::<Vec<_>>(), session.scores()?);
    let Some((best, baseline)) = scores.best.zip(scores.baseline).filter(|_| values.len() >= 3) else {
        return Ok(None);
    };
    let middle = Data::new(values.clone()).median();
    let deviation = Data::new(values.iter().map(|value| (value - middle).abs()).collect::<Vec<_>>()).median();
    Ok(Some((best - baseline).abs() / deviation).filter(|ratio| ratio.is_normal()))
}
