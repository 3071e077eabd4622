//! The inputs of one evaluation.

use crate::{Result, Value};
use serde::de::DeserializeOwned;

/// What an evaluator is asked. Equal requests must give equal verdicts.
///
/// A test starts from the default: seed 0, no params and the split `search`.
#[derive(Clone, Debug)]
pub struct Request {
    pub(crate) seed: u128,
    pub(crate) params: String,
    pub(crate) split: String,
}

impl Request {
    /// The evaluation's seed.
    pub fn seed(&self) -> u128 {
        self.seed
    }

    /// Decodes the mission's `[params]` and every `--param`, which form one JSON object.
    pub fn params<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.params).map_err(|error| format!("bad params: {error}"))?)
    }

    /// Which data is being judged: `search`, or `holdout` for data that a search never sees.
    pub fn split(&self) -> &str {
        &self.split
    }

    /// Sets the seed.
    #[must_use]
    pub fn with_seed(self, seed: u128) -> Self {
        Self { seed, ..self }
    }

    /// Sets the params to a JSON object.
    #[must_use]
    pub fn with_params(mut self, params: Value) -> Self {
        self.params = params.to_string();
        self
    }

    /// Sets the split.
    #[must_use]
    pub fn with_split(mut self, split: impl Into<String>) -> Self {
        self.split = split.into();
        self
    }
}

impl Default for Request {
    fn default() -> Self {
        Self { seed: 0, params: "{}".into(), split: "search".into() }
    }
}
