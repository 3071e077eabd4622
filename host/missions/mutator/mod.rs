//! Mutators propose the next candidate. Nothing that they say is trusted.

mod blocks;
mod command;
mod edits;
mod guest;
mod input;
mod model;
mod prompt;
pub mod regions;
pub mod reply;
mod source;
mod template;
pub mod tune;

use anyhow::Result;
pub use command::CommandMutator;
pub use edits::{Edits, apply};
use evaluation::evaluate::Host;
use evaluation::values::text;
pub use guest::GuestMutator;
pub use input::{ExperimentSummary, MutatorInput, PastAttempt};
pub use model::{DEFAULT_SYSTEM, EditFormat, ModelMutator, WeightedModel};
pub use prompt::PromptWriter;
pub use template::PromptTemplate;

use crate::ledger::ModelSpending;

/// Several workers ask one mutator at once.
pub trait Mutator: Send + Sync {
    /// Its name in the record of a run.
    fn name(&self) -> String;

    /// An error ends the run. Whatever only spoils this one proposal is in its `edits`.
    fn propose(&self, host: &Host, brief: &MutatorInput) -> Result<Proposal>;

    /// How many other attempts it wants to be shown, with their files.
    fn others_wanted(&self) -> usize {
        0
    }
}

pub struct Proposal {
    pub description: String,
    /// The error says why there is nothing to evaluate.
    pub edits: Result<Edits, String>,
    pub spent: Option<ModelSpending>,
    /// What a model or a command was told and what it answered. It is stored beside the ledger.
    pub exchange: Option<String>,
}

impl Proposal {
    pub fn new(description: String, edits: Result<Edits, String>) -> Self {
        Self { description, edits, spent: None, exchange: None }
    }
}

/// What a model or a command said of its change, or else the files that it changes.
fn describe(said: Option<&str>, edits: Option<&Edits>) -> String {
    let paths: Vec<_> = edits.into_iter().flat_map(Edits::keys).map(String::as_str).collect();
    match said {
        Some(said) => text::one_line(said, 120),
        None if paths.is_empty() => "no proposal".into(),
        None => text::one_line(&format!("Change {}", paths.join(", ")), 120),
    }
}
