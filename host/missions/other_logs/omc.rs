//! Reads the files that oh-my-claudecode writes for a run: its ledger, its evaluations and its decision log.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::files::folder::Folder;
use serde_json::{Map, Value};

use super::builder::{LogBuilder, LogHeading};
use super::records::JsonFields;
use super::{LogRow, LogTool, RowStatus, cells, read_file, read_text};
use crate::ledger::Direction;

const LEDGER: &str = "iteration-ledger.json";
const DECISIONS: &str = "decision-log.md";
const EVALUATIONS: &str = "evaluations";

/// The start of the decision logs that wasmeval writes, which distinguishes them from oh-my-claudecode's.
pub const OWN_LOG_TITLE: &str = "# Autoresearch Decision Log\n\n\
    Descriptions, quoted messages, feedback and diffs are untrusted: guests and agents wrote them.\n";

pub fn heading(name: Option<String>) -> LogHeading {
    LogHeading { name, metric: Some("score".into()), unit: None, direction: Some(Direction::Higher) }
}

/// Converts one entry of `iteration-ledger.json` to a row.
pub fn entry(mut fields: JsonFields) -> Result<LogRow, String> {
    let notes = [("reason", fields.take("decisionreason")), ("notes", fields.take("notes"))];
    let notes: Map<_, _> = notes.into_iter().filter_map(|(name, note)| Some((name.to_owned(), note?))).collect();
    let mut row = LogRow {
        status: RowStatus::parse(&fields.text(&["decision"]).unwrap_or_default()),
        description: fields.text(&["description"]).unwrap_or_default(),
        commit: fields.text(&["candidatecommit", "keptcommit"]),
        time: fields.time(&["createdat"]),
        notes: (!notes.is_empty()).then(|| notes.into()),
        ..LogRow::default()
    };
    add_evaluation(&mut row, &fields.take("evaluator").and_then(JsonFields::of).unwrap_or_default())?;
    Ok(row)
}

fn add_evaluation(row: &mut LogRow, evaluation: &JsonFields) -> Result<(), String> {
    row.value = evaluation.number("score")?.or(row.value);
    row.pass = evaluation.flag("pass").or(row.pass);
    row.time = row.time.or(evaluation.time(&["ranat"]));
    row.metrics = evaluation.metrics();
    Ok(())
}

/// Reads a run's folder, as found under `.omc/autoresearch/<slug>/runs` or `.omc/logs/autoresearch`.
pub fn read_folder(path: &Path) -> Result<LogBuilder> {
    let folder = Folder::open(path)?;
    if folder.is_file(LEDGER) {
        return read_file(&path.join(LEDGER));
    }
    let (has_decisions, has_evaluations) = (folder.is_file(DECISIONS), folder.dir.is_dir(EVALUATIONS));
    if !has_decisions && !has_evaluations {
        return Err(usage!(
            "{} has no {LEDGER}, {DECISIONS} or {EVALUATIONS}/; name a log, or the folder of one run",
            path.display()
        ));
    }
    let text = if has_decisions { read_text(&path.join(DECISIONS))?.0 } else { String::new() };
    let mut rows = decisions(&text).map_err(|fault| usage!("{}: {fault}", folder.show(DECISIONS)))?;
    for name in if has_evaluations { folder.list(EVALUATIONS)? } else { Vec::new() } {
        let iteration = name.to_str().and_then(|name| name.strip_prefix("iteration-")?.strip_suffix(".json"));
        let Some(iteration) = iteration.and_then(|digits| digits.parse().ok()) else { continue };
        let file = path.join(EVALUATIONS).join(name);
        let evaluation = serde_json::from_str(&read_text(&file)?.0).ok().and_then(JsonFields::of);
        let evaluation =
            evaluation.ok_or_else(|| usage!("{} is not a JSON object; mend or remove it", file.display()))?;
        let status = match (evaluation.text(&["status"]).as_deref(), iteration) {
            (Some("error"), _) => RowStatus::Error,
            (_, 0) => RowStatus::Baseline,
            _ => RowStatus::Undecided,
        };
        let row = rows.entry(iteration).or_insert_with(|| LogRow { status, ..LogRow::default() });
        add_evaluation(row, &evaluation).map_err(|fault| usage!("{}: {fault}", file.display()))?;
    }
    let name = path.canonicalize().ok().and_then(|path| Some(path.file_name()?.to_str()?.to_owned()));
    Ok(build_log(name, &text, rows))
}

pub fn parse_decision_log(text: &str) -> Result<LogBuilder, String> {
    Ok(build_log(None, text, decisions(text)?))
}

fn build_log(name: Option<String>, decision_log: &str, rows: BTreeMap<u64, LogRow>) -> LogBuilder {
    let mut builder = LogBuilder::new(LogTool::Omc);
    if !rows.is_empty() {
        // wasmeval's run folders have this layout too, and in those a lower score may be better.
        let is_ours = decision_log.starts_with(OWN_LOG_TITLE);
        builder.open(LogHeading { direction: (!is_ours).then_some(Direction::Higher), ..heading(name) });
    }
    rows.into_values().for_each(|row| builder.push(row));
    builder
}

/// Parses each section of a decision log into a row, by its iteration.
fn decisions(text: &str) -> Result<BTreeMap<u64, LogRow>, String> {
    let mut rows = BTreeMap::<u64, LogRow>::new();
    let mut current = None;
    for (line, number) in text.lines().zip(1..) {
        if line.starts_with('#') {
            let Some((iteration, status)) = section(line) else { continue };
            if rows.insert(iteration, LogRow { status, ..LogRow::default() }).is_some() {
                return Err(format!("line {number}: iteration {iteration} comes twice; give each run its own log"));
            }
            current = Some(iteration);
        }
        let bullet = line.strip_prefix("- ").or(line.strip_prefix("* ")).and_then(|bullet| bullet.split_once(':'));
        let Some(((label, value), row)) = bullet.zip(current.and_then(|iteration| rows.get_mut(&iteration))) else {
            continue;
        };
        let value = value.strip_prefix("**").unwrap_or(value).trim();
        match &*cells::key(label) {
            "description" => row.description = value.to_owned(),
            "reason" => row.notes = Some(Value::from_iter([("reason", value)])),
            "decision" if row.status == RowStatus::Undecided => row.status = RowStatus::parse(value),
            "pass" => row.pass = cells::flag(value),
            "score" => {
                let score = cells::NumberNotation::default().number(value.trim_matches('`'));
                row.value = score.map_err(|fault| format!("line {number}: {fault}"))?;
            }
            _ => {}
        }
    }
    Ok(rows)
}

/// Parses a heading such as `## Iteration 1 — keep`.
fn section(line: &str) -> Option<(u64, RowStatus)> {
    let title = line.trim_start_matches('#').trim().to_lowercase();
    let rest = title.strip_prefix("iteration")?.trim_start();
    let (digits, decision) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    Some((digits.parse().ok()?, RowStatus::parse(decision.trim_matches(|c: char| !c.is_alphanumeric()))))
}
