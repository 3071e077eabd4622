//! Formats what `check` prints. A CI service scans its log for commands, so untrusted text must never form a command.
//!
//! GitHub obeys a line that starts with `::`, so no line starts with untrusted text. GitHub also obeys `##[` anywhere
//! in a line, and Azure obeys `##vso[`.

use std::sync::LazyLock;

use evaluation::values::text;
use regex::Regex;
use serde_json::value::RawValue;

use super::{CheckReport, CheckStatus, CheckedMission};

/// Matches the start of a CI command. It allows invisible characters in between, because a runner may skip them.
static COMMAND_START: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(#[^ -~\n]*#(?:[^ -~\n]|[vso])*)\[").expect("the pattern is valid"));

/// Escapes everything in `text` that a CI service could take for the start of a command.
pub fn without_commands(text: &str) -> String {
    COMMAND_START.replace_all(text, r"${1}\[").into_owned()
}

pub fn mission(checked: &CheckedMission) -> String {
    let status = checked.status();
    let name = if status < CheckStatus::Fail { status.name().to_owned() } else { status.name().to_uppercase() };
    let mut out = format!("{name:<8} {}", text::one_line(&checked.folder, 200));
    out.extend(checked.figures().map(|(name, figure)| format!("  {name} {figure}")));
    out.extend(checked.details().lines().map(|line| format!("\n  | {line}")));
    without_commands(&out)
}

pub fn conclusion(check: &CheckReport) -> String {
    let against = check.base.as_ref().map(|base| format!(" against {} ({})", base.name, base.commit.short()));
    without_commands(&format!("The check{} {}: {}.", against.unwrap_or_default(), check.verdict(), check.tally()))
}

/// Returns the report as JSON, escaped so that it too is safe to print to a CI log.
pub fn json(check: &CheckReport) -> serde_json::Result<Box<RawValue>> {
    RawValue::from_string(COMMAND_START.replace_all(&check.json().to_string(), r"${1}\u005b").into_owned())
}
