//! Hill climbing: asks the mutator for changes to the best, and evaluates them.

use anyhow::{Context as _, Result};

use super::Mission;
use super::experiment::Lab;
use super::inputs::Round;
use crate::cancel::Cancel;
use crate::evaluation::{Report, in_order};
use crate::folder;
use crate::history::{Entry, Mark, Snapshot};
use crate::mutator::{self, Brief, Edits, Mutator, Past, Proposal, Told};
use crate::sandbox::RandomKey;
use crate::scope::Scope;
use crate::tree::Tree;

pub struct Search<'a> {
    mutator: &'a dyn Mutator,
    goal: std::sync::Arc<str>,
    cancel: Cancel,
}

/// What a worker made of one iteration.
struct Tried {
    description: String,
    edits: Edits,
    report: Result<Option<Report>, String>,
}

pub struct Proposed {
    pub description: String,
    pub snapshot: Snapshot,
    pub parent: Mark,
    /// None if it has to be measured alone. The error says why there is nothing to evaluate.
    pub report: Result<Option<Report>, String>,
}

impl<'a> Search<'a> {
    pub fn new(mission: &Mission, mutator: &'a dyn Mutator, cancel: &Cancel) -> Result<Self> {
        Ok(Self { mutator, goal: mission.goal()?.into(), cancel: cancel.clone() })
    }

    /// Tries `count` changes to the current best at once. They come back in order, so a run's
    /// decisions depend on its seed and its number of jobs, and never on timing.
    pub fn attempts(&self, lab: &Lab<'_>, first_iteration: u64, count: u64) -> Result<Vec<Proposed>> {
        let Lab { mission, host, inputs, journal, .. } = lab;
        let (repo, mount, scope) = (mission.repo()?, &mission.paths.mount, mission.scope());
        let line = lab.line(&mission.run_branch()).context("the run has no baseline")?;
        let parent = line.base.context("the run has no baseline")?;
        let parent_snapshot = repo.snapshot(parent.tree)?;
        let files = repo.contents(&parent_snapshot, mount)?;
        let tell = |offset| journal.history().experiment_at(offset).map(|it| std::sync::Arc::new(Told::from(&it)));
        let past = Past { told: tell(parent.offset)?, files: files.clone() };
        let recent = line.recent.iter().map(|offset| tell(*offset)).collect::<Result<Vec<_>>>()?;

        let contexts = (0..count).map(|index| {
            let key = RandomKey { seed: mission.settings.seed.0, purpose: "proposal", index: line.experiments + index };
            Brief {
                seed: key.as_seed(),
                goal: self.goal.clone(),
                direction: mission.settings.direction,
                iteration: first_iteration + index,
                parent: past.clone(),
                others: Vec::new(),
                recent: recent.clone(),
                dead_ends: Vec::new(),
                cancel: self.cancel.clone(),
            }
        });
        let (mutator, at_once) = (&self.mutator, lab.measures_at_once());
        let baseline = &lab.baseline_to_build(Some(line))?.unwrap_or_default();
        let try_one = |context| -> Result<Tried> {
            let Proposal { description, edits, .. } = mutator.propose(host, &context)?;
            match edits.and_then(|edits| changed_files(&files, &edits, scope, mount).map(|files| (edits, files))) {
                Ok((edits, files)) => {
                    let judge = || inputs.judge(host, inputs.evaluation(files), Round::of_experiment(baseline));
                    Ok(Tried { description, edits, report: Ok(at_once.then(judge).transpose()?) })
                }
                Err(reason) => Ok(Tried { description, edits: Edits::new(), report: Err(reason) }),
            }
        };
        let mut tried = Vec::new();
        in_order(count as usize, contexts.collect::<Vec<_>>().into_iter(), try_one, |one| {
            one.map(|one| tried.push(one))
        })?;

        let store = |Tried { description, edits, report }| {
            let mut snapshot = parent_snapshot.clone();
            for (path, contents) in edits {
                let path = folder::join(mount, &path);
                let executable = snapshot.get(&path).is_some_and(|entry| entry.executable);
                let id = contents.map(|blob| repo.store_blob(blob.bytes())).transpose()?;
                snapshot.set(&path, id.map(|id| Entry { id, executable }));
            }
            Ok(Proposed { description, snapshot, parent, report })
        };
        tried.into_iter().map(store).collect()
    }
}

/// The parent's files after `edits`, or why those cannot be accepted.
fn changed_files(parent: &Tree, edits: &Edits, scope: &Scope, mount: &str) -> Result<Tree, String> {
    if let Some(path) = edits.keys().find(|path| !scope.contains(&folder::join(mount, path))) {
        return Err(format!("the proposal changes `{}`, which is not in scope", crate::text::one_line(path, 100)));
    }
    mutator::apply(parent, edits)
}
