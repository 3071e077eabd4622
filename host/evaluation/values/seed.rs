//! The 128-bit seed of an evaluation.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::units;

/// The seed from which an evaluation derives all its randomness.
///
/// A seed is stored as a number if TOML and every JSON reader can hold it exactly, and otherwise as a string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seed(pub u128);

const LARGEST_EXACT_DOUBLE: u128 = 1 << 53;

impl FromStr for Seed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let seed = text.trim().replace('_', "").parse();
        seed.map(Self).map_err(|_| format!("`{text}` is not a seed; use a whole number from 0 to 2^128 - 1"))
    }
}

impl fmt::Display for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Seed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0 <= LARGEST_EXACT_DOUBLE {
            serializer.serialize_u64(self.0 as u64)
        } else {
            serializer.collect_str(self)
        }
    }
}

impl<'de> Deserialize<'de> for Seed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        units::number_or_string(deserializer)?.parse().map_err(de::Error::custom)
    }
}
