//! Sorts failed requests by what can be done about them.

use std::io::ErrorKind;
use std::time::{Duration, SystemTime};

use evaluation::values::text;
use serde_json::Value;
use ureq::http::HeaderMap;
use ureq::{Error, Timeout};

use super::transport::HttpResponse;
use super::{Secrets, StopReason};

const NO_CREDIT: [&str; 3] = ["insufficient_quota", "credit balance", "billing_error"];
const TOO_LONG: [&str; 6] =
    ["context_length", "context length", "context size", "context window", "context limit", "prompt is too long"];
const FILTERED: [&str; 3] = ["content_filter", "content_policy", "invalid_prompt"];

/// Each text is one inert line without keys.
#[derive(Debug, PartialEq)]
pub enum RequestFailure {
    Passing {
        said: String,
        after: Option<Duration>,
    },
    Unreachable(String),
    /// Another prompt may do better.
    Unanswerable(StopReason),
    BadRequest(String),
    BadKey(String),
    Lasting {
        said: String,
        advice: &'static str,
    },
}

impl RequestFailure {
    pub fn of_transport(error: &Error, secrets: &Secrets) -> Self {
        let said = text::one_line(&secrets.hide(&error.to_string()), 300);
        match error {
            Error::Timeout(Timeout::Connect | Timeout::Resolve) => Self::Unreachable(said),
            Error::Timeout(_) => Self::Unanswerable(StopReason::TimedOut),
            Error::BodyExceedsLimit(_) => Self::Lasting { said, advice: "check the URL, or lower `max_tokens`" },
            Error::Io(error) => match error.kind() {
                ErrorKind::UnexpectedEof
                | ErrorKind::ConnectionReset
                | ErrorKind::ConnectionAborted
                | ErrorKind::BrokenPipe => Self::Passing { said, after: None },
                _ => Self::Unreachable(said),
            },
            _ => Self::Unreachable(said),
        }
    }

    pub fn of_answer(answer: &HttpResponse, secrets: &Secrets, now: SystemTime) -> Self {
        let body = String::from_utf8_lossy(&answer.body);
        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        let error = &json["error"];
        let message = [&error["message"], error, &json["message"], &json["detail"]].into_iter().find_map(Value::as_str);
        // Gateways report a failure behind them under a status of 200.
        let inner = error["code"].as_u64().or(error.is_object().then_some(502)).filter(|_| answer.status == 200);
        let status = inner.unwrap_or(answer.status.into());
        let message = text::one_line(&secrets.hide(message.unwrap_or(&body)), 300);
        let said = format!("HTTP {status}: {message}").trim_end_matches([' ', ':', '.']).to_owned();
        let body = body.to_lowercase();
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
        let lasting = |advice| Self::Lasting { said: said.clone(), advice };
        match status {
            200..300 => lasting("that is not a model's reply, so check the URL"),
            300..400 => lasting("redirects are not followed, so give the final URL"),
            401 | 403 => Self::BadKey(said),
            _ if status == 402 || mentions(&NO_CREDIT) => lasting("add credit to the account"),
            404 | 405 | 501 => lasting("check the model's name and the URL"),
            413 => Self::Unanswerable(StopReason::PromptTooLong(said)),
            400 | 422 | 500 if mentions(&TOO_LONG) => Self::Unanswerable(StopReason::PromptTooLong(said)),
            400 if mentions(&FILTERED) => Self::Unanswerable(StopReason::Refused),
            408 | 409 | 429 | 500.. => Self::Passing { said, after: retry_after(&answer.headers, now) },
            _ => Self::BadRequest(said),
        }
    }
}

fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let time = |name, unit: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok();
    let until_date = || Some(http_date(header("retry-after")?)?.duration_since(now).unwrap_or_default());
    time("retry-after-ms", 0.001).or_else(|| time("retry-after", 1.0)).or_else(until_date)
}

/// Reads a date like `Wed, 21 Oct 2015 07:28:00 GMT`.
fn http_date(text: &str) -> Option<SystemTime> {
    jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted(status: u16, body: &str, retry_after: &str) -> String {
        let headers = HeaderMap::from_iter([("retry-after".parse().unwrap(), retry_after.parse().unwrap())]);
        let now = "2015-10-21T07:27:53Z".parse::<jiff::Timestamp>().unwrap().try_into().unwrap();
        format!(
            "{:?}",
            RequestFailure::of_answer(&HttpResponse { status, headers, body: body.into() }, &Secrets::default(), now)
        )
    }

    #[test]
    fn only_what_can_pass_is_retried() {
        for (status, body, kind) in [
            (529, r#"{"error": {"type": "overloaded_error"}}"#, "Passing"),
            (502, "<html>", "Passing"),
            (200, r#"{"error": {"code": 429}}"#, "Passing"),
            (429, r#"{"error": {"code": "insufficient_quota"}}"#, "Lasting"),
            (400, r#"{"error": {"message": "Your credit balance is too low"}}"#, "Lasting"),
            (200, "<html>", "Lasting"),
            (400, r#"{"error": {"code": "context_length_exceeded"}}"#, "Unanswerable(PromptTooLong"),
            (403, "", "BadKey"),
        ] {
            assert!(sorted(status, body, "").starts_with(kind), "{status} {body}");
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        for header in ["7", "7.0", "Wed, 21 Oct 2015 07:28:00 GMT"] {
            assert!(sorted(429, "", header).contains("Some(7s)"), "{header}");
        }
        for header in ["-1", "nan", "1e99", "soon"] {
            assert!(sorted(429, "", header).contains("None"), "{header}");
        }
    }
}
