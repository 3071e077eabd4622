//! The params that say which instances to pack.

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Params {
    /// A file in the mission's data. With it, the other params have no effect.
    pub file: Option<String>,
    pub distribution: Distribution,
    pub instances: u32,
    /// In each instance.
    pub items: u32,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Distribution {
    Uniform,
    Weibull,
}

impl Default for Params {
    fn default() -> Self {
        Self { file: None, distribution: Distribution::Uniform, instances: 20, items: 500 }
    }
}
