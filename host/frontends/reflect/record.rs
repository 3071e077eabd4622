//! The stored records of a cycle: what it has done, and what it has yet to apply.

use evaluation::values::time::Time;
use serde::{Deserialize, Serialize};

use super::answers::{ProposedEdit, Review, SelfScores};

/// The record of one cycle, in which a model reviewed recent turns of a chat and proposed rules. It is stored as
/// `cycles/N.json`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cycle {
    pub number: u64,
    pub time: Time,
    /// The turn at which the daemon ran the cycle, or `None` if the user asked for it.
    pub due: Option<u64>,
    /// The numbers of the turns that were reviewed.
    pub turns: Vec<u64>,
    pub model: String,
    pub tokens: u64,
    pub strengths: Vec<String>,
    pub problems: Vec<String>,
    /// The scores of the first pass, and of the second pass if it produced any.
    pub self_assessed: Vec<SelfScores>,
    pub second_pass: bool,
    /// The version of the rules that the cycle made.
    pub rules_version: Option<usize>,
    /// Why the cycle made no version of the rules.
    pub refused: Option<String>,
    pub code: Option<CodeChange>,
    pub rollbacks: Vec<String>,
}

/// A change to `reflect.py`, the script that prepares reviews, which a cycle proposed, and the change's outcome.
#[derive(Clone, Serialize, Deserialize)]
pub struct CodeChange {
    pub description: String,
    pub diff: String,
    /// Why the change was rejected, or `None` if it went live.
    pub rejected: Option<String>,
}

/// A review cycle whose model calls are finished, with the rules and the edit that have yet to be applied.
#[derive(Clone, Serialize, Deserialize)]
pub struct PendingCycle {
    pub cycle: Cycle,
    pub review: Option<Review>,
    pub edit: Option<ProposedEdit>,
}

impl Cycle {
    /// Describes the cycle in one line.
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
