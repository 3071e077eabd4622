//! Classifies failed requests by what can be done about them.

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

/// The reason that a request failed. Every message is a single line, without control characters or keys.
#[derive(Debug, PartialEq)]
pub enum RequestFailure {
    /// The same request may succeed later. `after` is the pause that the server asked for.
    Temporary { message: String, after: Option<Duration> },
    /// No connection to the server could be made.
    Unreachable(String),
    /// This prompt gets no answer, but another prompt may.
    Unanswerable(StopReason),
    /// The server rejected the request, perhaps because of an optional field that can be left out.
    BadRequest(String),
    /// The server rejected the key, or needs one.
    BadKey(String),
    /// Retrying will not help until the user follows the `advice`.
    Permanent { message: String, advice: &'static str },
}

impl RequestFailure {
    pub fn of_transport(error: &Error, secrets: &Secrets) -> Self {
        let message = text::one_line(&secrets.hide(&error.to_string()), 300);
        match error {
            Error::Timeout(Timeout::Connect | Timeout::Resolve) => Self::Unreachable(message),
            Error::Timeout(_) => Self::Unanswerable(StopReason::TimedOut),
            Error::BodyExceedsLimit(_) => Self::Permanent { message, advice: "check the URL, or lower `max_tokens`" },
            Error::Io(error) => match error.kind() {
                ErrorKind::UnexpectedEof
                | ErrorKind::ConnectionReset
                | ErrorKind::ConnectionAborted
                | ErrorKind::BrokenPipe => Self::Temporary { message, after: None },
                _ => Self::Unreachable(message),
            },
            _ => Self::Unreachable(message),
        }
    }

    pub fn of_response(response: &HttpResponse, secrets: &Secrets, now: SystemTime) -> Self {
        let body = String::from_utf8_lossy(&response.body);
        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        let error = &json["error"];
        let detail = [&error["message"], error, &json["message"], &json["detail"]].into_iter().find_map(Value::as_str);
        // Some gateways report a failure of the server behind them with a status of 200.
        let inner_status =
            error["code"].as_u64().or(error.is_object().then_some(502)).filter(|_| response.status == 200);
        let status = inner_status.unwrap_or(response.status.into());
        let detail = text::one_line(&secrets.hide(detail.unwrap_or(&body)), 300);
        let message = format!("HTTP {status}: {detail}").trim_end_matches([' ', ':', '.']).to_owned();
        let body = body.to_lowercase();
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
        let permanent = |advice| Self::Permanent { message: message.clone(), advice };
        match status {
            200..300 => permanent("that is not a model's reply, so check the URL"),
            300..400 => permanent("redirects are not followed, so give the final URL"),
            401 | 403 => Self::BadKey(message),
            _ if status == 402 || mentions(&NO_CREDIT) => permanent("add credit to the account"),
            404 | 405 | 501 => permanent("check the model's name and the URL"),
            413 => Self::Unanswerable(StopReason::PromptTooLong(message)),
            400 | 422 | 500 if mentions(&TOO_LONG) => Self::Unanswerable(StopReason::PromptTooLong(message)),
            400 if mentions(&FILTERED) => Self::Unanswerable(StopReason::Refused),
            408 | 409 | 429 | 500.. => Self::Temporary { message, after: retry_after(&response.headers, now) },
            _ => Self::BadRequest(message),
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

    fn classified(status: u16, body: &str, retry_after: &str) -> String {
        let headers = HeaderMap::from_iter([("retry-after".parse().unwrap(), retry_after.parse().unwrap())]);
        let now = "2015-10-21T07:27:53Z".parse::<jiff::Timestamp>().unwrap().try_into().unwrap();
        format!(
            "{:?}",
            RequestFailure::of_response(&HttpResponse { status, headers, body: body.into() }, &Secrets::default(), now)
        )
    }

    #[test]
    fn only_temporary_failures_are_retried() {
        for (status, body, kind) in [
            (529, r#"{"error": {"type": "overloaded_error"}}"#, "Temporary"),
            (502, "<html>", "Temporary"),
            (200, r#"{"error": {"code": 429}}"#, "Temporary"),
            (429, r#"{"error": {"code": "insufficient_quota"}}"#, "Permanent"),
            (400, r#"{"error": {"message": "Your credit balance is too low"}}"#, "Permanent"),
            (200, "<html>", "Permanent"),
            (400, r#"{"error": {"code": "context_length_exceeded"}}"#, "Unanswerable(PromptTooLong"),
            (403, "", "BadKey"),
        ] {
            assert!(classified(status, body, "").starts_with(kind), "{status} {body}");
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        for header in ["7", "7.0", "Wed, 21 Oct 2015 07:28:00 GMT"] {
            assert!(classified(429, "", header).contains("Some(7s)"), "{header}");
        }
        for header in ["-1", "nan", "1e99", "soon"] {
            assert!(classified(429, "", header).contains("None"), "{header}");
        }
    }
}
