//! `[mutator]`, and the mutator that it and a run's flags choose.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Mission, settings};
use crate::error::usage;
use crate::mutator::{GuestMutator, Mutator, tune};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MutatorTable {
    pub guest: Option<String>,
    pub tune: bool,
    #[serde(deserialize_with = "settings::params")]
    pub params: Map<String, Value>,
}

/// What a run's flags say of its mutator. The run's record keeps it, for `--resume`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {}

pub fn choose(mission: &Mission, _: &Choice) -> Result<Box<dyn Mutator>> {
    let table = &mission.settings.mutator;
    if table.tune {
        return tune::tuner(&table.params);
    }
    let Some((path, name)) = mission.paths.mutator.as_ref().zip(table.guest.clone()) else {
        return Err(usage!(
            "the mission {} has no mutator; add [mutator] with guest = \"FILE\", or use `wasmeval try`",
            mission.name
        ));
    };
    let (guest, limits) = (mission.read_guest(path)?, mission.settings.limits.mutator());
    Ok(Box::new(GuestMutator { name, guest, limits, params: serde_json::to_string(&table.params)? }))
}
