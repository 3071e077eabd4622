//! What a mutator is told of earlier experiments.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use serde_json::json;

use crate::history::{Experiment, History};

/// Experiments as JSON, by their offset in the ledger. Each is read once while it is recent.
#[derive(Default)]
pub struct Memory(BTreeMap<u64, String>);

impl Memory {
    /// The `parent` and `history` of `wit/proposing.wit`.
    pub fn recall(&mut self, history: &History, parent: u64, recent: &VecDeque<u64>) -> Result<(String, String)> {
        self.0.retain(|offset, _| *offset == parent || recent.contains(offset));
        for offset in recent.iter().chain([&parent]) {
            if !self.0.contains_key(offset) {
                self.0.insert(*offset, describe(&history.experiment_at(*offset)?));
            }
        }
        let recent: Vec<&str> = recent.iter().map(|offset| self.0[offset].as_str()).collect();
        Ok((self.0[&parent].clone(), format!("[{}]", recent.join(","))))
    }
}

fn describe(experiment: &Experiment) -> String {
    let Experiment { number, description, decision, reason, result, .. } = experiment;
    let report = result.as_ref();
    let mut described = json!({
        "number": number,
        "description": description,
        "decision": decision,
        "reason": reason,
        "outcome": report.map_or("error", |report| report.outcome.name()),
        "pass": experiment.passed(),
        "metrics": report.map(|report| report.metrics.clone()).unwrap_or_default(),
        "feedback": report.map_or("", |report| report.message.as_ref().filter(|_| report.feedback.is_empty()).unwrap_or(&report.feedback)),
    });
    if let Some(score) = experiment.score() {
        described["score"] = score.into();
    }
    described.to_string()
}
