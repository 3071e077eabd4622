//! Implements `restore`, which brings a stored attempt back into the checkout as an uncommitted edit.

use anyhow::Result;
use evaluation::control::error::usage;

use crate::git::ObjectId;
use crate::ledger::{Decision, Experiment, History, Record};
use crate::mission::Mission;
use crate::mission::journal::Journal;

/// What `restore` did to the checkout.
pub struct RestoreResult {
    /// The files that were written or removed.
    pub files: Vec<String>,
    /// The files in scope that the experiment did not change, and that now differ from the files that were scored.
    pub differing: Vec<String>,
}

/// Restores experiment `number`. Only the files that it changed are touched, so later changes to other files stay.
pub fn run(mission: &Mission, number: u64) -> Result<RestoreResult> {
    let (repo, journal) = (mission.repo()?, Journal::open(mission, "a restore")?);
    let experiment = journal.history().experiment(number)?;
    repo.require_no_git_operation()?;
    let (attempt, checkout) = (repo.snapshot(experiment.tree)?, mission.checkout(repo.head_commit()?)?);
    let start = start(journal.history(), &experiment)?.map(|tree| repo.snapshot(tree)).transpose()?;
    let start = start.unwrap_or_else(|| checkout.selection.committed.clone());
    let baseline = repo.head().ok().and_then(|head| journal.state().branches.get(&head.branch)?.base);
    let baseline = baseline.map(|base| repo.snapshot(base.tree)).transpose()?;

    let mut restored = checkout.files.clone();
    for (path, entry) in start.edits_to(&attempt).into_iter().filter(|(path, entry)| checkout.files.get(path) != *entry)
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

/// Returns the tree against which the experiment's changes are counted. That is usually its parent. For a run's attempt
/// it is the segment's baseline, because the attempt builds on others that the checkout never had.
fn start(history: &History, experiment: &Experiment) -> Result<Option<ObjectId>> {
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
