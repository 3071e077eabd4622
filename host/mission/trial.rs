//! Experiments on the user's checkout: `try`, and its two halves for agents that measure first and decide later.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::experiment::{Attempt, Lab, Origin, Site};
pub use super::experiment::{Progress, Wish};
use super::judging::bench::Bench;
use super::judging::commands::Shell;
use super::judging::inputs::Round;
use super::judging::measuring::Measurement;
use super::{Mission, Recorded};
use crate::cancel::Cancel;
use crate::error::usage;
use crate::evaluation::{Host, Report};
use crate::history::{Decision, Head, Id, Mark, Samples, Snapshot};
use crate::mutator::regions;
use crate::tree::{Blob, Tree};

const UNCHANGED: &str = "nothing in scope changed";

#[derive(Clone, Default)]
pub struct Trial {
    pub description: String,
    /// A line for the commit message, below its subject.
    pub note: Option<String>,
    /// Measure a new baseline, whatever has changed.
    pub new_segment: bool,
    pub cancel: Cancel,
    pub progress: Option<Progress>,
    /// The files that a new segment takes as its baseline, in place of those that are there.
    pub start: Option<Id>,
    /// For the mission's commands, in place of its own.
    pub timeout: Option<Duration>,
    pub checks_timeout: Option<Duration>,
    /// For files in which `EVOLVE-BLOCK` is only text.
    pub ignores_markers: bool,
}

/// The host's measurement of one tree, on which nothing has been done yet unless it is a baseline.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measured {
    pub tree: Id,
    pub segment: u64,
    /// The experiment that it changes.
    pub against: Option<u64>,
    pub report: Report,
    pub samples: Option<Samples>,
    /// What the policy would do.
    pub decision: Decision,
    pub reason: String,
    /// Whether the tree is the baseline or the last keep.
    pub unchanged: bool,
}

/// Goes to the mission's branch, and stores the files in scope for [`Trial::start`].
pub fn start(mission: &Mission) -> Result<Id> {
    let (repo, (checkout, staged)) = (mission.repo()?, Checkout::enter(mission)?);
    repo.store(&repo.snapshot_working_files(mission.scope(), &[&staged, &checkout.committed])?)
}

/// The files that the next experiment on the checkout's branch is judged against.
pub struct Kept {
    pub branch: String,
    pub tree: Id,
    /// The files in scope at HEAD, and whether somebody has committed others since the last experiment.
    pub committed: Id,
    pub has_moved_on: bool,
}

pub fn last_kept(mission: &Mission) -> Result<Option<Kept>> {
    let (repo, history, scope) = (mission.repo()?, mission.history()?, mission.scope());
    let Head { branch, commit } = repo.head()?;
    let Some((line, base)) = history.state.lines.get(&branch).and_then(|line| Some((line, line.base?))) else {
        return Ok(None);
    };
    let files = repo.committed(commit, scope)?;
    let committed = repo.store(&files)?;
    let has_moved_on = committed != base.tree && files != repo.committed(line.head, scope).unwrap_or_default();
    Ok(Some(Kept { branch, tree: base.tree, committed, has_moved_on }))
}

/// Measures, and keeps or discards.
pub fn run(host: &Host, mission: &Mission, trial: Trial) -> Result<Recorded> {
    let mut sitting = Sitting::open(host, mission, &trial, true)?;
    let result = match sitting.trespass(&trial)? {
        Some(reason) => Err(reason),
        None if sitting.is_unchanged()? => Err(UNCHANGED.to_owned()),
        None => Ok(sitting.measure()?),
    };
    sitting.conclude(trial.description, result, None)
}

/// Measures, and changes no file. Only a baseline is recorded.
pub fn measure(host: &Host, mission: &Mission, trial: Trial) -> Result<Measured> {
    let mut sitting = Sitting::open(host, mission, &trial, true)?;
    if let Some(reason) = sitting.trespass(&trial)? {
        return Err(usage!("the edit was not measured: {reason}. Undo that part, or discard it"));
    }
    let (measurement, parent) = (sitting.measure()?, sitting.parent());
    let (tree, unchanged) = (mission.repo()?.store(&sitting.snapshot)?, parent.is_none() || sitting.is_unchanged()?);
    let (decision, reason) = match parent {
        None => {
            let baseline = sitting.conclude(trial.description, Ok(measurement.clone()), None)?.experiment;
            (baseline.decision, baseline.reason)
        }
        Some(_) if unchanged => (Decision::Discard, UNCHANGED.to_owned()),
        Some(_) => {
            let attempt = sitting.attempt(String::new(), Ok(measurement.clone()), None);
            let ruling = sitting.lab.rule(&sitting.checkout.head.branch, &attempt)?;
            (ruling.decision, ruling.reason)
        }
    };
    let Measurement { report, samples } = measurement;
    let (segment, against) = (sitting.segment()?, parent.map(|parent| parent.number));
    Ok(Measured { tree, segment, against, report, samples, decision, reason, unchanged })
}

/// Keeps or discards. `measured` counts only if it is of these very files, against the present best.
pub fn settle(
    host: &Host,
    mission: &Mission,
    trial: Trial,
    measured: Option<&Measured>,
    wish: Wish,
) -> Result<Recorded> {
    let (mut sitting, result) = prepare(host, mission, &trial, measured, &wish)?;
    sitting.conclude(trial.description, result, Some(wish))
}

/// Refuses a wish just as [`settle`] would, without carrying it out.
pub fn rehearse(host: &Host, mission: &Mission, trial: Trial, measured: Option<&Measured>, wish: Wish) -> Result<()> {
    let (mut sitting, result) = prepare(host, mission, &trial, measured, &wish)?;
    let attempt = sitting.attempt(trial.description, result, Some(wish));
    sitting.lab.rule(&sitting.checkout.head.branch, &attempt).map(drop)
}

fn prepare<'a>(
    host: &'a Host,
    mission: &'a Mission,
    trial: &Trial,
    measured: Option<&Measured>,
    wish: &Wish,
) -> Result<(Sitting<'a>, Result<Measurement, String>)> {
    let mut sitting = Sitting::open(host, mission, trial, false)?;
    // The holdout has not yet been asked about an equal score.
    if matches!(wish, Wish::KeepEqual(_)) && sitting.lab.holdout.is_some() {
        let bench = |shell| Bench::in_place(mission, shell, sitting.snapshot.clone(), SystemTime::now());
        sitting.lab.bench = Shell::new(mission)?.map(bench);
    }
    let now = (mission.repo()?.store(&sitting.snapshot)?, sitting.parent().map(|parent| parent.number));
    let result = match measured {
        _ if sitting.is_unchanged()? => Err(UNCHANGED.to_owned()),
        Some(measured) if now.1.is_some() && (measured.tree, measured.against) == now => {
            Ok(Measurement { report: measured.report.clone(), samples: measured.samples.clone() })
        }
        _ => Err("the files in scope were not measured as they are now".to_owned()),
    };
    if !matches!(wish, Wish::Discard) {
        sitting.lab.reason_for_segment(&sitting.checkout.head.branch, false)?;
        if let Err(reason) = &result {
            return Err(usage!("this cannot be kept: {reason}. Nothing was changed; measure first"));
        }
    }
    Ok((sitting, result))
}

/// Runs another command than the mission's, once. Its result is not comparable, and is not recorded.
pub fn probe(host: &Host, mission: &Mission, trial: Trial, command: &str) -> Result<Report> {
    let shell = trial.time(Shell::probing(mission, command)?);
    let lab = Lab::open(host, mission, "an experiment", &trial.cancel)?;
    let round = Round { shell: Some((&shell, &mission.root().path)), ..Round::default() };
    let files = if mission.has_guests() { mission.working_files()? } else { Tree::default() };
    lab.inputs.judge(host, lab.inputs.evaluation(files), round)
}

impl Trial {
    fn time(&self, mut shell: Shell) -> Shell {
        shell.timeout = self.timeout.unwrap_or(shell.timeout);
        shell.checks_timeout = self.checks_timeout.unwrap_or(shell.checks_timeout);
        shell
    }
}

/// The checkout's branch, as it was when the files were read.
struct Checkout {
    head: Head,
    committed: Snapshot,
    was_committed: bool,
}

impl Checkout {
    /// Also returns what is staged in scope.
    fn enter(mission: &Mission) -> Result<(Self, Snapshot)> {
        let (repo, scope) = (mission.repo()?, mission.scope());
        repo.require_calm()?;
        let staged = repo.staged(scope)?;
        if let Some(branch) = &mission.settings.branch {
            repo.switch_in_place(branch)?;
        }
        let head = repo.head()?;
        Ok((Self { committed: repo.committed(head.commit, scope)?, head, was_committed: false }, staged))
    }
}

/// A checkout with its mission's lock held, and the files in it that are to be judged.
struct Sitting<'a> {
    lab: Lab<'a>,
    checkout: Checkout,
    snapshot: Snapshot,
    /// With a reason for a new segment, `snapshot` is its baseline.
    new_segment: Option<String>,
}

impl<'a> Sitting<'a> {
    /// Where the baseline has to be other files than those in the checkout, this records it first.
    fn open(host: &'a Host, mission: &'a Mission, trial: &Trial, measures: bool) -> Result<Self> {
        let (repo, scope, read_at) = (mission.repo()?, mission.scope(), SystemTime::now());
        let mut lab = Lab::open(host, mission, "an experiment", &trial.cancel)?;
        let shell = if measures { Shell::new(mission)? } else { None };
        let (mut checkout, staged) = Checkout::enter(mission)?;
        let branch = &checkout.head.branch;
        let base = lab.line(branch).and_then(|line| line.base);
        // A discard before any measurement leaves a baseline that is only a place to return to.
        let unmeasured = match base.filter(|base| measures && !base.passed) {
            Some(base) => lab.journal.history().experiment_at(base.offset)?.result.is_none().then_some(base.tree),
            None => None,
        };
        let mut new_segment = match (base, unmeasured) {
            (Some(_), None) if !measures && !trial.new_segment => None,
            _ => lab.reason_for_segment(branch, trial.new_segment || unmeasured.is_some())?,
        };
        let start = match new_segment {
            Some(_) => trial.start.or(unmeasured),
            None => base.map(|base| base.tree),
        };
        let start = start.map(|tree| repo.snapshot(tree)).transpose()?;
        let known = [&staged, &checkout.committed].into_iter().chain(&start).collect::<Vec<_>>();
        let snapshot = repo.snapshot_working_files(scope, &known)?;

        let mut baseline = start.clone().filter(|_| new_segment.is_some());
        if let (None, Some(line), Some(kept)) = (&new_segment, lab.line(branch), &start) {
            // The old head may have been rebased away and collected since.
            let before = repo.committed(line.head, scope).unwrap_or_default();
            if ![&before, kept].contains(&&checkout.committed) {
                // What arrived is nobody's attempt, so it is the new baseline. What was done to it since is one.
                baseline = repo.arrival(&checkout.head, &[&before, kept], scope)?;
                checkout.was_committed = baseline.as_ref() != Some(&checkout.committed);
                new_segment =
                    baseline.as_ref().map(|_| "files in scope changed by a pull, merge, reset or the like".into());
            } else if shell.is_some() && line.best().is_none() && *kept == snapshot {
                new_segment = Some("a baseline that failed, measured again".into());
            }
        } else {
            mission.require_start(baseline.as_ref().unwrap_or(&snapshot))?;
            checkout.was_committed = baseline.is_some() && checkout.committed == snapshot;
        }

        lab.bench = shell.map(|shell| Bench::in_place(mission, trial.time(shell), snapshot.clone(), read_at));
        (lab.progress, lab.note) = (trial.progress.clone(), trial.note.clone());
        let mut sitting = Self { lab, checkout, snapshot, new_segment };
        if let Some(baseline) = baseline.filter(|baseline| *baseline != sitting.snapshot) {
            let edited = std::mem::replace(&mut sitting.snapshot, baseline);
            let result = if measures { Ok(sitting.measure()?) } else { Err("it was not measured".to_owned()) };
            sitting.conclude("the files before the edit".into(), result, None)?;
            sitting.snapshot = edited;
        }
        Ok(sitting)
    }

    fn parent(&self) -> Option<Mark> {
        self.lab.line(&self.checkout.head.branch).filter(|_| self.new_segment.is_none())?.base
    }

    fn segment(&self) -> Result<u64> {
        Ok(self.lab.line(&self.checkout.head.branch).context("the branch has no segment")?.segment.number)
    }

    fn is_unchanged(&self) -> Result<bool> {
        let Some(parent) = self.parent() else { return Ok(false) };
        Ok(parent.tree == self.lab.mission.repo()?.store(&self.snapshot)?)
    }

    /// Why the edit may not be judged, if it leaves the editable regions.
    fn trespass(&self, trial: &Trial) -> Result<Option<String>> {
        let (repo, Some(parent)) = (self.lab.mission.repo()?, self.parent().filter(|_| !trial.ignores_markers)) else {
            return Ok(None);
        };
        let before = repo.snapshot(parent.tree)?;
        for (path, after) in before.edits_to(&self.snapshot) {
            let Some(old) = before.get(path) else { continue };
            let (old, new) = (repo.blob(old.id)?, after.map(|entry| repo.blob(entry.id)).transpose()?);
            if let Err(reason) = regions::check_file(path, old.bytes(), new.as_ref().map(Blob::bytes)) {
                return Ok(Some(reason));
            }
        }
        Ok(None)
    }

    fn measure(&mut self) -> Result<Measurement> {
        self.lab.measure(&self.snapshot, self.new_segment.is_none().then_some(&self.checkout.head.branch))
    }

    fn attempt(&self, description: String, result: Result<Measurement, String>, wish: Option<Wish>) -> Attempt {
        Attempt { wish, ..Attempt::new(description, self.snapshot.clone(), self.parent(), result) }
    }

    fn conclude(
        &mut self,
        description: String,
        result: Result<Measurement, String>,
        wish: Option<Wish>,
    ) -> Result<Recorded> {
        let (repo, scope) = (self.lab.mission.repo()?, self.lab.mission.scope());
        let attempt = self.attempt(description, result, wish);
        let Checkout { head: then, committed, was_committed } = &self.checkout;
        // The holdout takes time too, so it is asked now. Its answer is stored.
        if self.lab.holdout.is_some() && attempt.parent.is_some() {
            self.lab.rule(&then.branch, &attempt)?;
        }
        // An evaluation can take minutes, during which people go on using git.
        repo.require_calm()?;
        let head = repo.head()?;
        if head != *then && (head.branch != then.branch || repo.committed(head.commit, scope)? != *committed) {
            return Err(usage!("HEAD moved during the evaluation, so nothing was recorded or changed; try again"));
        }
        let origin = Origin::Checkout { staged: repo.staged(scope)?, was_committed: *was_committed };
        if let Some(reason) = self.new_segment.take() {
            self.lab.open_segment(&head.branch, reason)?;
        }
        self.lab.conclude(attempt, &Site { head, committed: committed.clone(), origin })
    }
}
