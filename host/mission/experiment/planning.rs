//! Makes an experiment's commits, and plans what is to happen to its branch and files. Nothing moves yet.

use anyhow::{Context, Result};

use super::{Lab, MAX_DESCRIPTION};
use crate::history::{Advance, Decision, Effect, Experiment, Head, Id, Line, Mark, Snapshot, Transition};
use crate::mission::message;
use crate::text;

/// Where an attempt came from, which decides what becomes of it.
pub struct Site {
    pub head: Head,
    /// The files in scope at `head`.
    pub committed: Snapshot,
    pub origin: Origin,
}

pub enum Origin {
    /// The user's checkout.
    Checkout { staged: Snapshot, commits: Commits },
    /// A run, which touches no checkout. Its baseline has a `fork` if it takes in the user's files.
    Run { id: String, iteration: u64, fork: Option<Fork> },
}

/// What a discard does about somebody's commits that are part of the attempt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Commits {
    /// There are none.
    None,
    Stay,
    Revert,
}

/// The user's HEAD, and its files in scope.
pub struct Fork {
    pub commit: Option<Id>,
    pub committed: Snapshot,
}

impl Lab<'_> {
    /// The commit under `refs/wasmeval/`. Its first parent is the attempt that it changed, so
    /// `git show` gives its diff. Further parents only keep things alive.
    pub(super) fn commit_attempt(&self, experiment: &Experiment, parent: Option<Mark>) -> Result<Id> {
        let repo = self.mission.repo()?;
        let before = match self.journal.last_of_group() {
            Some(last) => Some(last.attempt),
            None => repo.resolve(&experiment.attempt_ref)?,
        };
        let mut parents: Vec<Id> = parent.map(|parent| parent.attempt).into_iter().chain(before).collect();
        parents.dedup();
        parents.extend(experiment.staged);
        repo.commit_tree(experiment.tree, &parents, &self.message(experiment, &experiment.description))
    }

    /// Keep and discard both replace what is staged in scope, which must not be lost either.
    pub(super) fn commit_staged(&self, snapshot: &Snapshot, site: &Site) -> Result<Option<Id>> {
        let (repo, Origin::Checkout { staged, .. }) = (self.mission.repo()?, &site.origin) else { return Ok(None) };
        if site.committed.edits_to(staged).iter().all(|(path, entry)| entry.is_none() || *entry == snapshot.get(path)) {
            return Ok(None);
        }
        repo.commit_tree(repo.store(staged)?, &[], "What was staged, which was not what was scored\n").map(Some)
    }

    pub(super) fn plan(
        &self,
        experiment: &Experiment,
        snapshot: &Snapshot,
        line: &Line,
        site: &Site,
    ) -> Result<Effect> {
        let repo = self.mission.repo()?;
        let Site { head, committed, origin } = site;
        let mut effect = Effect { head: head.commit, ..Effect::default() };
        let commit = |files: &Snapshot, subject: &str| -> Result<Option<Advance>> {
            let to =
                repo.commit_change(head.commit.as_slice(), committed, files, &self.message(experiment, subject))?;
            Ok(Some(Advance { branch: head.branch.clone(), to }))
        };
        let transition = |from: &Snapshot, to: &Snapshot| -> Result<Option<Transition>> {
            Ok(if from == to { None } else { Some(Transition { from: repo.store(from)?, to: repo.store(to)? }) })
        };
        match (experiment.decision, origin) {
            (Decision::Baseline, Origin::Run { fork: Some(fork), .. }) => {
                let to = self.commit_start(experiment, snapshot, fork, site)?;
                effect.advance = Some(Advance { branch: head.branch.clone(), to });
            }
            (Decision::Keep, _) => {
                effect.advance = commit(snapshot, &experiment.description)?;
                match origin {
                    Origin::Checkout { staged, .. } => effect.index = transition(staged, snapshot)?,
                    Origin::Run { .. } => repo.require_not_checked_out(&head.branch)?,
                }
            }
            (Decision::Discard, Origin::Checkout { staged, commits }) if *commits != Commits::Stay => {
                let kept = repo.snapshot(line.base.context("the segment has no baseline")?.tree)?;
                let reverts = *commits == Commits::Revert && *committed != kept;
                if reverts {
                    effect.advance = commit(&kept, &format!("Revert: {}", experiment.description))?;
                }
                // What was staged of the kept files stays staged.
                let mut unstaged = staged.clone();
                for (path, entry) in staged.edits_to(&kept) {
                    unstaged.set(path, if reverts { entry } else { committed.get(path) });
                }
                effect.index = transition(staged, &unstaged)?
                    .filter(|_| reverts || experiment.given_up || experiment.result.is_some());
                effect.files = transition(snapshot, &kept)?;
            }
            _ => {}
        }
        if matches!(origin, Origin::Checkout { .. }) {
            effect.checkout = Some(repo.checkout_name());
        }
        Ok(effect)
    }

    /// The commit at which a run's branch has the user's files. It merges the branch's old tip, so that
    /// earlier keeps stay in its history and `git merge` still works.
    fn commit_start(&self, baseline: &Experiment, files: &Snapshot, fork: &Fork, site: &Site) -> Result<Id> {
        let repo = self.mission.repo()?;
        let is_merged = |tip: &Id| fork.commit.and_then(|head| repo.common_ancestor(head, *tip)) == Some(*tip);
        let tip = site.head.commit.filter(|tip| !is_merged(tip));
        if let (Some(head), None, true) = (fork.commit, tip, fork.committed == *files) {
            return Ok(head);
        }
        let parents: Vec<_> = fork.commit.into_iter().chain(tip).collect();
        let from = if fork.commit.is_some() { &fork.committed } else { &site.committed };
        repo.commit_change(&parents, from, files, &self.message(baseline, "Start from the files in the checkout"))
    }

    fn message(&self, experiment: &Experiment, description: &str) -> String {
        let mut trailers = vec![
            ("Mission", self.mission.name.clone()),
            ("Experiment", experiment.number.to_string()),
            ("Decision", experiment.decision.name().to_owned()),
        ];
        trailers.extend(experiment.score().map(|score| ("Score", text::number(score))));
        let message = message::compose(description, &experiment.summary(), &trailers);
        let Some(note) = &self.note else { return message };
        message.replacen("\n\n", &format!("\n\n{}\n\n", text::one_line(note, MAX_DESCRIPTION)), 1)
    }
}
