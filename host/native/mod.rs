//! Native steps: the commands that a mission runs outside the sandbox.
//!
//! Cloning a repository is not consent. A [`Runner`] comes only from [`Native::runner`], which
//! checks for that, and nothing that it is made of comes from a repository.

mod confinement;
mod consent;
mod pipelines;
mod runner;
mod shell;
pub mod supervisor;
mod toolchains;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use confinement::{Access, Confinement};
pub use consent::{Step, Trust};
pub use runner::{Ending, Finished, Job, Listener, Runner};
pub use toolchains::Toolchains;

/// What the user provides for native steps.
pub struct Native {
    /// Whether every step may run, trusted or not.
    pub allows_all: bool,
    /// None for a user who has no folder for settings.
    pub trust: Option<Trust>,
    /// The `wasmeval` program, which supervises each step.
    pub supervisor: PathBuf,
}

impl Native {
    /// A runner for the mission in `folder`, if the user has consented to all its `steps`.
    pub fn runner(&self, folder: &Path, steps: &[Step]) -> Result<Runner> {
        if !self.allows_all {
            consent::require(self.trust.as_ref(), folder, steps)?;
        }
        Ok(Runner::new(self.supervisor.clone()))
    }
}
