//! Reads the verdict that a command prints: a JSON object, or `METRIC name=value` lines.

use serde_json::{Map, Value};

use super::metric_lines::{MetricLines, without_colours};
use super::verdict::{Verdict, invalid};
use crate::sandbox::{GuestFailure, GuestStop, Instance, Outcome};
use crate::values::{encoding, text};

/// How many bytes from each end of a command's output are searched for a verdict.
pub const MAX_OUTPUT: usize = 4 << 20;

/// A verdict's size is capped because parsed JSON takes tens of times the memory of its text.
const MAX_JSON: usize = 2 << 20;

/// An object with only these keys is certainly a verdict. One with other keys may be a log line about a single case.
const VERDICT_KEYS: [&str; 4] = ["pass", "score", "metrics", "feedback"];

/// Runs an evaluator that is a WASI command, and parses the verdict that it prints.
pub fn run(evaluator: &mut Instance) -> Result<Verdict, GuestStop> {
    let code = evaluator.run()?;
    if code != 0 {
        let message = format!("exited with code {code}\n{}", evaluator.stderr().text_tail(2048));
        return Err(Outcome::Error.because(message.trim_end()).into());
    }
    Ok(parse(&evaluator.stdout().text(), &evaluator.stderr().text())?)
}

pub fn parse(stdout: &str, stderr: &str) -> Result<Verdict, GuestFailure> {
    let [of_stdout, of_stderr] = [stdout, stderr].map(|text| {
        let mut lines = MetricLines::default();
        lines.read(text.as_bytes());
        lines
    });
    parse_with(stdout, of_stdout.merge(of_stderr))
}

/// Parses a verdict from `stdout`, whose middle may have been dropped. `lines` must have scanned the complete output.
pub fn parse_with(stdout: &str, lines: MetricLines) -> Result<Verdict, GuestFailure> {
    let stdout = without_colours(stdout.as_bytes());
    let stdout = encoding::decode_lossy(&stdout);
    let (stdout, last_line) = (stdout.trim(), stdout.trim().lines().next_back().unwrap_or_default().trim());
    let mut verdict = match last_verdict(stdout)? {
        Some((object, is_at_end)) if is_at_end || !lines.mentions_failure || object["pass"] != true => {
            from_object(object)?
        }
        _ if lines.mentions_failure => {
            return Err(invalid(r#"it printed "pass": false, but its stdout does not end with a JSON verdict"#.into()));
        }
        _ if lines.metrics.is_empty() => {
            let printed = match last_line {
                "" => "nothing was printed".to_owned(),
                line => format!("the last line was: {}", text::one_line(line, 200)),
            };
            return Err(invalid(format!(
                r#"expected JSON such as {{"pass":true,"score":1}} or METRIC name=value lines, but {printed}"#
            )));
        }
        _ => Verdict { pass: true, ..Verdict::default() },
    };
    if verdict.pass && verdict.score.is_none() {
        verdict.first_metric = lines.metrics.first().map(|(name, _)| name.clone());
    }
    for (name, value) in lines.metrics {
        match value {
            _ if verdict.metrics.iter().any(|(known, _)| *known == name) => {}
            Ok(value) => verdict.metrics.push((name, value)),
            Err(fault) => verdict.unreadable.push((name, fault)),
        }
    }
    Ok(verdict)
}

type JsonObject = Map<String, Value>;

/// Finds the last JSON object that starts a line and has a `pass` key. Also returns whether that object ends the
/// output.
fn last_verdict(stdout: &str) -> Result<Option<(JsonObject, bool)>, GuestFailure> {
    let (mut last, mut has_failed) = (None, false);
    let mut rest = if stdout.contains("\"pass\"") { stdout } else { "" };
    while !rest.is_empty() {
        let line = rest.lines().next().unwrap_or(rest);
        let bounded = &rest.as_bytes()[..rest.len().min(MAX_JSON)];
        let mut objects = serde_json::Deserializer::from_slice(bounded).into_iter::<Map<String, Value>>();
        let length = match line.starts_with('{').then(|| objects.next()).flatten() {
            Some(Ok(object)) => {
                if object.contains_key("pass") {
                    has_failed |= object["pass"] == false && object.keys().all(|key| VERDICT_KEYS.contains(&&**key));
                    last = Some(Ok((object, objects.byte_offset() == rest.len())));
                }
                objects.byte_offset()
            }
            // A malformed verdict is an error. If it were ignored, any METRIC lines would count as a pass.
            _ if line.starts_with(['{', '"']) && line.contains("\"pass\"") => {
                last = Some(Err(line));
                line.len()
            }
            _ => line.len(),
        };
        rest = rest[length..].trim_start();
    }
    match last.transpose() {
        Ok(Some((object, _))) if has_failed && object["pass"] == true => {
            Err(invalid("it printed two verdicts, and the earlier is not a pass; print only one".into()))
        }
        Ok(last) => Ok(last),
        Err(line) => {
            Err(invalid(format!("its verdict is not valid JSON of at most 2 MiB: {}", text::one_line(line, 200))))
        }
    }
}

/// Parses the JSON verdict that a language runtime returns.
pub fn from_json(json: &[u8]) -> Result<Verdict, GuestFailure> {
    if json.len() > MAX_JSON {
        return Err(invalid(format!("the verdict is over {} MiB", MAX_JSON >> 20)));
    }
    match serde_json::from_slice(json) {
        Ok(Value::Object(object)) if object.contains_key("pass") => from_object(object),
        _ => {
            let shown = text::one_line(&String::from_utf8_lossy(json), 200);
            Err(invalid(format!(r#"expected a verdict such as {{"pass":true,"score":1}}, but got {shown}"#)))
        }
    }
}

/// Reads a number, or the `$float` tag that stands for NaN or infinity. [`Verdict::check`] later refuses those with
/// a clearer message.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value["$float"].as_str()?.parse().ok())
}

fn from_object(mut object: Map<String, Value>) -> Result<Verdict, GuestFailure> {
    let wrong = |field: &str, wanted: &str, value: &Value| {
        invalid(format!("`{field}` must be {wanted}, not {}", text::one_line(&value.to_string(), 60)))
    };
    let mut verdict = Verdict::default();
    let pass = object.shift_remove("pass").unwrap_or_default();
    verdict.pass = pass.as_bool().ok_or_else(|| wrong("pass", "true or false", &pass))?;
    if let Some(score) = object.shift_remove("score") {
        verdict.score = Some(number(&score).ok_or_else(|| wrong("score", "a number or left out", &score))?);
    }
    // Other tools ignore further keys. So `metrics` or `feedback` of an unexpected type is no error, and stays in
    // `extra`.
    if let Some(Value::Object(metrics)) = object.get("metrics")
        && let Some(metrics) = metrics.iter().map(|(name, value)| Some((name.clone(), number(value)?))).collect()
    {
        verdict.metrics = metrics;
        object.shift_remove("metrics");
    }
    if let Some(Value::String(feedback)) = object.get_mut("feedback") {
        verdict.feedback = std::mem::take(feedback);
        object.shift_remove("feedback");
    }
    verdict.extra = Some(Value::Object(object).to_string());
    Ok(verdict)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn score(stdout: &str) -> Result<(bool, Option<f64>), Outcome> {
        let report = parse(stdout, "").and_then(|verdict| verdict.check(None));
        report.map(|report| (report.pass, report.score)).map_err(|failure| failure.kind)
    }

    #[test]
    fn the_last_json_verdict_counts_wherever_it_stands() {
        assert_eq!(score("\u{feff}{\r\n \"pass\": true,\r\n \"score\": 2\r\n}\r\n"), Ok((true, Some(2.0))));
        assert_eq!(score("{\"pass\":true}\nMETRIC a=1\n{\"pass\":false}\n\n"), Ok((false, None)));
        assert_eq!(score("{\"pass\":true}\nMETRIC a=1\ndone"), Ok((true, Some(1.0))));
        assert_eq!(score("{\"case\":1,\"pass\":false}\n{\"pass\":true,\"score\":0.5}"), Ok((true, Some(0.5))));
        assert_eq!(score("{\"pass\":false}\n{\"pass\":true}"), Err(Outcome::InvalidVerdict));
    }

    #[test]
    fn a_broken_verdict_is_never_a_pass() {
        for last in [r#"{"pass":"yes"}"#, r#"{"pass":true,"score":null}"#, r#"{"pass":false,"score":NaN}"#] {
            assert_eq!(score(&format!("METRIC a=1\n{last}")), Err(Outcome::InvalidVerdict), "{last}");
        }
    }

    #[test]
    fn further_keys_are_kept() {
        let verdict = parse(r#"{"pass":true,"metrics":{"n":3},"feedback":"ok","cases":[1]}"#, "").unwrap();
        assert_eq!(verdict.metrics, [("n".to_owned(), 3.0)]);
        assert_eq!((verdict.feedback.as_str(), verdict.extra.as_deref()), ("ok", Some(r#"{"cases":[1]}"#)));
    }

    #[test]
    fn the_first_metric_scores_with_its_last_value() {
        assert_eq!(score("METRIC b=1\nnoise\nMETRIC a=2\n  METRIC b = -3.5 \r\n"), Ok((true, Some(-3.5))));
    }
}
