//! The one path of an experiment, from a measured snapshot to the ledger.

mod planning;
mod ruling;

use std::sync::Arc;

use anyhow::{Context, Result};

pub use planning::{Commits, Fork, Origin, Site};
pub use ruling::{Ruling, Wish};

use super::journal::Journal;
use super::judging::bench::Bench;
use super::judging::build::Builds;
use super::judging::holdout::{self, Holdout};
use super::judging::measuring::Measurement;
use super::setup::protect;
use super::{Inputs, Mission};
use crate::cancel::Cancel;
use crate::error::usage;
use crate::evaluation::Host;
use crate::history::{Decision, Effect, Experiment, Line, Mark, Provenance, Record, Segment, Snapshot};
use crate::text;
use crate::time::Time;
use crate::tree::Tree;

const MAX_DESCRIPTION: usize = 4096;

/// A mission with its lock held and its inputs read.
pub struct Lab<'a> {
    pub mission: &'a Mission,
    pub host: &'a Host,
    pub journal: Journal<'a>,
    pub inputs: Arc<Inputs>,
    pub holdout: Option<Holdout>,
    /// Where its commands measure, if it has any.
    pub bench: Option<Bench<'a>>,
    pub progress: Option<Progress>,
    /// A line for commit messages, below the subject.
    pub note: Option<String>,
}

/// Hears of each step of a long measurement.
pub type Progress = Arc<dyn Fn(&str) + Send + Sync>;

/// Files in scope that are ready to be judged.
pub struct Attempt {
    pub description: String,
    pub snapshot: Snapshot,
    /// None for a baseline.
    pub parent: Option<Mark>,
    /// The report, or why there was nothing to evaluate.
    pub result: Result<Measurement, String>,
    /// With none, the policy alone decides.
    pub wish: Option<Wish>,
    pub provenance: Provenance,
}

impl Attempt {
    pub fn new(
        description: String,
        snapshot: Snapshot,
        parent: Option<Mark>,
        result: Result<Measurement, String>,
    ) -> Self {
        Self { description, snapshot, parent, result, wish: None, provenance: Provenance::default() }
    }
}

pub struct Recorded {
    pub experiment: Experiment,
    /// The files that a keep committed, or that a discard restored or removed.
    pub files: Vec<String>,
    /// Files that were edited during the evaluation, and so were not restored.
    pub left_alone: Vec<String>,
    /// Files that were not judged, though the user may expect it: untracked ones in scope, and edited ones
    /// that git is told to overlook.
    pub left_out: Vec<String>,
    /// The new baseline that had to be measured first, if any.
    pub baseline: Option<Box<Experiment>>,
}

impl<'a> Lab<'a> {
    pub fn open(host: &'a Host, mission: &'a Mission, purpose: &str, cancel: &Cancel) -> Result<Self> {
        let names_nothing = mission.settings.scope.as_ref().map_or(mission.settings.candidate.is_none(), Vec::is_empty);
        if names_nothing && !mission.scope().is_lenient() {
            return Err(usage!("the mission {} lets nothing change; set `candidate` or `scope`", mission.name));
        }
        let journal = Journal::open(mission, purpose)?;
        let (mut inputs, holdout) = (Inputs::read(mission, cancel)?, Holdout::read(mission)?);
        inputs.pinned.extend(holdout.as_ref().map(|holdout| (holdout::INPUT.to_owned(), holdout.pinned())));
        Ok(Self { mission, host, journal, inputs: inputs.into(), holdout, bench: None, progress: None, note: None })
    }

    pub fn line(&self, branch: &str) -> Option<&Line> {
        self.journal.state().lines.get(branch).filter(|line| line.base.is_some())
    }

    /// Why `branch` needs a new segment, if it does. Changed inputs are an error unless one is asked
    /// for, since whoever is being judged may have changed them.
    pub fn reason_for_segment(&self, branch: &str, asked: bool) -> Result<Option<String>> {
        let Some(line) = self.line(branch) else {
            return Ok(Some(format!("the first measurement on {branch}")));
        };
        let name = |input: &str| match line.segment.inputs.get(input).and_then(|pinned| pinned.as_object()) {
            Some(pinned) if input == protect::INPUT => {
                let paths: Vec<_> = self.inputs.protected.changed_since(pinned).map(String::as_str).collect();
                format!("{input} ({})", text::one_line(&paths.join(", "), 300))
            }
            _ => input.to_owned(),
        };
        let changed = self.inputs.changed_since(&line.segment.inputs).into_iter().map(name);
        let changed = changed.collect::<Vec<_>>().join(" and ");
        match (changed.is_empty(), asked) {
            (true, false) => {
                Ok((line.segment.compilers != self.compilers()).then(|| "the compilers have changed".into()))
            }
            (true, true) => Ok(Some("a new segment was asked for".into())),
            (false, true) => Ok(Some(format!("a new segment, after a change of {changed}"))),
            (false, false) => Err(usage!(
                "the mission's {changed} changed since the baseline on {branch}, so scores cannot be compared. \
                 Undo that, or add --new-segment to measure a new baseline{}",
                if changed.contains(protect::INPUT) {
                    ". A test, or a file that a command names, may change only if `scope` names it exactly"
                } else {
                    ""
                }
            )),
        }
    }

    pub fn open_segment(&mut self, branch: &str, reason: String) -> Result<()> {
        let time = Time::now();
        let segment = Segment {
            number: self.journal.state().segments,
            time,
            branch: branch.to_owned(),
            folder: self.journal.new_id(time),
            reason,
            direction: self.mission.settings.direction(),
            compilers: self.compilers(),
            inputs: self.inputs.pinned.clone(),
        };
        self.journal.write(&Record::Segment(segment)).map(drop)
    }

    fn compilers(&self) -> Option<String> {
        self.inputs.builds.as_ref().map(Builds::compilers)
    }

    /// The files of the baseline, if there is one and the mission has builds that start from it.
    pub fn baseline_to_build(&self, line: Option<&Line>) -> Result<Option<Tree>> {
        let (repo, baseline) = (self.mission.repo()?, line.and_then(|line| line.baseline));
        let baseline = baseline.filter(|_| self.inputs.builds.is_some());
        baseline.map(|baseline| repo.contents(&repo.snapshot(baseline.tree)?, &self.mission.paths.mount)).transpose()
    }

    /// Decides, records, and then keeps or discards.
    pub fn conclude(&mut self, attempt: Attempt, site: &Site) -> Result<Recorded> {
        let (repo, snapshot) = (self.mission.repo()?, attempt.snapshot.clone());
        let experiment = self.prepare(attempt, site)?;
        let left_alone = self.journal.write(&Record::Experiment(Box::new(experiment.clone())))?;
        let mut files = match (experiment.decision, experiment.effect.files) {
            (Decision::Keep, _) => site.committed.changed_paths(&snapshot),
            (_, Some(restored)) => snapshot.changed_paths(&repo.snapshot(restored.to)?),
            _ => Vec::new(),
        };
        files.retain(|path| !left_alone.contains(path));
        Ok(Recorded { experiment, files, left_alone, left_out: Vec::new(), baseline: None })
    }

    /// Decides, and makes the record with the git objects that it names.
    pub fn prepare(&mut self, attempt: Attempt, site: &Site) -> Result<Experiment> {
        let Ruling { decision, reason, equal_because, holdout } = self.rule(&site.head.branch, &attempt)?;
        let (repo, state) = (self.mission.repo()?, self.journal.state());
        let line = state.lines.get(&site.head.branch).context("the branch has no segment")?;
        let (run, iteration, attempt_name) = match &site.origin {
            Origin::Checkout { .. } => (line.segment.folder.clone(), line.experiments, state.experiments.to_string()),
            // One ref for each experiment of a long run would slow down every git command.
            Origin::Run { id, iteration, .. } => (id.clone(), *iteration, format!("runs/{id}")),
        };
        let tree = repo.store(&attempt.snapshot)?;
        let (result, samples) =
            attempt.result.map_or((None, None), |measured| (Some(measured.report), measured.samples));
        let mut experiment = Experiment {
            number: state.experiments,
            segment: line.segment.number,
            run,
            iteration,
            time: Time::now(),
            description: text::clip(attempt.description, MAX_DESCRIPTION),
            parent: attempt.parent.map(|parent| parent.number),
            parent_tree: attempt.parent.map(|parent| parent.tree),
            tree,
            attempt: tree,
            attempt_ref: format!("refs/wasmeval/{}/{attempt_name}", self.mission.name),
            staged: self.commit_staged(&attempt.snapshot, site)?,
            result,
            samples,
            decision,
            reason,
            equal_because,
            given_up: matches!(attempt.wish, Some(Wish::Discard)),
            stays: decision == Decision::Discard
                && matches!(site.origin, Origin::Checkout { commits: Commits::Stay, .. }),
            holdout,
            size: self.size_for_archive(&attempt.snapshot)?,
            provenance: attempt.provenance,
            effect: Effect::default(),
        };
        experiment.attempt = self.commit_attempt(&experiment, attempt.parent)?;
        experiment.effect = self.plan(&experiment, &attempt.snapshot, line, site)?;
        Ok(experiment)
    }

    fn size_for_archive(&self, snapshot: &Snapshot) -> Result<Option<u64>> {
        if !self.mission.settings.search.archive.iter().flatten().any(|name| name == "size") {
            return Ok(None);
        }
        let repo = self.mission.repo()?;
        snapshot.0.values().map(|entry| Ok(repo.blob(entry.id)?.bytes().len() as u64)).sum::<Result<_>>().map(Some)
    }
}

impl Recorded {
    /// For commits that lost and stay, the command that undoes them. The attempt's own commit has just their
    /// changes in scope, however they were made.
    pub fn undo_command(&self) -> Option<String> {
        let Experiment { stays, staged, attempt_ref, .. } = &self.experiment;
        stays.then(|| format!("git revert --no-edit {}{attempt_ref}", if staged.is_some() { "-m 1 " } else { "" }))
    }
}
