//! What a session is to measure and improve, as both the log and the state record it.

use anyhow::Result;
use evaluation::control::error::usage;
use missions::ledger::Direction;
use missions::mission::Mission;
use serde::{Deserialize, Serialize};

/// The arguments of `init_experiment`. The aliases are pi's names in its log.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionConfig {
    pub name: String,
    #[serde(alias = "metricName")]
    pub metric_name: String,
    #[serde(alias = "metricUnit")]
    pub metric_unit: Option<String>,
    pub direction: Direction,
    pub command: Option<String>,
    pub checks_command: Option<String>,
    pub branch: Option<String>,
    pub files_in_scope: Option<Vec<String>>,
    pub protect: Option<Vec<String>>,
    pub candidate: Option<String>,
}

impl SessionConfig {
    pub fn of(mission: &Mission) -> Self {
        let metric_name = mission.settings.metric.clone().unwrap_or_else(|| "score".into());
        Self { name: mission.name.clone(), metric_name, direction: mission.settings.direction(), ..Self::default() }
    }

    /// A mission of the user's is used as it is, so the log must not say otherwise.
    pub fn require_agreement(&self, mission: &Mission) -> Result<()> {
        let (name, direction) = (&mission.name, mission.settings.direction());
        if direction == self.direction {
            return Ok(());
        }
        Err(usage!("in the mission `{name}`, {} is better; call init_experiment with that direction", direction.name()))
    }
}
