//! Carries out what a record intends. Every step may be repeated after a crash.

use anyhow::Result;
use git2::Repository;
use serde::{Deserialize, Serialize};

use super::refs::branch_ref;
use super::{FileEntry, ObjectId, Repo};

/// What a record does to git and to files. Each step changes a thing only if that is still as it
/// was, so doing an effect twice is safe, and so is editing a file meanwhile.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GitEffect {
    /// The checkout's git directory, relative to the common one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkout: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advance: Option<BranchMove>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<TreeChange>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<TreeChange>,
    /// Where the branch stood before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head: Option<ObjectId>,
}

/// Moves a branch on from the effect's `head`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BranchMove {
    pub branch: String,
    pub to: ObjectId,
}

/// Two trees. The paths at which they differ go from the one to the other.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TreeChange {
    pub from: ObjectId,
    pub to: ObjectId,
}

/// What came of an effect.
#[derive(Default)]
pub struct EffectResult {
    /// The commit that was made in place of the intended one, because the branch had moved.
    pub commit: Option<ObjectId>,
    /// Files that were edited meanwhile, and so were not restored.
    pub left_alone: Vec<String>,
}

impl Repo {
    /// Points a ref under `refs/wasmeval/` at an attempt.
    pub fn keep_alive(&self, name: &str, attempt: ObjectId) -> Result<()> {
        let current = self.resolve(name)?;
        if current == Some(attempt) {
            return Ok(());
        }
        // Only the holder of the mission's lock writes these refs, so a lock here is from a crash.
        let _ = std::fs::remove_file(self.git.commondir().join(format!("{name}.lock")));
        self.move_ref(name, current, attempt, "wasmeval: attempt")
    }

    /// `label` goes into the reflog, and `mission` names temporary files.
    pub fn carry_out(&self, effect: &GitEffect, mission: &str, label: &str) -> Result<EffectResult> {
        let other = self.other_checkout(effect);
        let checkout = other.as_ref().map_or(Some(self), Option::as_ref);

        let mut carried = EffectResult::default();
        let mut is_on_branch = true;
        if let Some(advance) = &effect.advance {
            let mover = checkout.unwrap_or(self);
            carried.commit = mover.advance(advance, effect.head, label)?;
            is_on_branch = mover.current_branch().as_ref() == Some(&advance.branch);
        }
        let Some(checkout) = checkout.filter(|_| is_on_branch) else {
            return Ok(carried);
        };
        if let Some(index) = effect.index {
            checkout.update_index(&self.snapshot(index.from)?, &self.snapshot(index.to)?, mission)?;
        }
        if let Some(files) = effect.files {
            carried.left_alone = checkout.restore(&self.snapshot(files.from)?, &self.snapshot(files.to)?, mission)?;
        }
        Ok(carried)
    }

    /// Gives the checkout of a loan its own files back.
    pub fn end_loan(&self, effect: &GitEffect, mission: &str) -> Result<()> {
        let other = self.other_checkout(effect);
        let Some((checkout, files)) = other.as_ref().map_or(Some(self), Option::as_ref).zip(effect.files) else {
            return Ok(());
        };
        checkout.give_back(&self.snapshot(files.from)?, &self.snapshot(files.to)?, mission)
    }

    /// A crash in one worktree may be recovered from in another. None if the effect is about this one, and
    /// `Some(None)` if its own is gone.
    fn other_checkout(&self, effect: &GitEffect) -> Option<Option<Self>> {
        let name = effect.checkout.as_ref().filter(|name| **name != self.checkout_name())?;
        Some(Repository::open(self.git.commondir().join(name)).ok().and_then(|git| Self::new(git).ok()))
    }

    /// Moves a run's branch over all of these effects at once. False if it is not where they begin.
    pub fn fast_forward(&self, effects: &[&GitEffect], label: &str) -> Result<bool> {
        let last = effects.iter().rev().find_map(|effect| effect.advance.as_ref());
        let Some((first, last)) = effects.first().zip(last) else { return Ok(true) };
        let name = branch_ref(&last.branch);
        self.break_own_ref_lock(&name, last.to)?;
        match self.resolve(&name)? {
            current if current == first.head => self.move_ref(&name, current, last.to, label).map(|()| true),
            current => Ok(current == Some(last.to)),
        }
    }

    fn advance(&self, advance: &BranchMove, from: Option<ObjectId>, label: &str) -> Result<Option<ObjectId>> {
        let name = branch_ref(&advance.branch);
        self.break_own_ref_lock(&name, advance.to)?;
        let current = self.resolve(&name)?;
        if current == from {
            return self.move_ref(&name, current, advance.to, label).map(|()| None);
        }
        let Some(current) = current else { return Ok(None) };
        if current == advance.to || self.git.graph_descendant_of(current.0, advance.to.0)? {
            return Ok(None);
        }
        let replayed = self.replay_onto(advance.to, current)?;
        if let Some(commit) = replayed {
            self.move_ref(&name, Some(current), commit, label)?;
        }
        Ok(replayed)
    }

    /// Makes the change of `commit` on top of `onto`, unless that has other ideas about those files.
    fn replay_onto(&self, commit: ObjectId, onto: ObjectId) -> Result<Option<ObjectId>> {
        let (commit, onto_commit) = (self.git.find_commit(commit.0)?, self.git.find_commit(onto.0)?);
        if commit.message_bytes() == onto_commit.message_bytes() {
            return Ok(None);
        }
        let before = commit.parents().next().map(|parent| parent.tree()).transpose()?;
        let changes = self.git.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?;
        let onto_tree = onto_commit.tree()?;
        let mut edits = Vec::new();
        for delta in changes.deltas() {
            let [old, new] =
                [delta.old_file(), delta.new_file()].map(|file| FileEntry::new(file.id(), file.mode().into()));
            let path = String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default()).into_owned();
            let there = onto_tree
                .get_path(path.as_ref())
                .ok()
                .and_then(|item| FileEntry::new(item.id(), item.filemode() as u32));
            if there == old {
                edits.push((path, new));
            } else if there != new {
                return Ok(None);
            }
        }
        let edits: Vec<_> = edits.iter().map(|(path, entry)| (path.as_str(), *entry)).collect();
        self.commit_edits(&[onto], &edits, &String::from_utf8_lossy(commit.message_bytes())).map(Some)
    }
}
