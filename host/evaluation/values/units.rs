//! Parses fuel, sizes, durations and margins as people write them in flags and settings.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};

use super::text;

/// Parses an amount of fuel, such as `200_000_000`, `200,000,000` or `2e8`.
pub fn fuel(text: &str) -> Result<u64, String> {
    let groups: Vec<&str> = text.trim().split(',').collect();
    let digits = groups.concat().replace('_', "");
    let whole = |number: &f64| number.fract() == 0.0 && (0.0..1e18).contains(number);
    let fuel = digits.parse().ok().or_else(|| digits.parse().ok().filter(whole).map(|number| number as u64));
    fuel.filter(|fuel| {
        (1..=1_000_000_000_000_000_000).contains(fuel) && groups[1..].iter().all(|group| group.len() == 3)
    })
    .ok_or_else(|| format!("`{text}` is not an amount of fuel; use a whole number above 0, such as 5_000_000 or 5e6"))
}

/// Parses a size, such as `512MiB`, `2 GB` or a number of bytes. Sizes under 64 KiB are refused, because the user
/// probably forgot the unit.
pub fn size(text: &str) -> Result<u64, String> {
    match text.trim().replace('_', "").parse::<bytesize::ByteSize>() {
        Ok(size) if size.0 >= 1 << 16 => Ok(size.0),
        Ok(_) => Err(format!("`{text}` is less than one page of 64KiB; give a unit, as in 512MiB")),
        Err(_) => Err(format!("`{text}` is not a size; write it like 512MiB or 2GiB")),
    }
}

/// Parses a duration, such as `90s`, `2m`, `1h 30m` or a number of seconds.
pub fn time(text: &str) -> Result<Duration, String> {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    // The text is lowercased because humantime reads `M` as a month, while users mean a minute.
    let time = seconds.or_else(|| humantime::parse_duration(&text.trim().to_lowercase()).ok());
    time.filter(|time| !time.is_zero() && *time <= CENTURY)
        .ok_or_else(|| format!("`{text}` is not a length of time; write it like 30s, 2m or 1h30m"))
}

/// A difference between two numbers, given either as an absolute amount (`0.5`) or as a percentage (`0.1%`).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Margin {
    amount: f64,
    is_percent: bool,
}

impl Margin {
    pub const fn percent(amount: f64) -> Self {
        Self { amount, is_percent: true }
    }

    /// Parses `0.5` or `0.1%`. Returns `None` if the amount is negative or not a finite number.
    pub fn parse(text: &str) -> Option<Self> {
        let (digits, is_percent) = text.trim().strip_suffix('%').map_or((text, false), |digits| (digits, true));
        let amount = digits.trim().parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)?;
        Some(Self { amount, is_percent })
    }

    /// Returns the margin as an absolute amount. A percentage is taken of `base`.
    pub fn of(self, base: f64) -> f64 {
        if self.is_percent { base.abs() * (self.amount / 100.0) } else { self.amount }
    }
}

impl fmt::Display for Margin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", text::number(self.amount), if self.is_percent { "%" } else { "" })
    }
}

/// Deserializes a value that may be written as a number or as a string, and returns it as text.
pub fn number_or_string<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => Ok(text),
        serde_json::Value::Number(number) => Ok(number.to_string()),
        _ => Err(de::Error::custom("expected a finite number or a string")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_spelling() {
        for text in ["2000000", "2_000_000", "2,000,000", "2e6", " 2000000.0 "] {
            assert_eq!(fuel(text), Ok(2_000_000), "{text}");
        }
        for text in ["512MiB", "512 mib", "536870912", "0.5GiB"] {
            assert_eq!(size(text), Ok(512 << 20), "{text}");
        }
        for text in ["90", "90s", "1m30s", "1M 30S", "1.5m"] {
            assert_eq!(time(text), Ok(Duration::from_secs(90)), "{text}");
        }
    }

    #[test]
    fn refuses_what_is_ambiguous_or_absurd() {
        for text in ["", "0", "-1", "1.5", "1,5", "lots", "1e30", "nan"] {
            assert!(fuel(text).is_err(), "{text}");
        }
        for text in ["", "512", "-1MiB", "big"] {
            assert!(size(text).is_err(), "{text}");
        }
        for text in ["", "0", "-1", "soon", "inf", "1e18"] {
            assert!(time(text).is_err(), "{text}");
        }
    }
}
