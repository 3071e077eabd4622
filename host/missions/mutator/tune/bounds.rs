//! Parses the bounds that a user gives a number: `0..1`, `1..`, `..10`, `free` or `fixed`.

use std::str::FromStr;
use std::sync::LazyLock;

use evaluation::values::text;
use regex::Regex;

use super::moves::NumberDomain;

/// The user's limit on a number: either it must not change, or it stays within an inclusive range.
#[derive(Clone, Copy)]
pub enum NumberBounds {
    Fixed,
    Between(f64, f64),
}

impl FromStr for NumberBounds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let end = |text: &str, open: f64| match text.trim() {
            "" => Some(open),
            number => number.replace('_', "").parse().ok(),
        };
        let range = |(low, high): (&str, &str)| end(low, f64::MIN).zip(end(high.trim_start_matches('='), f64::MAX));
        match (&*text.trim().to_lowercase(), text.split_once("..").and_then(range)) {
            ("fixed", _) => Ok(Self::Fixed),
            ("free", _) => Ok(Self::Between(f64::MIN, f64::MAX)),
            (_, Some((low, high))) if low <= high => Ok(Self::Between(low, high)),
            _ => Err(format!("`{}` is not a bound; write LOW..HIGH, fixed or free", text::one_line(text, 40))),
        }
    }
}

impl NumberBounds {
    /// Parses the list of bounds in a comment such as `# tune: 0..1, fixed`. Returns `None` for any other comment.
    pub fn in_comment(comment: &str) -> Option<Result<Vec<Self>, String>> {
        static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)(?:^\W*|(?:[#;]|//)\s*)tune\s*:([^#;(*/>}\n]*)").expect("the pattern is a constant")
        });
        let list = DIRECTIVE.captures(comment)?.get(1)?.as_str();
        Some(list.trim_end().trim_end_matches('-').split(',').map(str::parse).collect())
    }

    /// Returns the part of `domain` that is within these bounds, or `None` if the number is fixed.
    pub fn narrow(self, domain: NumberDomain) -> Result<Option<NumberDomain>, String> {
        let Self::Between(low, high) = self else { return Ok(None) };
        let (low, high) = if domain.whole { (low.ceil(), high.floor()) } else { (low, high) };
        match (low.max(domain.low), high.min(domain.high)) {
            (low, high) if low <= high => Ok(Some(NumberDomain { low, high, ..domain })),
            _ => Err("its type has no value within its bounds; widen them, or write it with a decimal point".into()),
        }
    }
}
