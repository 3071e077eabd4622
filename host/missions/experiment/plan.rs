//! Makes an experiment's commits, and plans the changes to its branch and files. No ref or file is changed here.

use anyhow::{Context, Result};
use evaluation::values::text;

use super::record::MAX_DESCRIPTION;
use super::{Recorder, message};
use crate::git::{BranchMove, BranchTip, GitEffect, ObjectId, Snapshot, TreeChange};
use crate::ledger::{BranchState, Decision, Experiment, ExperimentEntry};

/// The branch on which an attempt is recorded, and the state that a keep or a discard starts from.
pub struct Destination {
    pub head: BranchTip,
    /// The files in scope at `head`.
    pub committed: Snapshot,
    pub origin: AttemptOrigin,
}

/// Where an attempt came from, which determines what a keep or a discard has to change.
pub enum AttemptOrigin {
    /// The attempt is an edit in the user's checkout.
    Checkout { staged: Snapshot, commits: UserCommits },
    /// The attempt belongs to a run, which touches no checkout. `user_head` is set for a baseline that brings the
    /// user's files to the run's branch.
    Run { id: String, iteration: u64, user_head: Option<UserHead> },
}

/// What a discard does about commits of the user's that are part of the attempt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UserCommits {
    /// The attempt includes no commits.
    None,
    /// The commits stay on the branch.
    Stay,
    /// A new commit reverts them.
    Revert,
}

/// The user's HEAD, and its files in scope.
pub struct UserHead {
    pub commit: Option<ObjectId>,
    pub committed: Snapshot,
}

impl Recorder<'_> {
    /// Makes the commit that stores an attempt under `refs/wasmeval/`. Its first parent is the attempt that it changed,
    /// so `git show` gives its diff. Further parents only protect other commits from garbage collection.
    pub(super) fn commit_attempt(&self, experiment: &Experiment, parent: Option<ExperimentEntry>) -> Result<ObjectId> {
        let repo = self.journal.mission.repo()?;
        let before = match self.journal.last_of_group() {
            Some(last) => Some(last.attempt),
            None => repo.resolve(&experiment.attempt_ref)?,
        };
        let mut parents: Vec<ObjectId> = parent.map(|parent| parent.attempt).into_iter().chain(before).collect();
        parents.dedup();
        parents.extend(experiment.staged);
        repo.commit_tree(experiment.tree, &parents, &self.message(experiment, &experiment.description))
    }

    /// Saves the staged files in a commit, if they hold changes that `snapshot` lacks. Both a keep and a discard
    /// replace what is staged in scope, so those changes would otherwise be lost.
    pub(super) fn commit_staged(&self, snapshot: &Snapshot, destination: &Destination) -> Result<Option<ObjectId>> {
        let (repo, AttemptOrigin::Checkout { staged, .. }) = (self.journal.mission.repo()?, &destination.origin) else {
            return Ok(None);
        };
        let staged_edits = destination.committed.edits_to(staged);
        if staged_edits.iter().all(|(path, entry)| entry.is_none() || *entry == snapshot.get(path)) {
            return Ok(None);
        }
        repo.commit_tree(repo.store(staged)?, &[], "What was staged, which was not what was scored\n").map(Some)
    }

    /// Works out how the experiment's decision changes the branch, the index and the files.
    pub(super) fn plan(
        &self,
        experiment: &Experiment,
        snapshot: &Snapshot,
        branch_state: &BranchState,
        destination: &Destination,
    ) -> Result<GitEffect> {
        let repo = self.journal.mission.repo()?;
        let Destination { head, committed, origin } = destination;
        let mut effect = GitEffect { head: head.commit, ..GitEffect::default() };
        let commit = |files: &Snapshot, subject: &str| -> Result<Option<BranchMove>> {
            let to =
                repo.commit_change(head.commit.as_slice(), committed, files, &self.message(experiment, subject))?;
            Ok(Some(BranchMove { branch: head.branch.clone(), to }))
        };
        let tree_change = |from: &Snapshot, to: &Snapshot| -> Result<Option<TreeChange>> {
            Ok(if from == to { None } else { Some(TreeChange { from: repo.store(from)?, to: repo.store(to)? }) })
        };
        match (experiment.decision, origin) {
            (Decision::Baseline, AttemptOrigin::Run { user_head: Some(user_head), .. }) => {
                let to = self.commit_start(experiment, snapshot, user_head, destination)?;
                effect.advance = Some(BranchMove { branch: head.branch.clone(), to });
            }
            (Decision::Keep, _) => {
                effect.advance = commit(snapshot, &experiment.description)?;
                match origin {
                    AttemptOrigin::Checkout { staged, .. } => effect.index = tree_change(staged, snapshot)?,
                    AttemptOrigin::Run { .. } => repo.require_not_checked_out(&head.branch)?,
                }
            }
            (Decision::Discard, AttemptOrigin::Checkout { staged, commits }) if *commits != UserCommits::Stay => {
                let kept = repo.snapshot(branch_state.base.context("the segment has no baseline")?.tree)?;
                let reverts = *commits == UserCommits::Revert && *committed != kept;
                if reverts {
                    effect.advance = commit(&kept, &format!("Revert: {}", experiment.description))?;
                }
                // A staged file that matches the kept version stays staged.
                let mut unstaged = staged.clone();
                for (path, entry) in staged.edits_to(&kept) {
                    unstaged.set(path, if reverts { entry } else { committed.get(path) });
                }
                effect.index = tree_change(staged, &unstaged)?
                    .filter(|_| reverts || experiment.discard_requested || experiment.result.is_some());
                effect.files = tree_change(snapshot, &kept)?;
            }
            _ => {}
        }
        if matches!(origin, AttemptOrigin::Checkout { .. }) {
            effect.checkout = Some(repo.checkout_name());
        }
        Ok(effect)
    }

    /// Returns the commit that brings the user's files to a run's branch. That commit merges the branch's old tip, so
    /// that earlier keeps stay in the history and `git merge` still works.
    fn commit_start(
        &self,
        baseline: &Experiment,
        files: &Snapshot,
        user_head: &UserHead,
        destination: &Destination,
    ) -> Result<ObjectId> {
        let repo = self.journal.mission.repo()?;
        let is_merged = |tip: &ObjectId| user_head.commit.is_some_and(|head| repo.is_ancestor(*tip, head));
        let tip = destination.head.commit.filter(|tip| !is_merged(tip));
        if let (Some(head), None, true) = (user_head.commit, tip, user_head.committed == *files) {
            return Ok(head);
        }
        let parents: Vec<_> = user_head.commit.into_iter().chain(tip).collect();
        let from = if user_head.commit.is_some() { &user_head.committed } else { &destination.committed };
        repo.commit_change(&parents, from, files, &self.message(baseline, "Start from the files in the checkout"))
    }

    fn message(&self, experiment: &Experiment, description: &str) -> String {
        let mut trailers = vec![
            ("Mission", self.journal.mission.name.clone()),
            ("Experiment", experiment.number.to_string()),
            ("Decision", experiment.decision.name().to_owned()),
        ];
        trailers.extend(experiment.score().map(|score| ("Score", text::number(score))));
        let message = message::compose(description, &experiment.summary(), &trailers);
        let Some(note) = &self.note else { return message };
        message.replacen("\n\n", &format!("\n\n{}\n\n", text::one_line(note, MAX_DESCRIPTION)), 1)
    }
}
