//! Picks `METRIC name=value` lines out of a stream of any length.

use serde_json::Map;

use super::verdict::MAX_METRICS;

/// A longer line is not a METRIC line.
const MAX_LINE: usize = 1024;

/// The names in the order in which they first came, each with its last value.
#[derive(Default)]
pub struct MetricLines {
    metrics: Map<String, serde_json::Value>,
    /// The start of the line that has not ended yet.
    line: Vec<u8>,
}

impl MetricLines {
    pub fn read(&mut self, bytes: &[u8]) {
        // A progress bar ends its lines with a carriage return alone.
        let mut parts = bytes.split(|byte| matches!(byte, b'\n' | b'\r'));
        let unfinished = parts.next_back().unwrap_or_default();
        for part in parts {
            self.extend_line(part);
            self.end_line();
        }
        self.extend_line(unfinished);
    }

    /// The metrics of a command's stdout, which is `self`, and of its stderr.
    pub fn merge(mut self, mut stderr: Self) -> Vec<(String, f64)> {
        self.end_line();
        stderr.end_line();
        self.metrics.extend(stderr.metrics);
        self.metrics.into_iter().filter_map(|(name, value)| Some((name, value.as_f64()?))).collect()
    }

    fn extend_line(&mut self, part: &[u8]) {
        self.line.extend_from_slice(&part[..part.len().min(MAX_LINE + 1 - self.line.len())]);
    }

    fn end_line(&mut self) {
        let could_be = (b"METRIC a=1".len()..=MAX_LINE).contains(&self.line.len());
        // One over the limit is enough for the verdict to be refused.
        if could_be
            && self.metrics.len() <= MAX_METRICS
            && let Some((name, value)) = str::from_utf8(&self.line).ok().and_then(metric_line)
        {
            self.metrics.insert(name.to_owned(), value.into());
        }
        self.line.clear();
    }
}

fn metric_line(line: &str) -> Option<(&str, f64)> {
    let line = line.trim_start_matches('\u{feff}').trim();
    let (name, value) =
        line.strip_prefix("METRIC").filter(|rest| rest.starts_with(char::is_whitespace))?.split_once('=')?;
    let (name, value) = (name.trim(), value.trim());
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | 'µ'));
    let radix = match value.get(..2) {
        Some("0x" | "0X") => 16,
        Some("0o" | "0O") => 8,
        Some("0b" | "0B") => 2,
        _ => 10,
    };
    let value = match radix {
        10 => value.parse().ok()?,
        _ if value.contains('+') => return None,
        _ => u128::from_str_radix(&value[2..], radix).ok()? as f64,
    };
    (is_name && value.is_finite()).then_some((name, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_finite_numbers() {
        for (text, value) in [("12", 12.0), ("1e3", 1000.0), ("+5", 5.0), (".5", 0.5), ("0x10", 16.0), ("0b11", 3.0)] {
            assert_eq!(metric_line(&format!("METRIC t.µs={text}")), Some(("t.µs", value)));
        }
        for line in ["METRIC a=NaN", "METRIC a=Infinity", "METRIC a=5ms", "METRIC a=1,000", "METRIC =1", "METRICa=1"] {
            assert_eq!(metric_line(line), None, "{line}");
        }
    }

    #[test]
    fn lines_are_found_however_the_stream_is_cut() {
        let long = format!("METRIC c=1{}2", " ".repeat(MAX_LINE));
        let stream = format!("50%\rMETRIC b=1\r\n{long}\nMETRIC a=2\nMETRIC b=30");
        for size in [1, 2, 7, 5000] {
            let mut lines = MetricLines::default();
            stream.as_bytes().chunks(size).for_each(|chunk| lines.read(chunk));
            assert_eq!(lines.merge(MetricLines::default()), [("b".to_owned(), 30.0), ("a".to_owned(), 2.0)]);
        }
    }
}
