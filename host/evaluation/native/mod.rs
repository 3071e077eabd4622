//! Runs native steps, which are the commands that a mission runs outside the sandbox.
//!
//! Cloning a repository must not count as consent to run its commands. So the only way to get a [`CommandRunner`]
//! is [`NativeConsent::runner`], which checks for consent, and no field of [`NativeConsent`] comes from a
//! repository.
//!
//! The `runner` starts a [`supervisor`] process, which starts a `shell` and applies any `confinement`. `toolchains`
//! finds the compilers that a confined build may use.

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

/// The user's permission to run native steps, and the program that supervises them.
#[derive(Clone)]
pub struct NativeConsent {
    /// Whether every step may run, trusted or not.
    pub allows_all: bool,
    /// The record of trusted commands, or `None` if the user has no folder for settings.
    pub trust: Option<TrustStore>,
    /// The `wasmeval` program, which supervises each step.
    pub supervisor: PathBuf,
}

impl NativeConsent {
    /// Returns a runner for the mission in `folder`. Fails unless the user has consented to all its `steps`.
    pub fn runner(&self, folder: &Path, steps: &[NativeStep]) -> Result<CommandRunner> {
        if !self.allows_all {
            consent::require(self.trust.as_ref(), folder, steps)?;
        }
        Ok(CommandRunner::new(self.supervisor.clone()))
    }
}
