//! One entry of `[[stages]]`, as it is written.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::syntax;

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
