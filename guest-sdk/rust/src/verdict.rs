//! What an evaluator answers.

use crate::Value;

/// An evaluator's judgement.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct Verdict {
    /// Whether the candidate is correct. Only a passing candidate can be kept.
    pub pass: bool,
    /// How good it is. It must be finite. The mission says whether higher or lower wins.
    pub score: Option<f64>,
    /// Further figures to log: at most 1,000, each finite. Of two with one name the later counts.
    pub metrics: Vec<(String, f64)>,
    /// Advice for whoever writes the next candidate.
    pub feedback: String,
    /// The text of a JSON object of at most 1 MiB, which is logged with the result.
    pub extra: Option<String>,
}

impl Verdict {
    /// A verdict with no score.
    pub fn new(pass: bool) -> Self {
        Self { pass, score: None, metrics: Vec::new(), feedback: String::new(), extra: None }
    }

    /// The candidate is correct, and this good.
    pub fn pass(score: f64) -> Self {
        Self::new(true).with_score(score)
    }

    /// The candidate is wrong, for this reason.
    pub fn fail(feedback: impl Into<String>) -> Self {
        Self::new(false).with_feedback(feedback)
    }

    /// Sets the score.
    pub fn with_score(mut self, score: f64) -> Self {
        self.score = Some(score);
        self
    }

    /// Adds a metric.
    pub fn with_metric(mut self, name: impl Into<String>, value: f64) -> Self {
        self.metrics.push((name.into(), value));
        self
    }

    /// Sets the feedback.
    pub fn with_feedback(mut self, feedback: impl Into<String>) -> Self {
        self.feedback = feedback.into();
        self
    }

    /// Sets the JSON object that is logged with the result.
    pub fn with_extra(mut self, extra: Value) -> Self {
        self.extra = Some(extra.to_string());
        self
    }
}
