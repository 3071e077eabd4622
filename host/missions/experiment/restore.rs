//! `restore`: brings a stored attempt back into the checkout, as an edit that is not committed.

use anyhow::Result;
use evaluation::control::error::usage;

use crate::git::ObjectId;
use crate::ledger::{Decision, Experiment, History, Record};
use crate::mission::Mission;
use crate::mission::journal::Journal;

pub struct RestoreResult {
    /// The files that were written or removed.
    pub files: Vec<String>,
    /// Files in scope that the experiment did not change, and that are not as it was scored with them.
    pub differing: Vec<String>,
}

/// Only the files that the experiment changed are touched, so later keeps and commits in others stay.
pub fn run(mission: &Mission, number: u64) -> Result<RestoreResult> {
    let (repo, journal) = (mission.repo()?, Journal::open(mission, "a restore")?);
    let experiment = journal.history().experiment(number)?;
    repo.require_no_git_operation()?;
    let (attempt, checkout) = (repo.snapshot(experiment.tree)?, mission.checkout(repo.head_commit()?)?);
    let origin = origin(journal.history(), &experiment)?.map(|tree| repo.snapshot(tree)).transpose()?;
    let origin = origin.unwrap_or_else(|| checkout.selection.committed.clone());
    let baseline = repo.head().ok().and_then(|head| journal.state().lines.get(&head.branch)?.base);
    let baseline = baseline.map(|base| repo.snapshot(base.tree)).transpose()?;

    let mut restored = checkout.files.clone();
    for (path, entry) in
        origin.edits_to(&attempt).into_iter().filter(|(path, entry)| checkout.files.get(path) != *entry)
    {
        let present = checkout.files.get(path);
        let is_stored = [&checkout.selection.committed].into_iter().chain(&baseline).any(|it| it.get(path) == present);
        let shown = repo.root.show(path);
        if !mission.scope().contains(path) {
            return Err(usage!("experiment {number} changed {shown}, which is no longer in `scope`; put it back"));
        } else if !is_stored || (present.is_none() && repo.root.is_file(path)) {
            return Err(usage!("{shown} has changes that would be lost; commit, stash or `wasmeval try` them first"));
        }
        checkout.selection.require_writable(mission, path)?;
        restored.set(path, entry);
    }
    if let Some(path) = repo.restore(&checkout.files, &restored, &mission.name)?.first() {
        return Err(usage!("something is in the way at {}; move it, and restore again", repo.root.show(path)));
    }
    Ok(RestoreResult { files: checkout.files.changed_paths(&restored), differing: restored.changed_paths(&attempt) })
}

/// The files that the experiment's changes are counted from. A run's attempt builds on others that the
/// checkout never had, so for that they are the baseline's.
fn origin(history: &History, experiment: &Experiment) -> Result<Option<ObjectId>> {
    if experiment.effect.checkout.is_some() || experiment.decision == Decision::Baseline {
        return Ok(experiment.parent_tree);
    }
    let mut baseline = None;
    history.replay(|record| {
        if let Record::Experiment(first) = record {
            baseline = baseline.or((first.segment == experiment.segment).then_some(first.tree));
        }
        Ok(())
    })?;
    Ok(baseline)
}
