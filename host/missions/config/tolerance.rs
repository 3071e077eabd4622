//! Parses the `[tolerance]` table, which `check --against` uses to compare a change with a trusted revision, its base.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use evaluation::values::units::{self, Margin};
use serde::{Deserialize, Deserializer, de};

/// How much worse a score or an amount of fuel may be than at the revision that `check --against` names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    /// The figure may be worse by this margin. A percentage is relative to the base's figure.
    UpTo(Margin),
    Unlimited,
}

impl Tolerance {
    /// The default is not zero, because even editing a comment can change the fuel of source code by a few units.
    pub const DEFAULT: Self = Self::UpTo(Margin::percent(0.1));

    pub fn allows(self, loss: f64, base: f64) -> bool {
        match self {
            // In floating point, 0.4 - 0.3 is slightly more than 0.1, so the comparison allows a rounding error.
            Self::UpTo(margin) => loss <= margin.of(base) * (1.0 + 1e-9),
            Self::Unlimited => true,
        }
    }
}

impl FromStr for Tolerance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_unlimited = text.trim().eq_ignore_ascii_case("unlimited");
        let tolerance = if is_unlimited { Some(Self::Unlimited) } else { Margin::parse(text).map(Self::UpTo) };
        tolerance.ok_or_else(|| format!("`{text}` is not a tolerance; write it like \"0.5%\", 20 or \"unlimited\""))
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UpTo(margin) => margin.fmt(f),
            Self::Unlimited => f.write_str("unlimited"),
        }
    }
}

impl<'de> Deserialize<'de> for Tolerance {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        units::number_or_string(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// The `[tolerance]` table of a mission.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tolerances {
    pub score: Option<Tolerance>,
    pub fuel: Option<Tolerance>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bound_itself_is_allowed() {
        let allows = |text: &str, loss, base| text.parse::<Tolerance>().unwrap().allows(loss, base);
        assert!(allows("0.5%", 5.0, -1000.0) && !allows("0.5%", 5.001, 1000.0) && !allows("50%", 1e-9, 0.0));
        assert!(allows("0.1", 0.4 - 0.3, 0.4) && allows("0", 0.0, 1.0) && allows("Unlimited", f64::MAX, 0.0));
        assert!(["-1", "nan", "inf%", "%", ""].iter().all(|text| text.parse::<Tolerance>().is_err()));
    }
}
