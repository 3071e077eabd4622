//! The arguments that several tools take. An agent reads their comments.

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;

use crate::mcp::session::Timeouts;

#[derive(Deserialize, JsonSchema)]
pub struct NoArguments {}

#[derive(Deserialize, JsonSchema)]
pub struct Try {
    /// What was changed, and why. It becomes the commit message.
    pub description: String,
    /// The benchmark, if the session has none yet.
    pub command: Option<String>,
    #[serde(flatten)]
    pub timeouts: Timeouts,
}

/// Which way the metric is better.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Direction {
    #[default]
    Lower,
    Higher,
}

impl From<Direction> for crate::history::Direction {
    fn from(direction: Direction) -> Self {
        match direction {
            Direction::Lower => Self::Lower,
            Direction::Higher => Self::Higher,
        }
    }
}
