//! What the server remembers between calls and restarts.
//!
//! It lies in git's directory. The tools' own log is in the checkout, where an agent edits, so no
//! measurement is ever taken from that.

use std::collections::{BTreeMap, VecDeque};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rmcp::schemars::{self, JsonSchema};
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::error::usage;
use crate::evaluation::Report;
use crate::history::{Id, Repo};
use crate::mcp::Dialect;
use crate::mcp::config::Config;
use crate::mission::trial::{Measured, Trees};
use crate::sandbox::Outcome;
use crate::stored::{self, read_if_there};

const VERSION: u64 = 1;
/// How many of the latest runs can still be logged.
const RUNS: usize = 200;

#[derive(Serialize, Deserialize)]
pub struct State {
    version: u64,
    pub config: Config,
    /// The segment's benchmark: the config's, or else the one that was run first.
    pub command: Option<String>,
    /// The files in scope at init, and those that HEAD had then.
    pub start: Id,
    #[serde(default)]
    pub committed: Option<Id>,
    /// Whether the next trial opens a segment of the ledger.
    pub new_segment: bool,
    /// The ledger's segment, once a run has passed in it.
    pub segment: Option<u64>,
    /// The first score that stood. The ledger's baseline may be a crash.
    pub baseline: Option<f64>,
    /// The id of the run whose files the next experiment starts from, and their tree.
    pub best_run: Option<(String, Id)>,
    /// How many of the segment's rows were in the log before this server went on from it.
    pub unverified: usize,
    pub runs: VecDeque<Run>,
    /// The latest measurement, and the id of its run.
    pub measured: Option<(String, Measured)>,
    /// For the next answer. They are stored, since a refusal carries none.
    pub warnings: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub id: String,
    /// False for a command other than the segment's, whose result cannot be kept.
    pub is_benchmark: bool,
    /// None if it passed.
    pub failure: Option<Failure>,
    pub score: Option<f64>,
    pub metrics: BTreeMap<String, f64>,
    pub seconds: f64,
    /// Why the host would keep it or not.
    pub reason: String,
    /// Why the agent wants it kept at an equal score.
    pub equal_reason: Option<String>,
    pub logged: Option<Logged>,
    /// Whether it was kept, once it is kept or discarded.
    pub kept: Option<bool>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Logged {
    pub status: Status,
    pub description: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    Timeout,
    Crash,
    ChecksFailed,
}

/// What became of the experiment.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Status {
    Keep,
    Discard,
    Crash,
    ChecksFailed,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Keep => "keep",
            Self::Discard => "discard",
            Self::Crash => "crash",
            Self::ChecksFailed => "checks_failed",
        }
    }
}

impl Run {
    pub fn new(report: &Report, is_benchmark: bool, reason: String) -> Self {
        let failure = match report.outcome {
            Outcome::Timeout => Some(Failure::Timeout),
            // An evaluator that judges the result to be wrong is a check too.
            Outcome::Ok => (!report.pass).then_some(Failure::ChecksFailed),
            // Only the benchmark has to print a metric.
            Outcome::InvalidVerdict if !is_benchmark => None,
            _ => Some(Failure::Crash),
        };
        let (id, metrics) = (uuid::Uuid::new_v4().to_string(), report.metrics.clone());
        let (score, seconds) = (report.score, report.seconds);
        Self {
            id,
            is_benchmark,
            failure,
            score,
            metrics,
            seconds,
            reason,
            equal_reason: None,
            logged: None,
            kept: None,
        }
    }

    /// The status to log, where the agent says `claimed`.
    pub fn status(&self, claimed: Status) -> Status {
        match self.failure {
            None => claimed,
            Some(Failure::ChecksFailed) => Status::ChecksFailed,
            Some(Failure::Timeout | Failure::Crash) => Status::Crash,
        }
    }
}

impl State {
    pub fn new(config: Config, command: Option<String>, trees: Trees) -> Self {
        Self {
            version: VERSION,
            config,
            command,
            start: trees.working,
            committed: Some(trees.committed),
            new_segment: true,
            segment: None,
            baseline: None,
            best_run: None,
            unverified: 0,
            runs: VecDeque::new(),
            measured: None,
            warnings: Vec::new(),
        }
    }

    /// Each folder of each checkout has its own. No mission's name has a dot.
    pub fn path(repo: &Repo, folder: &Path, dialect: Dialect) -> PathBuf {
        let (checkout, folder) = (repo.checkout_name(), folder.strip_prefix(&repo.root.path).unwrap_or(folder));
        let key = Digest::of_parts([checkout.as_bytes(), folder.as_os_str().as_bytes()]);
        repo.storage().join("mcp.d").join(format!("{}-{key}.json", dialect.name()))
    }

    pub fn load(path: &Path) -> Result<Option<Self>> {
        let Some(bytes) = read_if_there(path)? else { return Ok(None) };
        let state = serde_json::from_slice::<Self>(&bytes).ok().filter(|state| state.version == VERSION);
        let unreadable = || usage!("{} is damaged or from another version; call init_experiment", path.display());
        state.map(Some).ok_or_else(unreadable)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        stored::replace_file(path, &serde_json::to_vec(self)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn run(&self, id: &str) -> Option<&Run> {
        self.runs.iter().find(|run| run.id == id)
    }

    /// The run of the latest measurement.
    pub fn measured_run(&self) -> Option<&Run> {
        self.run(&self.measured.as_ref()?.0)
    }

    /// Adds a run, or replaces the one with its id.
    pub fn remember(&mut self, run: Run) {
        match self.runs.iter_mut().find(|known| known.id == run.id) {
            Some(known) => *known = run,
            None => self.runs.push_back(run),
        }
        if self.runs.len() > RUNS {
            self.runs.pop_front();
        }
    }
}
