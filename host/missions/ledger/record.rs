//! The records of the ledger. `docs/history.md` describes the format for readers outside.

use anyhow::Result;
use evaluation::evaluate::Report;
use evaluation::sandbox::Outcome;
use evaluation::values::seed::Seed;
use evaluation::values::time::Time;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::git::{GitEffect, ObjectId};

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record {
    /// The first line, and again when the mission's folder has moved.
    Ledger {
        version: u32,
        mission: String,
    },
    Segment(Segment),
    Run(Run),
    Resume {
        run: String,
        time: Time,
    },
    RunEnd(RunEnd),
    Experiment(Box<Experiment>),
    Apply(AppliedRun),
    Loan(FileSwap),
    /// The work of the record before is finished. `commit` is where that left the branch.
    Done {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        commit: Option<ObjectId>,
    },
}

impl Record {
    pub fn experiment(&self) -> Option<&Experiment> {
        if let Self::Experiment(experiment) = self { Some(experiment) } else { None }
    }

    /// The id of the run folder that shows it.
    pub fn run(&self) -> Option<&str> {
        match self {
            Self::Run(Run { id: run, .. }) | Self::Resume { run, .. } | Self::RunEnd(RunEnd { run, .. }) => Some(run),
            Self::Experiment(experiment) => Some(&experiment.run),
            _ => None,
        }
    }
}

/// Experiments on one branch whose scores can be compared.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Segment {
    pub number: u64,
    pub time: Time,
    pub branch: String,
    /// The run folder of the experiments that `try` adds to it.
    pub folder: String,
    /// Why it was opened.
    pub reason: String,
    pub direction: Direction,
    /// For a mission with builds, a digest of the compilers that were installed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compilers: Option<String>,
    /// All that decides a score besides the files in scope: digests, settings and the engine.
    pub inputs: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    #[default]
    Higher,
    Lower,
}

impl Direction {
    pub fn name(self) -> &'static str {
        match self {
            Self::Higher => "higher",
            Self::Lower => "lower",
        }
    }

    /// How much better `score` is than `other`.
    pub fn gain(self, score: f64, other: f64) -> f64 {
        match self {
            Self::Higher => score - other,
            Self::Lower => other - score,
        }
    }
}

impl std::str::FromStr for Direction {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().trim_end_matches("_is_better") {
            "higher" => Ok(Self::Higher),
            "lower" => Ok(Self::Lower),
            _ => Err(format!("`{text}` is not a direction; write \"higher\" or \"lower\"")),
        }
    }
}

/// The start of a run, with its bounds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub id: String,
    pub mission_folder: String,
    pub evaluator: String,
    pub mutator: String,
    pub branch: String,
    pub started_at: Time,
    pub deadline_at: Option<Time>,
    pub max_iterations: Option<u64>,
    pub target: Option<f64>,
    pub patience: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_cost: Option<f64>,
    pub jobs: usize,
    /// What its flags said of the mutator.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub mutator_flags: Map<String, Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunEnd {
    pub run: String,
    pub time: Time,
    pub reason: RunEndReason,
    /// What the error was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunEndReason {
    Deadline,
    Cancelled,
    Iterations,
    Target,
    Patience,
    Budget,
    MutatorFailing,
    Error,
    /// Its process died, and another run began instead of resuming it.
    Interrupted,
}

impl RunEndReason {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Deadline => "its deadline passed",
            Self::Cancelled => "it was cancelled",
            Self::Iterations => "it did all its iterations",
            Self::Target => "it reached its target score",
            Self::Patience => "its patience ran out without a gain",
            Self::Budget => "it spent its budget",
            Self::MutatorFailing => "its mutator kept failing",
            Self::Error => "it met an error",
            Self::Interrupted => "its process died",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Baseline,
    Keep,
    Discard,
}

impl Decision {
    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Keep => "keep",
            Self::Discard => "discard",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Experiment {
    /// Counted from 0 over the whole mission.
    pub number: u64,
    pub segment: u64,
    /// The id of its run, or its segment's folder.
    pub run: String,
    pub iteration: u64,
    pub time: Time,
    pub description: String,
    /// The experiment whose files it changed, and the tree of those.
    pub parent: Option<u64>,
    pub parent_tree: Option<ObjectId>,
    /// The files in scope, as they were scored.
    pub tree: ObjectId,
    /// A commit of `tree`, which `attempt_ref` keeps alive.
    pub attempt: ObjectId,
    pub attempt_ref: String,
    /// A commit of what was staged in scope, if that was something else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staged: Option<ObjectId>,
    /// None if there was nothing to evaluate.
    pub result: Option<Report>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub samples: Option<Samples>,
    pub decision: Decision,
    pub reason: String,
    /// Why it was kept although it only equals the best.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub equal_because: Option<String>,
    /// Whether an agent asked for its discard.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub given_up: bool,
    /// Whether it is a discard of somebody's commits, which are still on the branch.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stays: bool,
    /// Only for what would have been kept, in a mission with a holdout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holdout: Option<HoldoutAnswer>,
    /// The bytes of the files in scope, if an archive wants them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    #[serde(default, skip_serializing_if = "Provenance::is_empty")]
    pub provenance: Provenance,
    pub effect: GitEffect,
}

impl Experiment {
    pub fn passed(&self) -> bool {
        self.result.as_ref().is_some_and(|report| report.pass)
    }

    /// Whether it has no verdict at all.
    pub fn failed(&self) -> bool {
        self.result.as_ref().is_none_or(|report| report.outcome != Outcome::Ok)
    }

    pub fn score(&self) -> Option<f64> {
        self.result.as_ref()?.score
    }

    /// The decision and its reason, as a sentence.
    pub fn summary(&self) -> String {
        let decided = match self.decision {
            Decision::Baseline => "Baseline",
            Decision::Keep => "Kept",
            Decision::Discard => "Discarded",
        };
        format!("{decided}: {}", self.reason)
    }

    /// The commit that kept it.
    pub fn commit(&self) -> Option<ObjectId> {
        self.effect.advance.as_ref().filter(|_| self.decision == Decision::Keep).map(|advance| advance.to)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HoldoutAnswer {
    Passed,
    Refused,
}

/// How a search came by an experiment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub island: Option<usize>,
    /// The experiment with the same files, whose result it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeats: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spent: Option<ModelSpending>,
}

impl Provenance {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// What a proposal took of a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelSpending {
    pub model: String,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// None if the model has no price.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// Why each request was sent again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retries: Vec<String>,
}

impl ModelSpending {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

/// The repeated measurements of a score that may be noisy. The result's score is their mean.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Samples {
    pub scores: Vec<f64>,
    /// The best's, each taken next to the one of `scores` at its index. A baseline has none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub best: Vec<f64>,
    /// The seed of each, where it was not the mission's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seeds: Vec<Seed>,
    /// Whether the segment's baseline showed no noise at all.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact: bool,
}

/// Other files stand in a checkout for a while, to be measured there. The effect puts its own back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileSwap {
    pub time: Time,
    /// A commit of the checkout's own files, which `attempt_ref` keeps alive.
    pub attempt: ObjectId,
    pub attempt_ref: String,
    pub effect: GitEffect,
}

/// A run's best, brought to the user's branch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AppliedRun {
    pub time: Time,
    pub experiment: u64,
    pub effect: GitEffect,
}
