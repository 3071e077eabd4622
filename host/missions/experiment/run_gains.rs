//! Tells the changes of a mission's runs from those of its user, for `apply` and for the start of the next run.

use std::collections::BTreeSet;

use anyhow::Result;
use evaluation::control::error::usage;

use crate::git::{FileEntry, ObjectId, Snapshot};
use crate::ledger::{Decision, History, Record};
use crate::mission::Mission;

/// One version of the files in scope that the run's branch has held.
pub struct RunStep {
    pub files: Snapshot,
    /// The experiment's number. It is `None` for files that were never measured.
    experiment: Option<u64>,
    /// The score, but only if it can be compared with the scores of the latest segment.
    pub score: Option<f64>,
}

/// The baselines and keeps of the run's branch, in order.
pub struct RunSteps(pub Vec<RunStep>);

impl RunSteps {
    pub fn read(mission: &Mission, history: &History) -> Result<Self> {
        let (branch, mut segments, mut steps) = (mission.run_branch(), BTreeSet::new(), Vec::<RunStep>::new());
        let latest = history.state.branches.get(&branch).map(|branch_state| branch_state.segment.number);
        history.replay(|record| {
            match record {
                Record::Segment(segment) if segment.branch == branch => drop(segments.insert(segment.number)),
                Record::Experiment(step) if step.decision != Decision::Discard && segments.contains(&step.segment) => {
                    let files = mission.repo()?.snapshot(step.tree)?;
                    // Once a run has taken over the user's version of a file, earlier versions no longer count as the
                    // run's.
                    if step.decision == Decision::Baseline && step.effect.advance.is_some() {
                        let last = steps.last().map(|last| last.files.clone()).unwrap_or_default();
                        for (path, entry) in last.edits_to(&files) {
                            for earlier in &mut steps {
                                earlier.files.set(path, entry);
                                earlier.score = None;
                            }
                        }
                    }
                    let score = step.score().filter(|_| step.passed() && Some(step.segment) == latest);
                    steps.push(RunStep { files, experiment: Some(step.number), score });
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(Self(steps))
    }

    /// Returns whether any step had `entry` at `path`.
    pub fn have(&self, path: &str, entry: Option<FileEntry>) -> bool {
        self.0.iter().any(|step| step.files.get(path) == entry)
    }

    /// Returns whether `path` changed from any step to the next.
    pub fn have_changed(&self, path: &str) -> bool {
        self.0.windows(2).any(|pair| pair[0].files.get(path) != pair[1].files.get(path))
    }
}

/// Returns the files from which the next run starts: the user's files, plus the gains on the run's branch that the user
/// has not applied yet. `head` is the user's commit, and `tip` is the last commit of the run's branch.
pub fn next_start(
    mission: &Mission,
    history: &History,
    users: &Snapshot,
    head: Option<ObjectId>,
    tip: ObjectId,
) -> Result<Snapshot> {
    let (repo, scope, branch) = (mission.repo()?, mission.scope(), mission.run_branch());
    let (mut start, shared) =
        (repo.committed(Some(tip), scope)?, head.and_then(|head| repo.common_ancestor(head, tip)));
    let (branch_state, applied) = (history.state.branches.get(&branch), history.state.applied);
    let last_agreed = branch_state
        .and_then(|branch_state| branch_state.baseline)
        .into_iter()
        .chain(applied)
        .max_by_key(|experiment_entry| experiment_entry.number);
    if shared == Some(tip) {
        return Ok(users.clone());
    } else if *users == start || last_agreed.map(|experiment_entry| experiment_entry.tree) == Some(repo.store(users)?) {
        // This is the usual case, and it avoids reading a long ledger.
        return Ok(start);
    }

    let mut steps = RunSteps::read(mission, history)?;
    // Steps before the last `apply` are dropped, because a user who went back to one has rejected the later gains.
    let is_applied = |step: &RunStep| applied.is_some_and(|it| step.experiment == Some(it.number));
    steps.0.drain(..steps.0.iter().position(is_applied).unwrap_or(0));
    if steps.0.is_empty() {
        steps.0.push(RunStep { files: repo.committed(shared, scope)?, experiment: None, score: None });
    }
    let on_branch = start.clone();
    steps.0.push(RunStep { files: on_branch.clone(), experiment: None, score: None });
    for (path, entry) in on_branch.edits_to(users).into_iter().filter(|(path, entry)| !steps.have(path, *entry)) {
        if steps.have_changed(path) {
            return Err(usage!(
                "both you and an earlier run changed {}, so the result of another could not be applied. Take its \
                 gains with `git merge {branch}`, or give them up with `git branch -D {branch}`",
                repo.root.show(path)
            ));
        }
        start.set(path, entry);
    }
    Ok(start)
}
