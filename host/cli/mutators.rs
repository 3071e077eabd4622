//! The flags that choose a run's mutator.

use anyhow::Result;

use crate::mission::Mission;
use crate::mission::mutators::{self, Choice};
use crate::mutator::Mutator;

#[derive(clap::Args)]
pub struct MutatorArgs {}

impl MutatorArgs {
    /// `earlier` is the choice of the run that is resumed, or else the default.
    pub fn choose(&self, mission: &Mission, earlier: Choice) -> Result<(Box<dyn Mutator>, Choice)> {
        Ok((mutators::choose(mission, &earlier)?, earlier))
    }
}
