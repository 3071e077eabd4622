//! What a cycle has done, as `cycles/N.json` holds it, and what it has yet to apply.

use evaluation::values::time::Time;
use serde::{Deserialize, Serialize};

use super::answers::{ProposedEdit, Review, SelfScores};

#[derive(Clone, Serialize, Deserialize)]
pub struct Cycle {
    pub number: u64,
    pub time: Time,
    /// The turn at which the daemon ran it. None for one that was asked for.
    pub due: Option<u64>,
    pub turns: Vec<u64>,
    pub model: String,
    pub tokens: u64,
    pub strengths: Vec<String>,
    pub problems: Vec<String>,
    /// Of the first pass, and of the second if that gave anything.
    pub self_assessed: Vec<SelfScores>,
    pub second_pass: bool,
    /// The version of the rules that it made, or else why it made none.
    pub rules_version: Option<usize>,
    pub refused: Option<String>,
    pub code: Option<CodeChange>,
    pub rollbacks: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CodeChange {
    pub description: String,
    pub diff: String,
    /// None if it went live.
    pub rejected: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PendingCycle {
    pub cycle: Cycle,
    pub review: Option<Review>,
    pub edit: Option<ProposedEdit>,
}

impl Cycle {
    /// One line, for a log.
    pub fn summary(&self) -> String {
        let at = self.due.map(|due| format!(" at turn {due}")).unwrap_or_default();
        let rules = self.rules_version.map(|version| format!("version {version} of the rules is live"));
        let code = match &self.code {
            None => String::new(),
            Some(CodeChange { rejected: None, description, .. }) => format!("; its code was changed: {description}"),
            Some(CodeChange { rejected: Some(why), .. }) => format!("; a change of its code was rejected: {why}"),
        };
        format!("cycle {}{at}: {}{code}", self.number, rules.or(self.refused.clone()).unwrap_or_default())
    }
}
