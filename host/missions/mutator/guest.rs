//! A mutator that runs in the sandbox.

use anyhow::Result;
use evaluation::evaluate::{Host, MutatorContext};
use evaluation::files::tree::Blob;
use evaluation::guest::Guest;
use evaluation::sandbox::Limits;
use evaluation::values::text;
use serde_json::json;

use super::{Mutator, MutatorInput, Proposal};

pub struct GuestMutator {
    /// Its file, as the settings name it.
    pub name: String,
    pub guest: Guest,
    pub limits: Limits,
    /// A JSON object.
    pub params: String,
}

impl Mutator for GuestMutator {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn propose(&self, host: &Host, brief: &MutatorInput) -> Result<Proposal> {
        let context = MutatorContext {
            seed: brief.seed,
            params: self.params.clone(),
            goal: brief.goal.to_string(),
            direction: brief.direction.name(),
            iteration: brief.iteration,
            files: brief.parent.files.clone(),
            parent: json!(brief.parent.told).to_string(),
            history: serde_json::to_string(&brief.recent)?,
        };
        Ok(match host.propose(&self.guest, context, &self.limits, &brief.cancel)? {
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
