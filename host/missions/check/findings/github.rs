//! Formats the result of `check` for GitHub Actions, as annotations and a step summary.

use evaluation::values::text;

use super::log::without_commands;
use super::{CheckReport, CheckStatus, CheckedMission, ComparedFigure};

/// GitHub drops a summary of more than 1 MiB. The table and the details may each take this much.
const MAX_PART: usize = 400 << 10;

/// Returns a workflow command for each finding.
pub fn annotations(check: &CheckReport) -> Vec<String> {
    let findings = check.missions.iter().flat_map(|mission| mission.findings.iter().map(move |it| (mission, it)));
    let lines = findings.map(|(mission, (finding, message))| {
        let level = if finding.status() < CheckStatus::Fail { "warning" } else { "error" };
        let title = format!("wasmeval: {} in {}", finding.name().replace('_', " "), mission.folder);
        format!("::{level} file={},title={}::{}", property(&mission.file), property(&title), data(message))
    });
    lines.chain(check.why_empty().map(error)).collect()
}

/// Returns the annotation for a check that could not be done.
pub fn error(message: &str) -> String {
    format!("::error title=wasmeval::{}", data(message))
}

/// Escapes the message of a workflow command.
fn data(text: &str) -> String {
    without_commands(&text::escape_controls(text)).replace('%', "%25").replace('\n', "%0A")
}

/// Escapes the value of a workflow command's property.
fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

/// Returns the step summary in Markdown. Untrusted text appears only as code, so it cannot add markup.
pub fn summary(check: &CheckReport) -> String {
    let against = check.base.as_ref().map(|base| format!("Against {} ({}): ", code(&base.name), base.commit.short()));
    let mut out =
        format!("## wasmeval check {}\n\n{}{}.\n\n", check.verdict(), against.unwrap_or_default(), check.tally());
    let mut missions: Vec<_> = check.missions.iter().collect();
    missions.sort_by_key(|mission| std::cmp::Reverse(mission.status()));
    if !missions.is_empty() {
        out += "| Mission | Status | Score | Fuel |\n|---|---|---|---|\n";
        out += &as_many_as_fit(missions.iter().copied().map(row));
        out += &as_many_as_fit(missions.into_iter().filter(|mission| !mission.findings.is_empty()).map(details));
    }
    out + "\n"
}

fn as_many_as_fit(parts: impl Iterator<Item = String>) -> String {
    let mut out = String::new();
    for part in parts {
        if out.len() + part.len() > MAX_PART {
            return out + "\nThe rest is in the log.\n";
        }
        out += &part;
    }
    out
}

fn row(mission: &CheckedMission) -> String {
    let status = mission.status();
    let status = if status < CheckStatus::Fail { status.name().to_owned() } else { format!("**{}**", status.name()) };
    let cell = |figure: &Option<ComparedFigure>| figure.as_ref().map(ComparedFigure::to_string).unwrap_or_default();
    format!("| {} | {status} | {} | {} |\n", code(&mission.folder), cell(&mission.score), cell(&mission.fuel))
}

fn details(mission: &CheckedMission) -> String {
    let text = mission.details();
    // The block is indented and not fenced, because untrusted text could close a fence.
    let block: String = text.lines().map(|line| format!("    {line}\n")).collect();
    format!("\n### {}\n\n{block}", code(&mission.folder))
}

/// Formats untrusted text as inline code. It replaces backticks and bars, which would end the span or the table cell.
fn code(text: &str) -> String {
    format!("` {} `", text::one_line(text, 200).replace('`', "'").replace('|', "¦"))
}
