//! Finds `METRIC name=value` lines and any `"pass": false` in output of any length, using bounded memory.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::verdict::MAX_METRICS;
use crate::values::text;

/// Only this many bytes of each line are kept.
const MAX_LINE: usize = 1024;
/// This many bytes of each chunk are searched again with the next chunk, so that a `"pass": false` that spans both
/// is found.
const OVERLAP: usize = 64;

/// A metric's name, and its value or why that cannot be read.
pub type PrintedMetric = (String, Result<f64, String>);

/// A scanner that is fed one output stream in chunks, and collects the metrics in it.
#[derive(Default)]
pub struct MetricLines {
    /// The metrics in order of first appearance, each with its last value.
    pub metrics: Vec<PrintedMetric>,
    /// Whether the output contains `"pass": false` anywhere, in JSON's, Python's or JavaScript's spelling.
    pub mentions_failure: bool,
    /// The start of the line that has not ended yet.
    line: Vec<u8>,
    /// The end of the last chunk.
    tail: Vec<u8>,
}

impl MetricLines {
    pub fn read(&mut self, bytes: &[u8]) {
        static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
            let gap = r"(\s|\x1b\[[0-9;]*m)*";
            Regex::new(&format!(r#"(?-u)(["']pass["']|[{{,]\s*pass){gap}:{gap}[fF]alse"#)).expect("it is valid")
        });
        self.tail.extend_from_slice(bytes);
        self.mentions_failure = self.mentions_failure || FAILURE.is_match(&self.tail);
        self.tail.drain(..self.tail.len().saturating_sub(OVERLAP));

        // A progress bar ends its lines with a carriage return alone.
        let mut parts = bytes.split(|byte| matches!(byte, b'\n' | b'\r'));
        let unfinished = parts.next_back().unwrap_or_default();
        for part in parts {
            self.extend_line(part);
            self.end_line();
        }
        self.extend_line(unfinished);
    }

    /// Finishes both streams, and adds the results from a command's `stderr` to those from its stdout, which is `self`.
    pub fn merge(mut self, mut stderr: Self) -> Self {
        self.end_line();
        stderr.end_line();
        self.mentions_failure |= stderr.mentions_failure;
        stderr.metrics.into_iter().for_each(|metric| self.add(metric));
        self
    }

    fn extend_line(&mut self, part: &[u8]) {
        self.line.extend_from_slice(&part[..part.len().min(MAX_LINE + 1 - self.line.len())]);
    }

    fn end_line(&mut self) {
        // This check is a shortcut: a metric line starts with `METRIC`, a logger's prefix, a dot, a colour or a BOM.
        if matches!(self.line.trim_ascii_start(), [b'A'..=b'Z' | b'[' | b'.' | 0x1b | 0xef, ..])
            && let Some((name, value)) = metric_line(&String::from_utf8_lossy(&without_colours(&self.line)))
        {
            self.add((name, if self.line.len() > MAX_LINE { Err("its line is over 1 KiB".into()) } else { value }));
        }
        self.line.clear();
    }

    fn add(&mut self, metric: PrintedMetric) {
        match self.metrics.iter().position(|(name, _)| *name == metric.0) {
            Some(at) => self.metrics[at] = metric,
            // One metric over the limit is kept, which is enough for the verdict to be refused.
            None if self.metrics.len() <= MAX_METRICS => self.metrics.push(metric),
            None => {}
        }
    }
}

/// Removes a terminal's control sequences.
pub fn without_colours(bytes: &[u8]) -> Cow<'_, [u8]> {
    static SEQUENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)\x1b(\[[0-?]*[ -/]*[@-~]|\([0-9A-B])").expect("it is valid"));
    SEQUENCE.replace_all(bytes, &b""[..])
}

/// Parses a metric line. Returns `None` unless the line is clearly meant to be one.
fn metric_line(line: &str) -> Option<PrintedMetric> {
    /// Matches `METRIC` after any prefixes such as `[INFO]`, `INFO:root:` or a test runner's dots.
    static START: LazyLock<regex::Regex> = LazyLock::new(|| {
        regex::Regex::new(r"^[\s\u{feff}.]*((\[[^\]]*\]:?|[A-Z]+:[\w.]*:)\s*)*METRIC").expect("it is valid")
    });
    let rest = line[START.find(line)?.end()..].trim_end();
    let rest = rest.strip_prefix(|next: char| next.is_whitespace() || next == ':')?.trim();
    let Some((name, value)) = rest.split_once('=') else {
        // A line without a digit may be the heading of a table, so it is ignored.
        let name = rest.split([' ', '\t', ':']).next().filter(|_| rest.contains(|it: char| it.is_ascii_digit()))?;
        return Some((name.to_owned(), Err("its line has no `=`".into())));
    };
    let fault = || match value.trim() {
        "" => "it has no value".to_owned(),
        value => format!("`{}` is not a finite number without a unit", text::one_line(value, 60)),
    };
    Some((name.trim().to_owned(), number(value.trim()).ok_or_else(fault))).filter(|(name, _)| !name.is_empty())
}

fn number(value: &str) -> Option<f64> {
    let radix = match value.get(..2) {
        Some("0x" | "0X") => 16,
        Some("0o" | "0O") => 8,
        Some("0b" | "0B") => 2,
        _ => return value.parse().ok().filter(|number: &f64| number.is_finite()),
    };
    u128::from_str_radix(&value[2..], radix).ok().filter(|_| !value.contains('+')).map(|number| number as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_finite_numbers() {
        for (text, value) in [("12", 12.0), ("1e3", 1000.0), ("+5", 5.0), (".5", 0.5), ("0x10", 16.0), ("0b11", 3.0)] {
            assert_eq!(metric_line(&format!("METRIC p-99.µs={text}")), Some(("p-99.µs".into(), Ok(value))));
        }
        for line in ["a=NaN", "a=Infinity", "a=5ms", "a=1,000", "a=", "a: 5", "a 5", "a=1 b=2"] {
            assert!(matches!(metric_line(&format!("METRIC {line}")), Some((name, Err(_))) if name == "a"), "{line}");
        }
        for line in ["[12:00] [INFO] METRIC a=1", "INFO:root:METRIC a=1", "...METRIC a=1"] {
            assert_eq!(metric_line(line), Some(("a".into(), Ok(1.0))), "{line}");
        }
        for line in ["METRIC =1", "METRICa=1", "METRICS a=1", "METRIC  VALUE", "+ echo METRIC a=1"] {
            assert_eq!(metric_line(line), None, "{line}");
        }
    }

    #[test]
    fn lines_are_found_however_the_stream_is_cut() {
        let long = format!("METRIC c=1{}2", " ".repeat(MAX_LINE));
        let stream =
            format!("50%\rMETRIC b=1\r\n{long}\n\x1b[1mMETRIC a=\x1b[32m2\x1b(B\n{{\"pass\":\n false}}\nMETRIC b=30");
        for size in [1, 2, 7, 5000] {
            let mut lines = MetricLines::default();
            stream.as_bytes().chunks(size).for_each(|chunk| lines.read(chunk));
            let lines = lines.merge(MetricLines::default());
            let found: Vec<_> = lines.metrics.iter().map(|(name, value)| (&**name, value.clone().ok())).collect();
            assert_eq!(found, [("b", Some(30.0)), ("c", None), ("a", Some(2.0))]);
            assert!(lines.mentions_failure);
        }
    }
}
