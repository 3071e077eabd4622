//! Where a mission stands.

use evaluation::evaluate::whole;
use serde::Serialize;

use crate::ledger::{Direction, History, RunState};
use crate::other_logs::{self, LogSummary};

/// The latest line of work: the current segment of the branch that was worked on last.
#[derive(Debug, Serialize)]
pub struct MissionStatus {
    pub mission: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub segment: Option<u64>,
    pub direction: Direction,
    /// Experiments, the baseline included.
    pub runs: u64,
    pub kept: u64,
    /// Experiments without a verdict.
    pub failed: u64,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "whole")]
    pub baseline: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "whole")]
    pub best: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best_experiment: Option<u64>,
    /// Whether some process is working on the mission now.
    pub busy: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<RunState>,
    /// Another tool's log that the mission goes on from. It has no part in the fields above.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported: Option<LogSummary>,
}

impl MissionStatus {
    /// `direction` is the one in the settings, which stands in until there is a segment.
    pub fn new(mission: &str, direction: Direction, history: &History) -> Self {
        let line = history.state.latest_line();
        let best = line.and_then(|line| line.best());
        Self {
            mission: mission.to_owned(),
            branch: line.map(|line| line.segment.branch.clone()),
            segment: line.map(|line| line.segment.number),
            direction: line.map_or(direction, |line| line.segment.direction),
            runs: line.map_or(0, |line| line.experiments),
            kept: line.map_or(0, |line| line.kept),
            failed: line.map_or(0, |line| line.failed),
            baseline: line.and_then(|line| line.baseline.filter(|baseline| baseline.passed)?.score),
            best: best.and_then(|best| best.score),
            best_experiment: best.map(|best| best.number),
            busy: history.is_busy(),
            run: history.state.latest_run.clone(),
            // A damaged import must not hide the mission's own status. `log --imported` reports it.
            imported: other_logs::imported(history).ok().flatten().map(|it| LogSummary::new(&it.source, &it.log)),
        }
    }
}
