//! Parses the entries of `[[stages]]`.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::syntax;

/// One entry of `[[stages]]`: a cheap evaluation that a candidate must pass before the full evaluation.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StageTable {
    pub data: Option<String>,
    #[serde(deserialize_with = "syntax::params")]
    pub params: Map<String, Value>,
    #[serde(deserialize_with = "syntax::fuel")]
    pub fuel: Option<u64>,
    pub threshold: Option<f64>,
}
