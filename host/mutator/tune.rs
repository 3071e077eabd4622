//! Optimises the numbers in the editable regions, with no model.

use anyhow::Result;
use serde_json::{Map, Value};

use super::Mutator;

/// `params` is `[mutator.params]`.
pub fn tuner(_params: &Map<String, Value>) -> Result<Box<dyn Mutator>> {
    anyhow::bail!("`tune` is not built yet")
}
