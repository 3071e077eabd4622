//! Moments in UTC, to the millisecond.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(SystemTime);

impl Time {
    pub fn now() -> Self {
        Self::since_epoch(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
    }

    pub fn since_epoch(duration: Duration) -> Self {
        Self(UNIX_EPOCH + Duration::from_millis(duration.as_millis() as u64))
    }

    pub fn after(self, duration: Duration) -> Self {
        Self(self.0 + duration)
    }

    /// Like `20260501t100000z`.
    pub fn compact(self) -> String {
        humantime::format_rfc3339_seconds(self.0).to_string().replace(['-', ':'], "").to_lowercase()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_millis(self.0).fmt(f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        humantime::parse_rfc3339(&String::deserialize(deserializer)?).map(Self).map_err(de::Error::custom)
    }
}
