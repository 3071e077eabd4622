//! Formats the result of `check` as JUnit XML, with a test case for each mission.

use std::path::Path;

use anyhow::Result;
use evaluation::files::output;
use evaluation::values::text;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{CheckReport, CheckStatus, CheckedMission};

const NAME: &str = "wasmeval";

/// Fails if writing to `file` would overwrite anything other than an earlier output of [`xml`].
pub fn require_replaceable(file: &Path) -> Result<()> {
    if output::is_stream(file) {
        return Ok(());
    }
    let start = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{NAME}\" ");
    output::require_replaceable(file, "a JUnit report of wasmeval", |opened| output::starts_with(opened, &start))
}

pub fn xml(check: &CheckReport) -> Result<String> {
    let mut suite = TestSuite::new(NAME);
    suite.add_properties(check.base.iter().map(|base| ("base".to_owned(), base.commit.to_string())));
    suite.add_test_cases(check.missions.iter().map(case));
    if let Some(reason) = check.why_empty() {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_message(reason);
        let mut case = TestCase::new("there is a mission to evaluate", status);
        case.set_classname(NAME);
        suite.add_test_case(case);
    }
    suite.set_time(check.missions.iter().map(|mission| mission.time).sum());
    Ok(Report::new(NAME).add_test_suite(suite).to_string()?)
}

fn case(checked: &CheckedMission) -> TestCase {
    let mut status = match checked.status() {
        CheckStatus::Pass => TestCaseStatus::success(),
        CheckStatus::Skipped => TestCaseStatus::skipped(),
        CheckStatus::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        CheckStatus::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    if let Some((finding, message)) = checked.findings.iter().find(|(it, _)| it.status() == checked.status()) {
        status.set_type(finding.name()).set_message(xml_safe(&text::one_line(message, 300)));
        status.set_description(xml_safe(&checked.details()));
    }
    let mut case = TestCase::new(xml_safe(&text::one_line(&checked.folder, 1000)), status);
    case.set_classname(NAME).set_time(checked.time);
    case.add_properties(checked.figures().map(|(name, figure)| (name.to_owned(), text::number(figure.value))));
    let mut out: String = checked.figures().map(|(name, figure)| format!("{name} {figure}\n")).collect();
    if checked.status() == CheckStatus::Pass {
        out += &checked.details();
    }
    case.set_system_out(xml_safe(&out));
    case
}

/// Replaces the two characters that [`text::escape_controls`] allows but XML forbids. Also breaks up
/// `[[ATTACHMENT|…]]`, which a CI service would take as the name of a file to attach.
fn xml_safe(escaped: &str) -> String {
    escaped.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}").replace("[[ATTACHMENT", "[ [ATTACHMENT")
}
