//! Parses the `[search]` table.

use anyhow::Result;
use serde::{Deserialize, Deserializer};

use super::syntax;

/// The `[search]` table, which says how a run picks the attempt that each proposal starts from.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SearchTable {
    #[serde(deserialize_with = "strategy")]
    pub strategy: SearchStrategy,
    #[serde(deserialize_with = "count")]
    pub islands: usize,
    /// The largest number of members on one island.
    #[serde(deserialize_with = "count")]
    pub size: usize,
    /// After every this many experiments, each island's best member is copied to the next island.
    #[serde(deserialize_with = "count")]
    pub migration_interval: usize,
    /// The names of metrics that span a grid. An island keeps only its best member in each cell.
    #[serde(deserialize_with = "syntax::one_or_more")]
    pub archive: Option<Vec<String>>,
}

impl Default for SearchTable {
    fn default() -> Self {
        Self { strategy: SearchStrategy::HillClimbing, islands: 4, size: 8, migration_interval: 200, archive: None }
    }
}

/// Whether proposals always start from the best attempt, or from a population of good attempts.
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
