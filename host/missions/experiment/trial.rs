//! The entry points for experiments on the user's checkout.
//!
//! [`run`] implements `try`. Agents that measure first and decide later call [`measure`] and then [`keep_or_discard`].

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
use crate::measure::commands::ApprovedCommands;
use crate::measure::inputs::EvaluationOptions;
use crate::measure::sampling::Measurement;
use crate::measure::{MeasureProgress, Measurer};
use crate::mission::Mission;
use crate::mission::journal::Journal;

const UNCHANGED: &str = "nothing in scope changed";

/// The options of one experiment on the user's checkout.
#[derive(Clone, Default)]
pub struct TrialOptions {
    pub description: String,
    /// A line for the commit message, below its subject.
    pub note: Option<String>,
    /// Measures a new baseline, whether or not anything has changed.
    pub new_segment: bool,
    pub cancel: Cancel,
    pub progress: Option<MeasureProgress>,
    /// Counts the commits that were made here since the last experiment as part of this experiment, so that a discard
    /// reverts them.
    pub reverts_commits: bool,
    /// The tree to compare the edit with, in place of the last keep or HEAD.
    pub start: Option<ObjectId>,
    /// Replaces the mission's timeout for its evaluator command.
    pub timeout: Option<Duration>,
    /// Replaces the mission's timeout for its checks command.
    pub checks_timeout: Option<Duration>,
    /// Treats `EVOLVE-BLOCK` as ordinary text, and not as the marker of an editable region.
    pub ignores_markers: bool,
}

/// A measurement of the checkout that waits for an agent's decision. It has been recorded only if it is a baseline.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingMeasurement {
    pub tree: ObjectId,
    pub segment: u64,
    /// The number of the experiment that the tree changes.
    pub against: Option<u64>,
    pub report: Report,
    pub samples: Option<Samples>,
    /// The decision that the keep rules would make.
    pub decision: Decision,
    pub reason: String,
    /// Whether the tree is the baseline or the last keep.
    pub unchanged: bool,
    /// The files that were not judged, although the agent may expect it.
    #[serde(default)]
    pub left_out: Vec<String>,
}

/// The git trees of the files in scope, as they are on the disk and at HEAD.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ScopeTrees {
    pub working: ObjectId,
    pub committed: ObjectId,
}

/// Switches to the mission's branch, and stores the files in scope as trees.
pub fn trees(mission: &Mission) -> Result<ScopeTrees> {
    let (repo, (_, checkout)) = (mission.repo()?, checkout_trial::enter(mission)?);
    Ok(ScopeTrees { working: repo.store(&checkout.files)?, committed: repo.store(&checkout.selection.committed)? })
}

/// Starts an agent's session. Marks the untracked files as the user's, unless they belong to an edit in progress.
pub fn begin(mission: &Mission) -> Result<()> {
    let (_lock, (_, mut checkout)) = (Journal::open(mission, "a new session")?, checkout_trial::enter(mission)?);
    if checkout.has_only_added_to(&checkout.selection.committed) {
        checkout.leave_out_new_files();
    }
    checkout.remember_left_out(mission)
}

/// Measures the checkout, and keeps or discards the edit.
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

/// Measures the checkout without keeping or discarding the edit. Only a baseline is recorded.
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

/// Keeps or discards the edit on request. `measured` counts only if it measured exactly the current files against the
/// current best.
pub fn keep_or_discard(
    host: &Host,
    mission: &Mission,
    options: &TrialOptions,
    measured: Option<&PendingMeasurement>,
    request: RequestedDecision,
) -> Result<Result<RecordedExperiment, Refusal>> {
    with_trial(host, mission, options, false, |mut trial| match check_request(&mut trial, measured, request)? {
        Ok(attempt) => trial.conclude(attempt).map(Ok),
        Err(refusal) => Ok(Err(refusal)),
    })
}

/// Returns the refusal that [`keep_or_discard`] would return, without carrying out the request.
pub fn preview_request(
    host: &Host,
    mission: &Mission,
    options: &TrialOptions,
    measured: Option<&PendingMeasurement>,
    request: RequestedDecision,
) -> Result<Result<(), Refusal>> {
    with_trial(host, mission, options, false, |mut trial| Ok(check_request(&mut trial, measured, request)?.map(drop)))
}

/// Opens a trial and passes it to `work`, unless opening it is refused.
fn with_trial<T>(
    host: &Host,
    mission: &Mission,
    options: &TrialOptions,
    measures: bool,
    work: impl FnOnce(CheckoutTrial<'_>) -> Result<Result<T, Refusal>>,
) -> Result<Result<T, Refusal>> {
    CheckoutTrial::open(host, mission, options, measures)?.map_or_else(|refusal| Ok(Err(refusal)), work)
}

/// Returns the attempt on which `request` can be carried out, or the reason why the request is refused.
fn check_request(
    trial: &mut CheckoutTrial<'_>,
    measured: Option<&PendingMeasurement>,
    request: RequestedDecision,
) -> Result<Result<Attempt, Refusal>> {
    // The holdout has not been asked about an equal score yet, so the mission's commands may have to run now.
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
    let segment_reason = trial.recorder.reason_for_segment(&trial.measurer.inputs, &trial.head.branch, false);
    let refusal = match (segment_reason, &attempt.result) {
        _ if matches!(request, RequestedDecision::Discard) => None,
        (Err(refusal), _) => Some(refusal),
        (_, Err(reason)) => Some(Refusal::NotMeasured(reason.clone())),
        _ => trial.judge(&attempt)?.refusal(&request),
    };
    Ok(refusal.map_or(Ok(attempt), Err))
}

/// Runs `command` once in place of the mission's evaluator. The result is not comparable, so it is not recorded.
pub fn probe(host: &Host, mission: &Mission, options: &TrialOptions, command: &str) -> Result<Report> {
    let shell = options.apply_timeouts(ApprovedCommands::with_evaluator(mission, command)?);
    let _lock = Recorder::open(mission, "an experiment", None)?;
    let inputs = Measurer::new(host, mission, &options.cancel, None)?.inputs;
    let evaluation_options =
        EvaluationOptions { shell: Some((&shell, &mission.root().path)), ..EvaluationOptions::default() };
    let files = if mission.has_guests() { mission.working_files()? } else { Tree::default() };
    inputs.evaluate(host, inputs.evaluation(files), evaluation_options)
}

impl TrialOptions {
    /// Returns `shell` with the timeouts that these options override.
    pub fn apply_timeouts(&self, mut shell: ApprovedCommands) -> ApprovedCommands {
        shell.timeout = self.timeout.unwrap_or(shell.timeout);
        shell.checks_timeout = self.checks_timeout.unwrap_or(shell.checks_timeout);
        shell
    }
}
