//! What the ledger adds up to, and a checkpoint of that, so that no command slows down with age.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use evaluation::files::stored::FileRole;
use evaluation::values::time::Time;
use serde::{Deserialize, Serialize};

use super::file::{self, LedgerFile};
use super::{Decision, Experiment, Record, Run, RunEnd, RunEndReason, Segment};
use crate::git::ObjectId;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LedgerState {
    /// The mission's folder in the repository.
    pub folder: Option<String>,
    pub experiments: u64,
    pub segments: u64,
    /// The current segment of each branch.
    pub lines: BTreeMap<String, BranchState>,
    pub latest_branch: Option<String>,
    pub latest_run: Option<RunState>,
    /// The experiment that `apply` took last.
    pub applied: Option<ExperimentRef>,
    /// The id that was given to a run or a segment last.
    pub latest_id: Option<String>,
    /// How many run folders there should be.
    pub run_folders: u64,
    /// The offsets of the records that have no `done` yet. Only a run's experiments can be several.
    pub unfinished: Vec<u64>,
}

/// A branch's current segment, and how it has gone.
#[derive(Debug, Serialize, Deserialize)]
pub struct BranchState {
    pub segment: Segment,
    pub experiments: u64,
    pub kept: u64,
    /// Experiments without a verdict.
    pub failed: u64,
    pub baseline: Option<ExperimentRef>,
    /// The last keep, or else the baseline: what the next experiment starts from.
    pub base: Option<ExperimentRef>,
    /// The metric that was the score of its first pass.
    pub metric: Option<String>,
    /// The last commit of the branch at which `base` was what experiments started from.
    pub head: Option<ObjectId>,
    /// The offset of its last experiment in the ledger.
    pub latest: Option<u64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ExperimentRef {
    pub number: u64,
    pub offset: u64,
    pub passed: bool,
    pub score: Option<f64>,
    pub tree: ObjectId,
    pub attempt: ObjectId,
}

impl ExperimentRef {
    pub fn new(offset: u64, experiment: &Experiment) -> Self {
        let Experiment { number, tree, attempt, .. } = *experiment;
        Self { number, offset, passed: experiment.passed(), score: experiment.score(), tree, attempt }
    }
}

impl BranchState {
    /// A failed experiment is never the best.
    pub fn best(&self) -> Option<ExperimentRef> {
        self.base.filter(|base| base.passed)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunState {
    #[serde(flatten)]
    pub run: Run,
    pub updated_at: Time,
    /// The latest iteration. The baseline is 0.
    pub iteration: Option<u64>,
    pub kept: u64,
    pub since_gain: u64,
    /// Iterations in a row that gave nothing to evaluate.
    pub barren: u64,
    /// What its models have taken, and what those with a price have cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    pub end: Option<RunEndReason>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl LedgerState {
    pub fn latest_line(&self) -> Option<&BranchState> {
        self.lines.get(self.latest_branch.as_ref()?)
    }

    /// Takes in the record at `offset`, unless it contradicts those before it.
    pub fn apply(&mut self, offset: u64, record: &Record) -> Result<(), &'static str> {
        let last = self.unfinished.last().copied();
        if !(matches!(record, Record::Experiment(_)) && self.latest_line().is_some_and(|line| line.latest == last)) {
            self.unfinished.clear();
        }
        match record {
            Record::Ledger { mission, .. } => self.folder = Some(mission.clone()),
            Record::Segment(segment) => self.open_segment(segment),
            Record::Run(run) => {
                self.latest_id = Some(run.id.clone());
                self.run_folders += 1;
                let (run, updated_at) = (run.clone(), run.started_at);
                self.latest_run = Some(RunState {
                    run,
                    updated_at,
                    iteration: None,
                    kept: 0,
                    since_gain: 0,
                    barren: 0,
                    tokens: None,
                    cost: None,
                    end: None,
                    error: None,
                });
            }
            Record::Resume { run, time } => self.update_run(run, *time, None)?,
            Record::RunEnd(end) => self.update_run(&end.run, end.time, Some(end))?,
            Record::Experiment(experiment) => self.add_experiment(offset, experiment)?,
            Record::Apply(apply) => {
                self.applied =
                    self.lines.values().filter_map(BranchState::best).find(|best| best.number == apply.experiment);
            }
            Record::Loan(_) => {}
            Record::Done { commit } => {
                // The branch had moved on by the time a crash was recovered from.
                if let Some(line) = self.lines.values_mut().find(|line| line.latest == last) {
                    line.head = commit.or(line.head);
                }
            }
        }
        let has_work = !matches!(record, Record::Ledger { .. } | Record::Segment(_) | Record::Done { .. });
        self.unfinished.extend(has_work.then_some(offset));
        Ok(())
    }

    fn open_segment(&mut self, segment: &Segment) {
        self.segments += 1;
        self.latest_id = Some(segment.folder.clone());
        let line = BranchState {
            segment: segment.clone(),
            experiments: 0,
            kept: 0,
            failed: 0,
            baseline: None,
            base: None,
            metric: None,
            head: None,
            latest: None,
        };
        self.lines.insert(segment.branch.clone(), line);
    }

    fn update_run(&mut self, id: &str, time: Time, end: Option<&RunEnd>) -> Result<(), &'static str> {
        let run = self.latest_run.as_mut().filter(|state| state.run.id == id).ok_or("it names an unknown run")?;
        (run.updated_at, run.end, run.error) = (time, end.map(|it| it.reason), end.and_then(|it| it.message.clone()));
        Ok(())
    }

    fn add_experiment(&mut self, offset: u64, experiment: &Experiment) -> Result<(), &'static str> {
        if experiment.number != self.experiments {
            return Err("its experiment is out of order");
        }
        let line = self.lines.values_mut().find(|line| line.segment.number == experiment.segment);
        let line = line.ok_or("its experiment has no open segment")?;
        let (mark, decision) = (ExperimentRef::new(offset, experiment), experiment.decision);
        let is_keep = decision == Decision::Keep;
        if line.best().is_none() && mark.passed && decision != Decision::Discard {
            line.metric = experiment.result.as_ref().and_then(|report| report.score_metric()).map(str::to_owned);
        }
        // A later run measures its start again, which can only replace a baseline that failed.
        if is_keep || (decision == Decision::Baseline && line.best().is_none()) {
            line.base = Some(mark);
        }
        line.baseline.get_or_insert(mark);

        line.experiments += 1;
        line.kept += u64::from(is_keep);
        line.failed += u64::from(experiment.failed());
        if !experiment.stays {
            line.head = experiment.effect.advance.as_ref().map(|advance| advance.to).or(experiment.effect.head);
        }
        line.latest = Some(offset);
        self.experiments += 1;
        self.latest_branch = Some(line.segment.branch.clone());

        match &mut self.latest_run {
            Some(run) if run.run.id == experiment.run => {
                (run.updated_at, run.iteration) = (experiment.time, Some(experiment.iteration));
                run.kept += u64::from(is_keep);
                run.since_gain = if decision == Decision::Discard { run.since_gain + 1 } else { 0 };
                run.barren = if experiment.result.is_none() { run.barren + 1 } else { 0 };
                if let Some(spent) = &experiment.provenance.spent {
                    run.tokens = Some(run.tokens.unwrap_or(0).saturating_add(spent.tokens()));
                    run.cost = spent.cost.map(|cost| cost + run.cost.unwrap_or(0.0)).or(run.cost);
                }
            }
            _ => self.run_folders += u64::from(experiment.iteration == 0),
        }
        Ok(())
    }
}

/// Raised whenever [`LedgerState`] gains a field.
const STATE_VERSION: u32 = 2;

/// Valid only for the very file, and the very program, that it was made with. Any edit to the ledger
/// changes its stamp, and so leads to a full reading.
#[derive(Serialize, Deserialize)]
struct StateCheckpoint<S> {
    stamp: String,
    end: file::LedgerEnd,
    state: S,
}

fn stamp(ledger: &Path) -> Option<String> {
    let file = fs::metadata(ledger).ok()?;
    let version = env!("CARGO_PKG_VERSION");
    Some(format!("{version} {STATE_VERSION} {} {} {}.{}", file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

pub fn load(folder: &Path) -> Result<(LedgerFile, LedgerState)> {
    let path = folder.join(file::FILE);
    let checkpoint = fs::read(folder.join("checkpoint.json")).ok();
    let checkpoint = checkpoint.and_then(|bytes| serde_json::from_slice::<StateCheckpoint<LedgerState>>(&bytes).ok());
    if let Some(checkpoint) = checkpoint.filter(|checkpoint| stamp(&path).as_ref() == Some(&checkpoint.stamp)) {
        return Ok((LedgerFile::at(path, checkpoint.end), checkpoint.state));
    }
    let (mut state, mut line) = (LedgerState::default(), 0);
    let unread = LedgerFile::at(path.clone(), file::LedgerEnd::default());
    let ledger = LedgerFile::scan(path, |offset, record| {
        line += 1;
        state.apply(offset, &record).map_err(|fault| unread.damaged(line, fault))
    })?;
    Ok((ledger, state))
}

/// A checkpoint only saves time, so one that cannot be written is no error.
pub fn save(folder: &Path, ledger: &LedgerFile, state: &LedgerState) {
    let Some(stamp) = stamp(&ledger.path) else { return };
    if let Ok(bytes) = serde_json::to_vec(&StateCheckpoint { stamp, end: ledger.end.clone(), state }) {
        let _ = evaluation::files::stored::replace(&folder.join("checkpoint.json"), &bytes, FileRole::Derived);
    }
}
