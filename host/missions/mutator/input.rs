//! All that a mutator is told. Nothing of a holdout is in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use evaluation::control::cancel::Cancel;
use evaluation::files::tree::Tree;
use serde::Serialize;

use crate::ledger::{Decision, Direction, Experiment};

pub struct MutatorInput {
    /// New for each experiment. All of a mutator's own randomness comes from it, so that a run repeats.
    pub seed: u128,
    /// The text of `mission.md`.
    pub goal: Arc<str>,
    pub direction: Direction,
    /// Counted from 1 in each run.
    pub iteration: u64,
    /// The attempt to change.
    pub parent: PastAttempt,
    /// Strong attempts that differ from the parent and from each other, the best first.
    pub others: Vec<PastAttempt>,
    /// The latest experiments of the segment, the oldest first.
    pub recent: Vec<Arc<ExperimentSummary>>,
    /// The latest changes to this very parent that gained nothing on it, the oldest first.
    pub dead_ends: Vec<Arc<ExperimentSummary>>,
    /// Set when the proposal is no longer wanted.
    pub cancel: Cancel,
}

#[derive(Clone)]
pub struct PastAttempt {
    pub told: Arc<ExperimentSummary>,
    /// The files in scope, by their paths under `/candidate`.
    pub files: Tree,
}

/// An experiment, as `wit/proposing.wit` describes it.
#[derive(Debug, Serialize)]
pub struct ExperimentSummary {
    pub number: u64,
    pub description: String,
    pub decision: Decision,
    pub reason: String,
    pub outcome: &'static str,
    pub pass: bool,
    pub metrics: BTreeMap<String, f64>,
    pub feedback: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
}

impl From<&Experiment> for ExperimentSummary {
    fn from(experiment: &Experiment) -> Self {
        let report = experiment.result.as_ref();
        let said = report.map(|it| it.message.as_ref().filter(|_| it.feedback.is_empty()).unwrap_or(&it.feedback));
        Self {
            number: experiment.number,
            description: experiment.description.clone(),
            decision: experiment.decision,
            reason: experiment.reason.clone(),
            outcome: report.map_or("error", |report| report.outcome.name()),
            pass: experiment.passed(),
            metrics: report.map(|report| report.metrics.clone()).unwrap_or_default(),
            feedback: said.cloned().unwrap_or_default(),
            score: experiment.score(),
        }
    }
}
