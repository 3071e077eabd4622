//! Parses the `[holdout]` table.

use anyhow::Result;
use evaluation::values::seed::Seed;
use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value};

use super::syntax;

const MAX_SEEDS: usize = 1000;

/// The `[holdout]` table, which names inputs that a search never sees but that every keep is tested on.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HoldoutTable {
    pub evaluator: Option<String>,
    pub data: Option<String>,
    #[serde(deserialize_with = "syntax::params")]
    pub params: Map<String, Value>,
    #[serde(deserialize_with = "seeds")]
    pub seeds: Option<HoldoutSeeds>,
}

/// The seeds of the holdout: either a number of random seeds, or a list.
///
/// The names of the variants go into a digest that segments pin, so they must not change.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub enum HoldoutSeeds {
    Generated(usize),
    Listed(Vec<Seed>),
}

fn seeds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<HoldoutSeeds>, D::Error> {
    let seeds = match Value::deserialize(deserializer)? {
        list @ Value::Array(_) => HoldoutSeeds::Listed(Vec::deserialize(list).map_err(de::Error::custom)?),
        count => HoldoutSeeds::Generated(count.as_u64().unwrap_or(0) as usize),
    };
    let count = match &seeds {
        HoldoutSeeds::Generated(count) => *count,
        HoldoutSeeds::Listed(list) => list.len(),
    };
    let out_of_range = || de::Error::custom("write how many seeds to generate, from 1 to 1000, or a list of seeds");
    (1..=MAX_SEEDS).contains(&count).then_some(Some(seeds)).ok_or_else(out_of_range)
}
