//! The one way to stdout and stderr. All text is made inert here, so no guest can drive a terminal.
//!
//! Errors in writing are passed over: a closed pipe must not stop a run, or undo a keep.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use crate::text;

pub struct Terminal {
    pub json: bool,
}

impl Terminal {
    pub fn new(json: bool) -> Self {
        Self { json }
    }

    /// Prints a command's result, in the form that was asked for.
    pub fn result(&self, json: &impl Serialize, text: impl FnOnce() -> String) {
        let shown = if self.json { to_inert_json(json) } else { text::inert(text().trim_end()) };
        let _ = writeln!(io::stdout(), "{shown}");
    }

    /// Prints a line of progress, where it cannot mix with JSON.
    pub fn progress(&self, line: &str) {
        if self.json {
            self.note(line);
        } else {
            let _ = writeln!(io::stdout(), "{}", text::inert(line));
        }
    }

    pub fn note(&self, line: &str) {
        let _ = writeln!(io::stderr(), "{}", text::inert(line));
    }

    pub fn error(&self, kind: &str, message: &str) {
        self.note(&format!("error: {message}"));
        if self.json {
            self.result(&json!({"error": kind, "message": message}), String::new);
        }
    }
}

/// JSON escapes the first 32 control characters by itself, but not the others.
pub fn to_inert_json(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value)
        .unwrap_or_else(|error| json!({"error": "fault", "message": error.to_string()}).to_string());
    if !json.contains(text::is_active) {
        return json;
    }
    json.chars().map(|c| if text::is_active(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}
