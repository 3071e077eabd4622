//! Stores what the server remembers between calls and restarts.
//!
//! The state is kept in git's directory. The plugin's log is in the checkout, where the agent can edit it, so no
//! measurement is ever read from that log.

use std::collections::{BTreeMap, VecDeque};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evaluation::control::error::usage;
use evaluation::evaluate::Report;
use evaluation::files::stored::{self, FileRole, read_if_there};
use evaluation::sandbox::Outcome;
use evaluation::values::digest::Digest;
use missions::experiment::trial::{PendingMeasurement, ScopeTrees};
use missions::git::{ObjectId, Repo};
use rmcp::schemars::{self, JsonSchema};
use serde::{Deserialize, Serialize};

use crate::mcp::Dialect;
use crate::mcp::config::SessionConfig;

const VERSION: u64 = 1;
/// How many of the latest benchmark runs are remembered, and so can still be logged.
const RUNS: usize = 200;

/// What the MCP server remembers about an agent's work on one benchmark, from one tool call to the next.
#[derive(Serialize, Deserialize)]
pub struct SessionState {
    version: u64,
    pub config: SessionConfig,
    /// The segment's benchmark: the command in `config`, or else the first command that was run.
    pub command: Option<String>,
    /// The tree of the files in scope when the session began.
    pub start: ObjectId,
    /// The tree of the files in scope that HEAD had at that time.
    #[serde(default)]
    pub committed: Option<ObjectId>,
    /// Whether the next experiment opens a segment of the ledger.
    pub new_segment: bool,
    /// The number of the ledger's segment, once a benchmark run has passed in it.
    pub segment: Option<u64>,
    /// The first score that was kept. It is used when the ledger's own baseline failed.
    pub baseline: Option<f64>,
    /// The id of the benchmark run whose files the next experiment starts from, and their tree.
    pub best_run: Option<(String, ObjectId)>,
    /// How many of the segment's rows were already in the log when this server took it over.
    pub unverified: usize,
    pub runs: VecDeque<BenchmarkRun>,
    /// The latest measurement, and the id of its benchmark run.
    pub measured: Option<(String, PendingMeasurement)>,
    /// Warnings for the next answer. They are stored because a call that fails cannot return them.
    pub warnings: Vec<String>,
}

/// One execution of a command that an agent asked for, and what the agent has done with the result since.
#[derive(Clone, Serialize, Deserialize)]
pub struct BenchmarkRun {
    pub id: String,
    /// Whether the command was the segment's benchmark. The result of any other command cannot be kept.
    pub is_benchmark: bool,
    /// How the command failed, or `None` if it passed.
    pub failure: Option<BenchmarkFailure>,
    pub score: Option<f64>,
    pub metrics: BTreeMap<String, f64>,
    pub seconds: f64,
    /// Why wasmeval would keep or discard the measured files.
    pub reason: String,
    /// The agent's reason for keeping the files although their score only equals the best.
    pub equal_reason: Option<String>,
    pub logged: Option<LoggedOutcome>,
    /// Whether the measured files were kept or discarded, or `None` while that is undecided.
    pub kept: Option<bool>,
}

/// The status and description under which a benchmark run was logged.
#[derive(Clone, Serialize, Deserialize)]
pub struct LoggedOutcome {
    pub status: LoggedStatus,
    pub description: String,
}

/// The way in which a benchmark run failed.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BenchmarkFailure {
    Timeout,
    Crash,
    ChecksFailed,
}

/// What became of the experiment.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum LoggedStatus {
    Keep,
    Discard,
    Crash,
    ChecksFailed,
}

impl LoggedStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Keep => "keep",
            Self::Discard => "discard",
            Self::Crash => "crash",
            Self::ChecksFailed => "checks_failed",
        }
    }
}

impl BenchmarkRun {
    pub fn new(report: &Report, is_benchmark: bool, reason: String) -> Self {
        let failure = match report.outcome {
            Outcome::Timeout => Some(BenchmarkFailure::Timeout),
            // An evaluator that rejects the result counts as a failed check.
            Outcome::Ok => (!report.pass).then_some(BenchmarkFailure::ChecksFailed),
            // Only the benchmark has to print a metric.
            Outcome::InvalidVerdict if !is_benchmark => None,
            _ => Some(BenchmarkFailure::Crash),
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

    /// Returns the status to log. A failure overrides the status that the agent `claimed`.
    pub fn status(&self, claimed: LoggedStatus) -> LoggedStatus {
        match self.failure {
            None => claimed,
            Some(BenchmarkFailure::ChecksFailed) => LoggedStatus::ChecksFailed,
            Some(BenchmarkFailure::Timeout | BenchmarkFailure::Crash) => LoggedStatus::Crash,
        }
    }
}

impl SessionState {
    pub fn new(config: SessionConfig, command: Option<String>, trees: ScopeTrees) -> Self {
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

    /// Returns the state file's path, which differs for each checkout, folder and dialect. `mcp.d` cannot clash with a
    /// mission's storage, since no mission's name has a dot.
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
        stored::replace(path, &serde_json::to_vec(self)?, FileRole::Derived)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn run(&self, id: &str) -> Option<&BenchmarkRun> {
        self.runs.iter().find(|run| run.id == id)
    }

    /// Returns the benchmark run of the latest measurement.
    pub fn measured_run(&self) -> Option<&BenchmarkRun> {
        self.run(&self.measured.as_ref()?.0)
    }

    /// Adds a benchmark run, or replaces the one with its id.
    pub fn remember(&mut self, run: BenchmarkRun) {
        match self.runs.iter_mut().find(|known| known.id == run.id) {
            Some(known) => *known = run,
            None => self.runs.push_back(run),
        }
        if self.runs.len() > RUNS {
            self.runs.pop_front();
        }
    }
}
