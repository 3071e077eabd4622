//! Words a brief for a model or an agent, within a budget.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use evaluation::files::tree::{Blob, Tree};
use evaluation::values::text;
use similar::TextDiff;

use super::source::SourceText;
use super::{ExperimentSummary, MutatorInput, PastAttempt, PromptTemplate, regions};

/// How many other attempts a prompt shows.
const OTHERS: usize = 3;

const LISTED_ATTEMPTS: usize = 8;
const MAX_FEEDBACK: usize = 4000;
const MAX_DIFF_TIME: Duration = Duration::from_secs(1);

/// What all prompts of a run share.
pub struct PromptWriter {
    pub template: PromptTemplate,
    /// Where the code runs and what it can import.
    pub environment: String,
    /// The path of the candidate's entry.
    pub entry: Option<String>,
}

pub struct Prompt {
    pub text: String,
    /// The files that it holds in full, the main one first.
    pub shown: Vec<String>,
}

/// The sections of a prompt, and the bytes that are left for more.
struct PromptSections {
    texts: BTreeMap<&'static str, String>,
    room: usize,
}

impl PromptSections {
    /// Adds the item if it fits whole.
    fn add(&mut self, place: &'static str, heading: &str, item: &str) -> bool {
        let text = self.texts.entry(place).or_default();
        let heading = if text.is_empty() { format!("# {heading}\n\n") } else { String::new() };
        let addition = [&heading, item.trim_end(), "\n\n"].concat();
        let fits = !item.trim().is_empty() && addition.len() <= self.room;
        if fits {
            self.room -= addition.len();
            text.push_str(&addition);
        }
        fits
    }
}

impl PromptWriter {
    pub fn others_wanted(&self) -> usize {
        if self.template.has("others") { OTHERS } else { 0 }
    }

    /// At most `budget` bytes. What matters most is placed first, and no file is ever cut.
    pub fn write(&self, brief: &MutatorInput, format: &str, budget: usize) -> Prompt {
        let mut sections = PromptSections { texts: BTreeMap::new(), room: budget.saturating_sub(self.template.size()) };
        let mut add = |place, heading: &str, item: &str| self.template.has(place) && sections.add(place, heading, item);
        let PastAttempt { told, files } = &brief.parent;
        let goal = text::clip(brief.goal.trim().to_owned(), budget / 4);
        add("format", "Your task", format);
        add("mission", "Mission", format!("{goal}\n\nA {} score is better.", brief.direction.name()).trim());
        add("environment", "Environment", &self.environment);
        add("result", "Result of the current files", &text::clip(outcome(told), budget / 16));

        let (mut shown, mut left_out) = (Vec::new(), Vec::new());
        let (mut taken, mut has_markers) = (0, false);
        for (path, blob) in self.ranked(files, budget) {
            // After the main file, a quarter of the budget is held back for what was learnt.
            let size = blob.bytes().len();
            let source = (size <= budget && (shown.is_empty() || taken + size <= budget * 3 / 4)).then_some(&blob);
            let source = source.and_then(SourceText::read);
            if source.is_some_and(|it| add("files", "Current files", &format!("{path}\n{}", fenced(&it.text(), "")))) {
                (taken, has_markers) = (taken + size, has_markers || is_marked(&blob));
                shown.push(path);
            } else {
                left_out.push(path);
            }
        }
        if has_markers {
            add("files", "", "In a file with EVOLVE-BLOCK markers, change only the lines between them.");
        }
        if !left_out.is_empty() {
            add("files", "Current files", &format!("Not shown: {}", text::one_line(&left_out.join(", "), 1000)));
        }
        if !told.feedback.trim().is_empty() {
            let feedback = text::clip(told.feedback.clone(), MAX_FEEDBACK.min(budget / 8));
            add("result", "Result of the current files", &format!("Feedback:\n{}", fenced(&feedback, "")));
        }
        let dead_ends = latest(&brief.dead_ends);
        for told in dead_ends.clone() {
            add("dead_ends", "Changes to the current files that did not help, the latest first", &attempt(told));
        }
        for other in &brief.others {
            let item = format!("{}\n{}", attempt(&other.told), fenced(&diff(files, &other.files, budget / 6), "diff"));
            add("others", "Other strong attempts, as differences from the current files", &item);
        }
        let is_new = |it: &&Arc<ExperimentSummary>| {
            it.number != told.number && dead_ends.clone().all(|end| end.number != it.number)
        };
        for told in latest(&brief.recent).filter(is_new) {
            add("recent", "Recent attempts, the latest first", &attempt(told));
        }
        Prompt { text: self.template.fill(|place| sections.texts.get(place).map_or("", String::as_str)), shown }
    }

    /// Files with markers, then the entry, then the shallowest and smallest.
    fn ranked(&self, files: &Tree, budget: usize) -> Vec<(String, Blob)> {
        let mut files = files.files();
        files.sort_by_cached_key(|(path, blob)| {
            let (size, is_entry) = (blob.bytes().len(), self.entry.as_ref() == Some(path));
            (!(size <= budget && is_marked(blob)), !is_entry, path.matches('/').count(), size)
        });
        files
    }
}

fn is_marked(blob: &Blob) -> bool {
    str::from_utf8(blob.bytes()).is_ok_and(|text| matches!(regions::editable(text), Ok(Some(_))))
}

fn latest(attempts: &[Arc<ExperimentSummary>]) -> impl Iterator<Item = &Arc<ExperimentSummary>> + Clone {
    attempts.iter().rev().take(LISTED_ATTEMPTS)
}

fn outcome(told: &ExperimentSummary) -> String {
    let score = told.score.map_or("No score.".into(), |score| format!("Score: {}.", text::number(score)));
    let verdict = if told.pass { String::new() } else { format!(" It does not pass ({}).", told.outcome) };
    let metrics = told.metrics.iter().map(|(name, value)| format!("\n{name} = {}", text::number(*value)));
    score + &verdict + &metrics.collect::<String>()
}

fn attempt(told: &ExperimentSummary) -> String {
    let score = told.score.map(|score| format!("score {}; ", text::number(score))).unwrap_or_default();
    let line = format!("- {} ({score}{})", text::one_line(&told.description, 160), text::one_line(&told.reason, 200));
    if told.pass || told.feedback.is_empty() {
        return line;
    }
    // A traceback ends with its cause.
    format!("{line}\n  Feedback: {}", text::one_line(&text::tail(told.feedback.as_bytes(), 300), 300))
}

/// The fence is longer than any in `text`, which therefore cannot close it.
fn fenced(text: &str, language: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat((longest + 1).max(3));
    format!("{fence}{language}\n{}\n{fence}", text.strip_suffix('\n').unwrap_or(text))
}

fn diff(from: &Tree, to: &Tree, limit: usize) -> String {
    let mut all = String::new();
    for (path, new) in to.files() {
        let old = from.file(&path);
        if all.len() > limit || old.is_some_and(|old| old.bytes() == new.bytes()) {
            continue;
        }
        let text = |blob: Option<&Blob>| blob.and_then(SourceText::read).unwrap_or_default().text();
        let (old, new) = (text(old), text(Some(&new)));
        let diff = TextDiff::configure().timeout(MAX_DIFF_TIME).diff_lines(&old, &new);
        all += &diff.unified_diff().context_radius(2).header(&path, &path).to_string();
    }
    text::clip(all, limit)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::{Decision, Direction};

    fn past(number: u64, description: &str, code: &str) -> PastAttempt {
        let told = ExperimentSummary {
            number,
            description: description.into(),
            decision: Decision::Keep,
            reason: "why".into(),
            outcome: "ok",
            pass: true,
            metrics: BTreeMap::from([("size".into(), 7.0)]),
            feedback: "too slow ".repeat(999),
            score: Some(1.5),
        };
        let files = [("a.py", code), ("big.txt", &"x".repeat(50_000)), ("binary", "\0")];
        PastAttempt {
            told: told.into(),
            files: files.into_iter().map(|(path, text)| (path.into(), Blob::new(text))).collect(),
        }
    }

    #[test]
    fn a_prompt_holds_all_that_fits_and_the_parent_above_all() {
        let brief = MutatorInput {
            seed: 0,
            goal: "Be quick.".into(),
            direction: Direction::Lower,
            iteration: 1,
            parent: past(0, "parent", "x = '```'\n"),
            others: vec![past(1, "other", "x = 2\n")],
            recent: vec![past(2, "lately", "").told],
            dead_ends: vec![past(3, "hopeless", "").told],
            cancel: Default::default(),
        };
        let prompter = PromptWriter { template: PromptTemplate::default(), environment: "numpy".into(), entry: None };
        let full = prompter.write(&brief, "Edit.", 20_000).text;
        for part in ["Be quick", "lower", "numpy", "````\nx =", "size = 7", "too slow", "+x = 2", "lately", "hopeless"]
        {
            assert!(full.contains(part), "no {part} in {full}");
        }
        assert!(full.contains("Not shown: binary, big.txt"));
        for budget in (300..3000).step_by(100) {
            let Prompt { text, shown } = prompter.write(&brief, "Edit.", budget);
            assert!(text.len() <= budget && shown == ["a.py"], "{budget}: {text}");
        }
    }
}
