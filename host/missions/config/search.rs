//! `[search]`, as it is written.

use anyhow::Result;
use serde::{Deserialize, Deserializer};

use crate::config::syntax;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SearchTable {
    #[serde(deserialize_with = "strategy")]
    pub strategy: SearchStrategy,
    #[serde(deserialize_with = "count")]
    pub islands: usize,
    #[serde(deserialize_with = "count")]
    pub size: usize,
    #[serde(deserialize_with = "count")]
    pub migration_interval: usize,
    #[serde(deserialize_with = "syntax::one_or_more")]
    pub archive: Option<Vec<String>>,
}

impl Default for SearchTable {
    fn default() -> Self {
        Self { strategy: SearchStrategy::HillClimbing, islands: 4, size: 8, migration_interval: 200, archive: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SearchStrategy {
    HillClimbing,
    Population,
}

fn strategy<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SearchStrategy, D::Error> {
    syntax::parsed(deserializer, |text| match text.trim().to_lowercase().replace(['-', ' '], "_").as_str() {
        "hill_climbing" => Ok(SearchStrategy::HillClimbing),
        "population" => Ok(SearchStrategy::Population),
        _ => Err(format!("`{text}` is not a strategy; write \"hill_climbing\" or \"population\"")),
    })
}

fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    syntax::parsed(deserializer, |text| match text.trim().parse() {
        Ok(count @ 1..=10_000) => Ok(count),
        _ => Err(format!("`{text}` is out of range; write a whole number from 1 to 10,000")),
    })
}
