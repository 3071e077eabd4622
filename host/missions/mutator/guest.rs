//! A mutator that runs in the sandbox.

use anyhow::Result;
use evaluation::evaluate::{Host, MutatorContext};
use evaluation::files::tree::Blob;
use evaluation::guest::Guest;
use evaluation::sandbox::Limits;
use evaluation::values::text;
use serde_json::json;

use super::{Mutator, MutatorInput, Proposal};

/// A mutator that is a guest program, run in the sandbox.
pub struct GuestMutator {
    /// The path of the guest's file, as written in the settings.
    pub name: String,
    pub guest: Guest,
    pub limits: Limits,
    /// The mutator's parameters, as the text of a JSON object.
    pub params: String,
}

impl Mutator for GuestMutator {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn propose(&self, host: &Host, input: &MutatorInput) -> Result<Proposal> {
        let context = MutatorContext {
            seed: input.seed,
            params: self.params.clone(),
            goal: input.goal.to_string(),
            direction: input.direction.name(),
            iteration: input.iteration,
            files: input.parent.files.clone(),
            parent: json!(input.parent.summary).to_string(),
            history: serde_json::to_string(&input.recent)?,
        };
        Ok(match host.propose(&self.guest, context, &self.limits, &input.cancel)? {
            Ok(proposal) => {
                let edits = proposal.changes.into_iter().map(|change| (change.path, change.contents.map(Blob::new)));
                Proposal::new(proposal.description, Ok(edits.collect()))
            }
            Err(failure) => {
                let reason =
                    format!("the mutator failed ({}): {}", failure.kind.name(), text::one_line(&failure.message, 1000));
                Proposal::new("no proposal".into(), Err(reason))
            }
        })
    }
}
