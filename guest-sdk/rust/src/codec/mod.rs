//! JSON with tags for what it lacks: `{"$float":"nan"}` and `{"$bytes":"<base64>"}`.
//!
//! Both directions are thin adapters around serde_json, so no tree of values is ever built.

mod reading;
mod writing;

use serde::{Serialize, de::DeserializeOwned};

const FLOAT_TAG: &str = "$float";
const BYTES_TAG: &str = "$bytes";

pub fn encode<T: Serialize>(value: &T, output: &mut Vec<u8>) -> serde_json::Result<()> {
    value.serialize(writing::Tagging(&mut serde_json::Serializer::new(output)))
}

pub fn decode<T: DeserializeOwned>(input: &[u8]) -> serde_json::Result<T> {
    let mut json = serde_json::Deserializer::from_slice(input);
    let value = T::deserialize(reading::Untagging(&mut json))?;
    json.end()?;
    Ok(value)
}
