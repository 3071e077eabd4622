//! The arguments that several tools share. Their doc comments become the schema that an agent reads.

use missions::ledger::Direction;
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;

use crate::mcp::session::Timeouts;

#[derive(Deserialize, JsonSchema)]
pub struct NoArguments {}

// The arguments of `try_experiment`, which are the same in both dialects.
#[derive(Deserialize, JsonSchema)]
pub struct TryArguments {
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
pub enum DirectionArgument {
    #[default]
    Lower,
    Higher,
}

impl From<DirectionArgument> for Direction {
    fn from(direction: DirectionArgument) -> Self {
        match direction {
            DirectionArgument::Lower => Self::Lower,
            DirectionArgument::Higher => Self::Higher,
        }
    }
}
