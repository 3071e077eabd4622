//! Native steps: the commands that a mission runs outside the sandbox.
//!
//! Cloning a repository is not consent. A [`CommandRunner`] comes only from [`NativeConsent::runner`], which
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
pub use confinement::{AllowedPaths, Confinement};
pub use consent::{NativeStep, TrustStore};
pub use runner::{CommandEnding, CommandJob, CommandResult, CommandRunner, OutputListener};
pub use toolchains::Toolchains;

/// What the user provides for native steps.
#[derive(Clone)]
pub struct NativeConsent {
    /// Whether every step may run, trusted or not.
    pub allows_all: bool,
    /// None for a user who has no folder for settings.
    pub trust: Option<TrustStore>,
    /// The `wasmeval` program, which supervises each step.
    pub supervisor: PathBuf,
}

impl NativeConsent {
    /// A runner for the mission in `folder`, if the user has consented to all its `steps`.
    pub fn runner(&self, folder: &Path, steps: &[NativeStep]) -> Result<CommandRunner> {
        if !self.allows_all {
            consent::require(self.trust.as_ref(), folder, steps)?;
        }
        Ok(CommandRunner::new(self.supervisor.clone()))
    }
}
