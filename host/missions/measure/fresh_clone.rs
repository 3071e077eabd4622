//! Makes sure that a keep works in a fresh clone.
//!
//! A command in the user's checkout can read files that a keep would not commit. Where there are such
//! files, an edit that is about to be kept is tried once more in a worktree that lacks them.

use std::collections::HashSet;
use std::sync::LazyLock;

use anyhow::Result;
use evaluation::control::cancel::Cancel;
use evaluation::control::error::{ErrorKind, usage};
use evaluation::files::folder;
use evaluation::values::text;
use regex::Regex;

use super::Measurer;
use super::commands::ApprovedCommands;
use super::sampling::Measurement;
use super::workspace::Workspace;
use crate::git::Snapshot;
use crate::ledger::{Decision, ExperimentEntry};
use crate::mission::journal::Journal;
use crate::policy::{KeepPolicy, ScoreToBeat, noise};
use crate::scope::file_kind::{is_code, is_hidden_or_installed, is_prose, stem};

/// An edit that was measured in the user's checkout.
#[derive(Clone, Copy)]
pub struct MeasuredEdit<'a> {
    pub branch: &'a str,
    pub parent: ExperimentEntry,
    pub files: &'a Snapshot,
    pub measured: &'a Measurement,
}

impl Measurer<'_> {
    /// Fails if the edit depends on files that are neither committed nor part of the edit.
    pub fn require_fresh_clone_works(
        &mut self,
        journal: &mut Journal<'_>,
        edit: MeasuredEdit<'_>,
        shell: ApprovedCommands,
        cancel: &Cancel,
    ) -> Result<()> {
        let repo = self.mission.repo()?;
        let patch = repo.diff(edit.parent.tree, repo.store(edit.files)?)?.patch;
        let added: Vec<_> =
            patch.lines().filter(|it| !it.starts_with("+++")).filter_map(|it| it.strip_prefix('+')).collect();
        let added_words = words(added.iter().copied());
        let is_mentioned = |path: &String| {
            let name = folder::split(path.trim_end_matches('/')).1.trim_start_matches('.');
            words([stem(name)].into_iter()).is_subset(&added_words)
        };
        let scope = self.mission.scope();
        let may_be_needed = |path: &String| {
            let belongs_to_mission = self.inputs.protected.contains(path) || scope.is_protected(path);
            let is_unlikely = (is_hidden_or_installed(path) || is_prose(path)) && !is_mentioned(path);
            !(belongs_to_mission || is_unlikely || edit.files.get(path).is_some())
        };
        let mut untracked = repo.untracked([""])?;
        untracked.retain(|path| may_be_needed(path) && (is_code(path) || scope.contains(path) || is_mentioned(path)));
        let ignored = repo.ignored_files()?.into_iter().filter(is_mentioned);
        let modified = repo.modified()?.into_iter().filter(|path| !scope.contains(path));
        let mut uncommitted: Vec<_> =
            untracked.iter().cloned().chain(ignored.chain(modified).filter(may_be_needed)).collect();
        if uncommitted.is_empty() {
            return Ok(());
        }

        // An import path can lead back into the checkout, so an edit that imports an untracked file might pass in the
        // worktree too. Such imports are therefore looked for in the edit's text.
        let (imported, tracked) = (words(added.iter().copied().filter(|line| is_import(line))), repo.tracked()?);
        let own_stems: HashSet<_> = tracked.iter().chain(edit.files.0.keys()).map(|path| stem(path)).collect();
        let is_imported =
            |path: &&String| is_code(path) && imported.contains(stem(path)) && !own_stems.contains(stem(path));
        let mut needed: Vec<_> = untracked.iter().filter(is_imported).cloned().collect();
        if needed.is_empty() {
            let is_named = |path: &String| added.iter().any(|line| line.contains(folder::split(path).1));
            match self.works_in_worktree(journal, edit, shell, cancel)? {
                Some(true) => {}
                Some(false) => {
                    uncommitted.sort_by_key(|path| !is_mentioned(path));
                    needed = uncommitted;
                }
                None => needed = untracked.into_iter().filter(is_named).collect(),
            }
        }
        if needed.is_empty() {
            return Ok(());
        }
        Err(usage!(
            "the edit would not work in a fresh clone, which lacks what is not committed of {}. Nothing was recorded \
             or changed. Commit what it needs, or `git add` it and have `scope` cover it",
            text::list_first_few(&needed)
        ))
    }

    /// Returns whether the edit works in a clean worktree. Returns `None` if the worktree cannot tell, because it
    /// cannot be set up or because the edit's parent fails there too.
    fn works_in_worktree(
        &mut self,
        journal: &mut Journal<'_>,
        edit: MeasuredEdit<'_>,
        shell: ApprovedCommands,
        cancel: &Cancel,
    ) -> Result<Option<bool>> {
        self.report_progress("once more, without the files that are not committed");
        let worktree = match Workspace::in_worktree(self.mission, shell, &self.inputs.protected, cancel) {
            Err(error) if ErrorKind::of(&error) == ErrorKind::Usage => return Ok(None),
            worktree => worktree?,
        };
        worktree.link_dependencies()?;
        let checkout = self.workspace.replace(worktree);
        let works = self.repeats_its_result(journal, edit);
        self.workspace = checkout;
        works
    }

    /// Returns whether the edit still passes in the current workspace, and still gains enough. Returns `None` if the
    /// edit's parent fails there too.
    fn repeats_its_result(
        &mut self,
        journal: &mut Journal<'_>,
        MeasuredEdit { branch, parent, files, measured }: MeasuredEdit<'_>,
    ) -> Result<Option<bool>> {
        let (rules, once) = (self.mission.settings.keep_rules(), self.evaluate_once(journal, files, branch)?);
        let gain = |measured: &Measurement, score: Option<f64>| {
            let paired_best =
                measured.samples.as_ref().filter(|it| !it.best.is_empty()).map(|it| noise::score(&it.best));
            let scores =
                score.zip(paired_best.or(parent.score)).filter(|_| rules.policy == KeepPolicy::ScoreImprovement);
            scores.map_or(0.0, |(score, best)| rules.direction.gain(score, best))
        };
        let needed = gain(measured, measured.report.score) / 2.0;
        if once.pass && (needed <= 0.0 || gain(measured, once.score) >= needed) {
            return Ok(Some(true));
        } else if !self.evaluate_once(journal, &self.mission.repo()?.snapshot(parent.tree)?, branch)?.pass {
            return Ok(None);
        } else if !once.pass {
            return Ok(Some(false));
        }
        // A single score from another folder says little, so the edit and the best are compared there in full.
        let in_worktree = self.measure(journal, files, Some(branch))?;
        let best = journal.branch(branch).map_or(ScoreToBeat::NothingPassed, ScoreToBeat::of);
        let is_kept = rules.decide(best, &in_worktree.report, in_worktree.samples.as_ref()).0 == Decision::Keep;
        Ok(Some(is_kept || (in_worktree.report.pass && gain(&in_worktree, in_worktree.report.score) >= needed)))
    }
}

fn is_import(line: &str) -> bool {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\s*(import|from|#\s*include|(pub )?mod|require\w*|source|\.)\s|\b(require|import)\(")
            .expect("it is valid")
    });
    IMPORT.is_match(line)
}

fn words<'a>(lines: impl Iterator<Item = &'a str>) -> HashSet<&'a str> {
    lines.flat_map(|line| line.split(|it: char| !it.is_alphanumeric() && !matches!(it, '_' | '-'))).collect()
}
