//! Parses single values as people and spreadsheets write them: names, numbers, times and directions.

use std::sync::LazyLock;

use evaluation::values::text;
use evaluation::values::time::Time;
use jiff::Timestamp;
use regex::Regex;

use crate::ledger::Direction;

/// Normalises a name by dropping case, spaces and punctuation, so that `metricName` equals `metric_name`.
pub fn key(name: &str) -> String {
    name.chars().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Returns the trimmed text of a cell, or `None` if the cell is empty or just a dash.
pub fn filled(cell: &str) -> Option<String> {
    Some(cell.trim()).filter(|cell| !matches!(*cell, "" | "-" | "–" | "—")).map(str::to_owned)
}

pub fn flag(cell: &str) -> Option<bool> {
    match &*key(cell) {
        "true" | "yes" | "pass" | "1" => Some(true),
        "false" | "no" | "fail" | "0" => Some(false),
        _ => None,
    }
}

pub fn direction(cell: &str) -> Result<Direction, String> {
    let word = key(cell);
    let starts_with = |stems: [&str; 2]| stems.iter().any(|stem| word.starts_with(stem));
    match (starts_with(["high", "max"]), starts_with(["low", "min"])) {
        (true, _) => Ok(Direction::Higher),
        (_, true) => Ok(Direction::Lower),
        _ => Err(format!("the direction is `{}`; write higher or lower", text::one_line(cell, 40))),
    }
}

/// Parses a time in RFC 3339, or in seconds or milliseconds since 1970. A time without a zone is taken as UTC.
pub fn time(cell: &str) -> Option<Time> {
    let cell = cell.trim();
    let moment = match cell.parse::<f64>() {
        Ok(count) => {
            let seconds = Some(if count < 1e11 { count } else { count / 1e3 }).filter(|it| (1e8..1e11).contains(it))?;
            Timestamp::from_millisecond((seconds * 1e3).round() as i64).ok()?
        }
        Err(_) => {
            let cell = cell.replace(" +", "+").replace(" -", "-");
            cell.parse().or_else(|_| format!("{cell}Z").parse()).ok()?
        }
    };
    (moment >= Timestamp::UNIX_EPOCH).then(|| moment.into())
}

/// The way that the numbers of one column are written. `1,234` alone could be either of two numbers, so the other cells
/// of the column decide.
#[derive(Default)]
pub struct NumberNotation {
    decimal_mark: Option<char>,
    /// Whether `1.234` could be a whole number, as it can where semicolons separate the columns.
    points_are_ambiguous: bool,
    /// The unit of the first number that has one.
    pub unit: Option<String>,
}

impl NumberNotation {
    pub fn of<'a>(column: impl IntoIterator<Item = &'a str>, points_are_ambiguous: bool) -> Self {
        let (mut marks, mut unit) = (Vec::new(), None);
        for written in column.into_iter().filter_map(NumberParts::parse) {
            match (written.value('.'), written.value(',')) {
                (Some(_), None) => marks.push('.'),
                (None, Some(_)) => marks.push(','),
                _ => {}
            }
            unit = unit.or(filled(&written.unit));
        }
        marks.dedup();
        let decimal_mark = if let [mark] = marks[..] { Some(mark) } else { None };
        Self { decimal_mark, points_are_ambiguous, unit }
    }

    /// Parses a cell of the column. Returns `None` for a cell without a digit, such as `-` or `n/a`.
    pub fn number(&self, cell: &str) -> Result<Option<f64>, String> {
        if !cell.contains(char::is_numeric) {
            return Ok(None);
        }
        let shown = || text::one_line(cell, 40);
        let unreadable = || format!("`{}` is not a number; write it like 1234.5", shown());
        let written = NumberParts::parse(cell).ok_or_else(unreadable)?;
        if let Some(unit) = self.unit.as_ref().filter(|unit| !written.unit.is_empty() && **unit != written.unit) {
            return Err(format!("`{}` is not in {unit}, as earlier values are; write all in one unit", shown()));
        }
        match (written.value('.'), written.value(','), self.decimal_mark) {
            (None, None, _) => Err(unreadable()),
            (Some(value), None, _) | (None, Some(value), _) => Ok(Some(value)),
            (Some(value), _, Some('.')) | (_, Some(value), Some(_)) => Ok(Some(value)),
            (Some(value), Some(other), None) if value == other => Ok(Some(value)),
            (Some(value), _, None) if !self.points_are_ambiguous && !written.digits.contains(',') => Ok(Some(value)),
            (Some(value), Some(other), None) => Err(format!("`{}` could be {value} or {other}; write it so", shown())),
        }
    }
}

/// A number split into its parts, before it is known what its points and commas mean.
struct NumberParts {
    sign: &'static str,
    digits: String,
    exponent: String,
    unit: String,
}

impl NumberParts {
    fn parse(cell: &str) -> Option<Self> {
        static PARTS: LazyLock<Option<Regex>> = LazyLock::new(|| {
            Regex::new(r"^([-+−]?)([.,]?[0-9](?:[0-9.,'’_\s]*[0-9])?)([eE][-+]?[0-9]+)?\s*([\p{L}%][\p{L}/]*)?$").ok()
        });
        let parts = PARTS.as_ref()?.captures(cell.trim().trim_start_matches('\''))?;
        let part = |index| parts.get(index).map_or("", |part| part.as_str());
        let sign = if matches!(part(1), "-" | "−") { "-" } else { "" };
        Some(Self { sign, digits: part(2).into(), exponent: part(3).into(), unit: part(4).into() })
    }

    /// Returns the value if `mark` is the decimal mark and any other mark separates thousands, or `None` if the digits
    /// cannot be read that way.
    fn value(&self, mark: char) -> Option<f64> {
        let (whole, fraction) = self.digits.split_once(mark).unwrap_or((&self.digits, "0"));
        let groups: Vec<_> = whole.split(|character: char| !character.is_ascii_digit()).collect();
        if let [first, middle @ .., last] = &groups[..] {
            // In India the groups before the last have two digits.
            let is_grouped = last.len() == 3 && middle.iter().all(|group| matches!(group.len(), 2 | 3));
            if !is_grouped || !(1..=3).contains(&first.len()) || first.starts_with('0') || !self.exponent.is_empty() {
                return None;
            }
        }
        let plain = format!("{}{}.{fraction}{}", self.sign, groups.concat(), self.exponent);
        plain.parse().ok().filter(|value: &f64| value.is_finite())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column(cells: &[&str]) -> Result<Vec<Option<f64>>, String> {
        let notation = NumberNotation::of(cells.iter().copied(), false);
        cells.iter().map(|cell| notation.number(cell)).collect()
    }

    #[test]
    fn neighbours_decide_what_a_comma_means() {
        assert_eq!(column(&["1,061", "804.6"]), Ok(vec![Some(1061.0), Some(804.6)]));
        assert_eq!(column(&["1,061", "804,6"]), Ok(vec![Some(1.061), Some(804.6)]));
        assert_eq!(column(&["1.061", "804,6"]), Ok(vec![Some(1061.0), Some(804.6)]));
        assert_eq!(column(&["1.061", "n/a"]), Ok(vec![Some(1.061), None]));
        assert_eq!(column(&["1 061 ms", "−2e3", ".5"]), Ok(vec![Some(1061.0), Some(-2000.0), Some(0.5)]));
        assert!(column(&["1,061", "804"]).unwrap_err().contains("could be 1061 or 1.061"));
        assert!(column(&["900ms", "1.2s"]).unwrap_err().contains("not in ms"));
        for cell in ["1.2.3", "12 34", "1e999", "3/4", "５"] {
            assert!(column(&[cell]).unwrap_err().contains("not a number"), "{cell}");
        }
    }

    #[test]
    fn times_come_in_four_forms() {
        for cell in ["2026-05-28T20:26:40Z", "2026-05-28 22:26:40+02:00", "1780000000", "1780000000000"] {
            assert_eq!(time(cell).unwrap().to_string(), "2026-05-28T20:26:40.000Z");
        }
        for cell in ["01/02/2026", "1e300", "-5", "1970-01-01T00:00:00+01:00", "9999-12-31T23:59:59-01:00"] {
            assert_eq!(time(cell), None, "{cell}");
        }
    }
}
