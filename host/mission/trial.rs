//! Experiments on the user's checkout: `try`, and its two halves for agents that measure first and decide later.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::experiment::Lab;
pub use super::experiment::{Progress, Wish};
use super::journal::Journal;
use super::judging::commands::Shell;
use super::judging::inputs::Round;
use super::judging::measuring::Measurement;
use super::sitting::{self, Sitting};
use super::{Mission, Recorded};
use crate::cancel::Cancel;
use crate::error::usage;
use crate::evaluation::{Host, Report};
use crate::history::{Decision, Id, Samples};
use crate::tree::Tree;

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
    /// Count the commits that were made here since the last experiment as part of this one, so that a
    /// discard reverts them.
    pub reverts_commits: bool,
    /// The files to judge against, in place of the last keep or HEAD.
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
    /// The files that were not judged, though the agent may expect it.
    #[serde(default)]
    pub left_out: Vec<String>,
}

/// The files in scope, as trees.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Trees {
    pub working: Id,
    pub committed: Id,
}

/// Goes to the mission's branch, and stores the files in scope.
pub fn trees(mission: &Mission) -> Result<Trees> {
    let (repo, (_, checkout)) = (mission.repo()?, sitting::enter(mission)?);
    Ok(Trees { working: repo.store(&checkout.files)?, committed: repo.store(&checkout.selection.committed)? })
}

/// Notes that the untracked files are the user's, but for those that go with an edit which is under way.
pub fn begin(mission: &Mission) -> Result<()> {
    let (_lock, (_, mut checkout)) = (Journal::open(mission, "a new session")?, sitting::enter(mission)?);
    if checkout.has_only_added_to(&checkout.selection.committed) {
        checkout.leave_out_new_files();
    }
    checkout.remember_left_out(mission)
}

/// Measures, and keeps or discards.
pub fn run(host: &Host, mission: &Mission, trial: Trial) -> Result<Recorded> {
    let mut sitting = Sitting::open(host, mission, &trial, true)?;
    let result = match sitting.trespass()? {
        Some(reason) => Err(reason),
        None if sitting.is_unchanged()? => Err(UNCHANGED.to_owned()),
        None => Ok(sitting.measure(false)?),
    };
    sitting.conclude(result, None)
}

/// Measures, and changes no file. Only a baseline is recorded.
pub fn measure(host: &Host, mission: &Mission, trial: Trial) -> Result<Measured> {
    let mut sitting = Sitting::open(host, mission, &trial, true)?;
    if let Some(reason) = sitting.trespass()? {
        return Err(usage!("the edit was not measured: {reason}. Undo that part, or discard it"));
    }
    let (measurement, parent) = (sitting.measure(true)?, sitting.parent());
    let (tree, unchanged) = (sitting.tree()?, parent.is_none() || sitting.is_unchanged()?);
    let (decision, reason) = match parent {
        None => {
            let baseline = sitting.conclude(Ok(measurement.clone()), None)?.experiment;
            (baseline.decision, baseline.reason)
        }
        Some(_) if unchanged => (Decision::Discard, UNCHANGED.to_owned()),
        Some(_) => {
            let attempt = sitting.attempt(Ok(measurement.clone()), None);
            let ruling = sitting.lab.rule(&sitting.head.branch, &attempt)?;
            (ruling.decision, ruling.reason)
        }
    };
    let Measurement { report, samples } = measurement;
    let (segment, against, left_out) = (sitting.segment()?, parent.map(|parent| parent.number), sitting.left_out()?);
    Ok(Measured { tree, segment, against, report, samples, decision, reason, unchanged, left_out })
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
    sitting.conclude(result, Some(wish))
}

/// Refuses a wish just as [`settle`] would, without carrying it out.
pub fn rehearse(host: &Host, mission: &Mission, trial: Trial, measured: Option<&Measured>, wish: Wish) -> Result<()> {
    let (mut sitting, result) = prepare(host, mission, &trial, measured, &wish)?;
    let attempt = sitting.attempt(result, Some(wish));
    sitting.lab.rule(&sitting.head.branch, &attempt).map(drop)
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
        sitting.use_shell(Shell::new(mission)?, SystemTime::now());
    }
    let now = (sitting.tree()?, sitting.parent().map(|parent| parent.number));
    let result = match measured {
        _ if sitting.is_unchanged()? => Err(UNCHANGED.to_owned()),
        Some(measured) if now.1.is_some() && (measured.tree, measured.against) == now => {
            Ok(Measurement { report: measured.report.clone(), samples: measured.samples.clone() })
        }
        _ => Err("the files in scope were not measured as they are now".to_owned()),
    };
    if !matches!(wish, Wish::Discard) {
        sitting.lab.reason_for_segment(&sitting.head.branch, false)?;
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
    pub(super) fn time(&self, mut shell: Shell) -> Shell {
        shell.timeout = self.timeout.unwrap_or(shell.timeout);
        shell.checks_timeout = self.checks_timeout.unwrap_or(shell.checks_timeout);
        shell
    }
}
