//! What `check` prints. A CI service reads its log for commands, and must find none in this.
//!
//! GitHub obeys a line that starts with `::`, so no line starts with untrusted text. It also obeys
//! `##[` anywhere in a line, as Azure does `##vso[`.

use std::sync::LazyLock;

use evaluation::values::text;
use regex::Regex;
use serde_json::value::RawValue;

use super::{CheckReport, CheckStatus, CheckedMission};

/// A runner's search may pass over invisible characters.
static OPENING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(#[^ -~\n]*#(?:[^ -~\n]|[vso])*)\[").expect("the pattern is valid"));

pub fn without_commands(text: &str) -> String {
    OPENING.replace_all(text, r"${1}\[").into_owned()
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

/// The same values, spelt so that they too can be printed to a log.
pub fn json(check: &CheckReport) -> serde_json::Result<Box<RawValue>> {
    RawValue::from_string(OPENING.replace_all(&check.json().to_string(), r"${1}\u005b").into_owned())
}
