//! Experiments on the user's checkout: `try`, and its two halves for agents that measure first and decide later.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use evaluation::control::cancel::Cancel;
use evaluation::evaluate::{Host, Report};
use evaluation::files::tree::Tree;
use serde::{Deserialize, Serialize};

use super::checkout_trial::{self, CheckoutTrial};
use super::{Attempt, RecordedExperiment, Recorder, Refusal, RequestedDecision};
use crate::git::ObjectId;
use crate::ledger::{Decision, Samples};
use crate::measure::MeasureProgress;
use crate::measure::commands::ApprovedCommands;
use crate::measure::inputs::{EvaluationOptions, MissionInputs};
use crate::measure::sampling::Measurement;
use crate::mission::Mission;
use crate::mission::journal::Journal;

const UNCHANGED: &str = "nothing in scope changed";

#[derive(Clone, Default)]
pub struct TrialOptions {
    pub description: String,
    /// A line for the commit message, below its subject.
    pub note: Option<String>,
    /// Measure a new baseline, whatever has changed.
    pub new_segment: bool,
    pub cancel: Cancel,
    pub progress: Option<MeasureProgress>,
    /// Count the commits that were made here since the last experiment as part of this one, so that a
    /// discard reverts them.
    pub reverts_commits: bool,
    /// The files to judge against, in place of the last keep or HEAD.
    pub start: Option<ObjectId>,
    /// For the mission's commands, in place of its own.
    pub timeout: Option<Duration>,
    pub checks_timeout: Option<Duration>,
    /// For files in which `EVOLVE-BLOCK` is only text.
    pub ignores_markers: bool,
}

/// The host's measurement of one tree, on which nothing has been done yet unless it is a baseline.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingMeasurement {
    pub tree: ObjectId,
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
pub struct ScopeTrees {
    pub working: ObjectId,
    pub committed: ObjectId,
}

/// Goes to the mission's branch, and stores the files in scope.
pub fn trees(mission: &Mission) -> Result<ScopeTrees> {
    let (repo, (_, checkout)) = (mission.repo()?, checkout_trial::enter(mission)?);
    Ok(ScopeTrees { working: repo.store(&checkout.files)?, committed: repo.store(&checkout.selection.committed)? })
}

/// Notes that the untracked files are the user's, but for those that go with an edit which is under way.
pub fn begin(mission: &Mission) -> Result<()> {
    let (_lock, (_, mut checkout)) = (Journal::open(mission, "a new session")?, checkout_trial::enter(mission)?);
    if checkout.has_only_added_to(&checkout.selection.committed) {
        checkout.leave_out_new_files();
    }
    checkout.remember_left_out(mission)
}

/// Measures, and keeps or discards.
pub fn run(host: &Host, mission: &Mission, options: &TrialOptions) -> Result<Result<RecordedExperiment, Refusal>> {
    with_trial(host, mission, options, true, |mut trial| {
        let result = match trial.region_violation()? {
            Some(reason) => Err(reason),
            None if trial.is_unchanged()? => Err(UNCHANGED.to_owned()),
            None => Ok(trial.measure(false)?),
        };
        trial.conclude(trial.attempt(result, None)).map(Ok)
    })
}

/// Measures, and changes no file. Only a baseline is recorded.
pub fn measure(host: &Host, mission: &Mission, options: &TrialOptions) -> Result<Result<PendingMeasurement, Refusal>> {
    with_trial(host, mission, options, true, |mut trial| {
        if let Some(reason) = trial.region_violation()? {
            return Ok(Err(Refusal::OutsideRegions(reason)));
        }
        let (measurement, parent) = (trial.measure(true)?, trial.parent());
        let (tree, unchanged) = (trial.tree()?, parent.is_none() || trial.is_unchanged()?);
        let attempt = trial.attempt(Ok(measurement.clone()), None);
        let (decision, reason) = match parent {
            None => trial.conclude(attempt).map(|it| (it.experiment.decision, it.experiment.reason))?,
            Some(_) if unchanged => (Decision::Discard, UNCHANGED.to_owned()),
            Some(_) => trial.judge(&attempt).map(|it| (it.decision, it.reason))?,
        };
        let Measurement { report, samples } = measurement;
        let (segment, against, left_out) = (trial.segment()?, parent.map(|parent| parent.number), trial.left_out()?);
        Ok(Ok(PendingMeasurement { tree, segment, against, report, samples, decision, reason, unchanged, left_out }))
    })
}

/// Keeps or discards on request. `measured` counts only if it is of these very files, against the present best.
pub fn settle(
    host: &Host,
    mission: &Mission,
    options: &TrialOptions,
    measured: Option<&PendingMeasurement>,
    request: RequestedDecision,
) -> Result<Result<RecordedExperiment, Refusal>> {
    with_trial(host, mission, options, false, |mut trial| match admit(&mut trial, measured, request)? {
        Ok(attempt) => trial.conclude(attempt).map(Ok),
        Err(refusal) => Ok(Err(refusal)),
    })
}

/// Refuses a request just as [`settle`] would, without carrying it out.
pub fn rehearse(
    host: &Host,
    mission: &Mission,
    options: &TrialOptions,
    measured: Option<&PendingMeasurement>,
    request: RequestedDecision,
) -> Result<Result<(), Refusal>> {
    with_trial(host, mission, options, false, |mut trial| Ok(admit(&mut trial, measured, request)?.map(drop)))
}

fn with_trial<T>(
    host: &Host,
    mission: &Mission,
    options: &TrialOptions,
    measures: bool,
    work: impl FnOnce(CheckoutTrial<'_>) -> Result<Result<T, Refusal>>,
) -> Result<Result<T, Refusal>> {
    CheckoutTrial::open(host, mission, options, measures)?.map_or_else(|refusal| Ok(Err(refusal)), work)
}

/// The attempt on which `request` can be carried out.
fn admit(
    trial: &mut CheckoutTrial<'_>,
    measured: Option<&PendingMeasurement>,
    request: RequestedDecision,
) -> Result<Result<Attempt, Refusal>> {
    // The holdout has not yet been asked about an equal score.
    if matches!(request, RequestedDecision::KeepEqual(_)) && trial.measurer.has_holdout() {
        trial.use_shell(ApprovedCommands::new(trial.measurer.mission)?, SystemTime::now());
    }
    let now = (trial.tree()?, trial.parent().map(|parent| parent.number));
    let result = match measured {
        _ if trial.is_unchanged()? => Err(UNCHANGED.to_owned()),
        Some(measured) if now.1.is_some() && (measured.tree, measured.against) == now => {
            Ok(Measurement { report: measured.report.clone(), samples: measured.samples.clone() })
        }
        _ => Err("the files in scope were not measured as they are now".to_owned()),
    };
    let attempt = trial.attempt(result, Some(request.clone()));
    let refusal =
        match (trial.recorder.reason_for_segment(&trial.measurer.inputs, &trial.head.branch, false), &attempt.result) {
            _ if matches!(request, RequestedDecision::Discard) => None,
            (Err(refusal), _) => Some(refusal),
            (_, Err(reason)) => Some(Refusal::NotMeasured(reason.clone())),
            _ => trial.judge(&attempt)?.refusal(&request),
        };
    Ok(refusal.map_or(Ok(attempt), Err))
}

/// Runs another command than the mission's, once. Its result is not comparable, and is not recorded.
pub fn probe(host: &Host, mission: &Mission, options: &TrialOptions, command: &str) -> Result<Report> {
    let shell = options.time(ApprovedCommands::probing(mission, command)?);
    let (_lock, inputs) =
        (Recorder::open(mission, "an experiment", None)?, MissionInputs::read(mission, &options.cancel)?);
    let round = EvaluationOptions { shell: Some((&shell, &mission.root().path)), ..EvaluationOptions::default() };
    let files = if mission.has_guests() { mission.working_files()? } else { Tree::default() };
    inputs.judge(host, inputs.evaluation(files), round)
}

impl TrialOptions {
    pub fn time(&self, mut shell: ApprovedCommands) -> ApprovedCommands {
        shell.timeout = self.timeout.unwrap_or(shell.timeout);
        shell.checks_timeout = self.checks_timeout.unwrap_or(shell.checks_timeout);
        shell
    }
}
