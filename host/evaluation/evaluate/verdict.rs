//! Validates an evaluator's verdict, and turns it into a report.

use serde_json::{Map, Value};

use super::{Report, reply};
use crate::sandbox::{GuestFailure, Outcome};
use crate::values::text;

pub const MAX_METRICS: usize = 1000;
const MAX_METRIC_NAME: usize = 256;
const MAX_FEEDBACK: usize = 64 << 10;
const MAX_EXTRA: usize = 1 << 20;

/// A verdict as the evaluator gave it, before validation.
#[derive(Debug, Default, PartialEq)]
pub struct Verdict {
    pub pass: bool,
    pub score: Option<f64>,
    pub metrics: Vec<(String, f64)>,
    /// The name on the first METRIC line, if the verdict has no score. That metric is the score unless another is
    /// requested.
    pub first_metric: Option<String>,
    /// The names of METRIC lines whose value cannot be read, and why.
    pub unreadable: Vec<(String, String)>,
    pub feedback: String,
    /// The verdict's further fields, as the text of a JSON object.
    pub extra: Option<String>,
}

impl Verdict {
    /// Validates the verdict and turns it into a report. If `metric` is given, that metric becomes the score.
    pub fn check(self, metric: Option<&str>) -> Result<Report, GuestFailure> {
        let mut report = Report::blank(Outcome::Ok);
        if let Some(score) = self.score.filter(|score| !score.is_finite()) {
            return Err(invalid(format!("the score is {score}; give a finite number, or leave it out")));
        }
        if self.metrics.len() + self.unreadable.len() > MAX_METRICS {
            return Err(invalid(format!("there are more than {MAX_METRICS} metrics")));
        }
        for (name, value) in self.metrics {
            let shown = || text::one_line(&name, 40);
            if name.len() > MAX_METRIC_NAME {
                return Err(invalid(format!("the name of the metric `{}` is over {MAX_METRIC_NAME} bytes", shown())));
            } else if !value.is_finite() {
                return Err(invalid(format!("the metric `{}` is {value}; give a finite number", shown())));
            }
            report.metrics.insert(name, value);
        }
        report.pass = self.pass;
        let (metric, mut feedback) = (metric.or(self.first_metric.as_deref()), self.feedback);
        for (name, fault) in &self.unreadable {
            let fault = format!("the metric `{}` cannot be read: {fault}", text::one_line(name, 60));
            if self.pass && metric == Some(name) {
                return Err(invalid(format!("{fault}; print it like METRIC name=12.5")));
            }
            feedback = format!("{feedback}\nNote: {fault}.").trim_start().to_owned();
        }
        report.score = match metric.map(|name| (name, report.metrics.get(name))) {
            Some((name, Some(value))) => {
                report.metric = Some(name.to_owned());
                Some(*value)
            }
            Some((name, None)) if self.pass && !(report.metrics.is_empty() && self.unreadable.is_empty()) => {
                let given = text::one_line(&report.metrics.keys().cloned().collect::<Vec<_>>().join(", "), 200);
                return Err(invalid(format!("the score should be the metric `{name}`, but the metrics are {given}")));
            }
            _ => self.score,
        };
        report.feedback = text::clip(feedback, MAX_FEEDBACK);
        report.extra = self.extra.as_deref().map_or(Ok(Map::new()), parse_extra)?;
        Ok(report)
    }
}

fn parse_extra(extra: &str) -> Result<Map<String, Value>, GuestFailure> {
    if extra.len() > MAX_EXTRA {
        return Err(invalid(format!("its further fields are over {} MiB", MAX_EXTRA >> 20)));
    }
    // The limit on depth ensures that the ledger line which will contain this can be parsed again.
    reply::check(extra.as_bytes()).map_err(|fault| invalid(format!("`extra` {fault}")))?;
    serde_json::from_str(extra).map_err(|error| invalid(format!("`extra` is not a JSON object: {error}")))
}

pub fn invalid(reason: String) -> GuestFailure {
    Outcome::InvalidVerdict.because(reason)
}
