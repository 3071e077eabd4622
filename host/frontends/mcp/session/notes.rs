//! Maintains OpenCode's notes in `autoresearch.md`. Only lines in the generated format are ever replaced, so text that
//! people or agents added survives.

use std::io;

use anyhow::{Context, Result};
use evaluation::files::folder;
use evaluation::files::stored::{self, FileRole, ReadableBy};
use evaluation::values::text::{self, number};
use evaluation::values::time::Time;

use super::scores::SessionScores;
use crate::mcp::config::SessionConfig;
use crate::mcp::log::PluginLogRow;
use crate::mcp::plugin_files::{NOTES, PluginFiles};

const HEADER: [&str; 2] = ["| Run | Status | Metric | Description |", "|-----|--------|--------|-------------|"];
const NO_BASELINE: &str = "*Will be populated after first successful run*";
const NO_BEST: &str = "*Will be populated after first kept experiment*";
const FIGURES: [&str; 4] = ["- **Metric:** ", "- **Status:** Established", "- **Run ID:** ", "- **Improvement:** "];

/// Writes the notes, unless the file exists already.
pub fn create(files: &PluginFiles, config: &SessionConfig, segment: u64) -> Result<()> {
    if files.folder.dir.symlink_metadata(files.path(NOTES)).is_ok() {
        return Ok(());
    }
    let or_none = |text: Option<String>| text.unwrap_or_else(|| "Not specified".into());
    let line = |text: &Option<String>| or_none(text.as_deref().map(cell));
    let code = |command: &Option<String>| or_none(command.as_deref().map(fenced));
    let scope = config.files_in_scope.as_ref().map(|paths| paths.iter().map(|path| format!("- {}", cell(path))));
    let (metric, direction, unit) = (cell(&config.metric_name), config.direction.name(), line(&config.metric_unit));
    let sections = [
        ("Objective", format!("Optimize {metric} ({direction} is better).")),
        ("Primary Metric", format!("- **Name:** {metric}\n- **Unit:** {unit}\n- **Direction:** {direction}")),
        ("Command", code(&config.command)),
        ("Checks Command", code(&config.checks_command)),
        ("Files in Scope", or_none(scope.map(|lines| lines.collect::<Vec<_>>().join("\n")))),
        ("Baseline", NO_BASELINE.into()),
        ("Best Run", NO_BEST.into()),
        ("Experiments", HEADER.join("\n")),
        ("Tried Ideas", "*None yet*".into()),
        ("Dead Ends", "*None yet*".into()),
        ("Next Ideas", "*None yet*".into()),
    ];
    let (name, now, branch) = (cell(&config.name), Time::now(), line(&config.branch));
    let head =
        format!("# Autoresearch: {name}\n\n**Started:** {now}  \n**Segment:** {segment}  \n**Branch:** {branch}\n");
    write(files, &sections.iter().fold(head, |notes, (title, body)| format!("{notes}\n## {title}\n\n{body}\n")))
}

/// Brings the sections Baseline, Best Run and Experiments up to date, if the notes have them.
pub fn update(
    files: &PluginFiles,
    config: &SessionConfig,
    scores: &SessionScores,
    rows: &[PluginLogRow],
) -> Result<()> {
    let Some(old) = files.read(NOTES)? else { return Ok(()) };
    let unit = cell(config.metric_unit.as_deref().unwrap_or_default());
    let amount = |value: f64| format!("{} {unit}", number(value)).trim_end().to_owned();
    let [metric, established, run_id, improvement] = FIGURES;
    let baseline = match scores.baseline {
        Some(baseline) => vec![format!("{metric}{}", amount(baseline)), established.into()],
        None => vec![NO_BASELINE.into()],
    };
    let best = match scores.best {
        Some(best) => vec![
            format!("{run_id}{}", scores.best_run.as_deref().unwrap_or("N/A")),
            format!("{metric}{}", amount(best)),
            format!("{improvement}{}", scores.gain_percent.map_or("N/A".into(), |gain| format!("{gain:.2}%"))),
        ],
        None => vec![NO_BEST.into()],
    };
    let rows = rows.iter().filter(|row| is_run_id(&row.id)).map(|row| {
        let metric = row.metric.map(amount).unwrap_or_default();
        format!("| {} | {} | {metric} | {} |", row.id, cell(&row.status), cell(&row.description))
    });
    let table = HEADER.map(String::from).into_iter().chain(rows).collect();
    let mut lines: Vec<String> = old.lines().map(String::from).collect();
    for (title, fresh) in [("Baseline", baseline), ("Best Run", best), ("Experiments", table)] {
        refresh(&mut lines, title, fresh);
    }
    let ending = if old.contains("\r\n") { "\r\n" } else { "\n" };
    if old.lines().eq(&lines) { Ok(()) } else { write(files, &(lines.join(ending) + ending)) }
}

/// Replaces the generated lines of the section `title` with `fresh`. If the section has none, `fresh` goes at its top.
/// Lines in code fences are ignored.
fn refresh(lines: &mut Vec<String>, title: &str, mut fresh: Vec<String>) {
    let mut fence: Option<&str> = None;
    let mut prose = lines.iter().enumerate().filter(|(_, line)| {
        let line = line.trim();
        let marks = &line[..line.len() - line.trim_start_matches(['`', '~']).len()];
        match fence {
            Some(open) if line == marks && marks.starts_with(open) => fence = None,
            None if marks.len() >= 3 && !line[marks.len()..].contains('`') => fence = Some(marks),
            _ => return fence.is_none(),
        }
        false
    });
    let is_heading = |line: &str| line.strip_prefix("## ").is_some_and(|rest| rest.trim().eq_ignore_ascii_case(title));
    let Some((heading, _)) = prose.find(|(_, line)| is_heading(line)) else { return };
    let section = prose.take_while(|(_, line)| !line.starts_with('#'));
    let stale: Vec<usize> = section.filter(|(_, line)| is_generated(line)).map(|(index, _)| index).collect();
    if stale.is_empty() {
        fresh.insert(0, String::new());
        fresh.extend(lines.get(heading + 1).filter(|next| !next.is_empty()).map(|_| String::new()));
    }
    let (mut index, at) = (0.., stale.first().map_or(heading + 1, |first| *first));
    lines.retain(|_| index.next().is_some_and(|index| stale.binary_search(&index).is_err()));
    lines.splice(at..at, fresh);
}

fn is_generated(line: &str) -> bool {
    let first_cell = line.strip_prefix('|').and_then(|row| row.split('|').next());
    [NO_BASELINE, NO_BEST, HEADER[0], HEADER[1]].contains(&line.trim_end())
        || FIGURES.iter().any(|start| line.starts_with(start))
        || first_cell.is_some_and(|cell| is_run_id(cell.trim()))
}

fn is_run_id(text: &str) -> bool {
    uuid::Uuid::try_parse(text).is_ok()
}

/// Escapes untrusted text as one line that can neither start markup nor end a table cell.
fn cell(text: &str) -> String {
    let escape = |character| "\\|<[`".contains(character).then_some('\\').into_iter().chain([character]);
    text::one_line(text, 300).chars().flat_map(escape).collect()
}

fn fenced(command: &str) -> String {
    let longest = command.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}bash\n{}\n{fence}", text::escape_controls(command))
}

/// Replaces the notes atomically, so that a crash cannot leave half of the user's text.
fn write(files: &PluginFiles, notes: &str) -> Result<()> {
    let (folder, name) = folder::split(files.path(NOTES));
    let new_file = |_| Ok(files.folder.real_path(&folder::join(".", folder))?.join(name));
    let path: io::Result<_> = files.folder.real_path(files.path(NOTES)).or_else(new_file);
    let written =
        path.and_then(|path| stored::replace(&path, notes.as_bytes(), FileRole::UsersOwn(ReadableBy::Anyone)));
    written.with_context(|| format!("cannot write {}", files.show(NOTES)))
}
