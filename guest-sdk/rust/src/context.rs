//! What a mutator is told about the search.

use crate::{Result, Value};
use serde::{Deserialize, de::DeserializeOwned};
use std::collections::BTreeMap;

/// The state of a search.
///
/// A test starts from the default: iteration 1, seed 0, higher scores win and all else is empty.
#[derive(Clone, Debug)]
pub struct Context {
    pub(crate) seed: u128,
    pub(crate) params: String,
    pub(crate) goal: String,
    pub(crate) direction: Direction,
    pub(crate) iteration: u64,
    pub(crate) files: BTreeMap<String, Vec<u8>>,
    pub(crate) parent: Experiment,
    pub(crate) history: Vec<Experiment>,
}

/// Which scores win.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// A higher score is better.
    Higher,
    /// A lower score is better.
    Lower,
}

/// An earlier attempt and what came of it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Experiment {
    /// Its number in the ledger.
    pub number: u64,
    /// What it changed.
    pub description: String,
    /// `baseline`, `keep` or `discard`.
    pub decision: String,
    /// Why that was decided.
    pub reason: String,
    /// `ok` if the evaluator gave a verdict, and otherwise what went wrong.
    pub outcome: String,
    /// Whether it passed.
    pub pass: bool,
    /// Its score, if it has one.
    pub score: Option<f64>,
    /// The evaluator's further figures.
    pub metrics: BTreeMap<String, f64>,
    /// The evaluator's advice.
    pub feedback: String,
}

impl Context {
    /// A seed that is new for each experiment.
    pub fn seed(&self) -> u128 {
        self.seed
    }

    /// Decodes the mission's `[mutator.params]`.
    pub fn params<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.params).map_err(|error| format!("bad [mutator.params]: {error}"))?)
    }

    /// The text of `mission.md`.
    pub fn goal(&self) -> &str {
        &self.goal
    }

    /// Which scores win.
    pub fn direction(&self) -> Direction {
        self.direction
    }

    /// The number of this experiment in its run, counted from 1.
    pub fn iteration(&self) -> u64 {
        self.iteration
    }

    /// The paths and contents of the parent's files in scope, sorted by path.
    pub fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.files.iter().map(|(path, bytes)| (&**path, &**bytes))
    }

    /// One of the parent's files as text. It is an error if it is absent or not UTF-8.
    pub fn text(&self, path: &str) -> Result<&str> {
        let Some(bytes) = self.files.get(path) else {
            return Err(format!("{path} is not among the files in scope").into());
        };
        Ok(str::from_utf8(bytes).map_err(|error| format!("{path} is not text: {error}"))?)
    }

    /// The experiment of the candidate to improve.
    pub fn parent(&self) -> &Experiment {
        &self.parent
    }

    /// The latest experiments, at most 20 and the oldest first.
    pub fn history(&self) -> &[Experiment] {
        &self.history
    }

    /// Sets the seed.
    #[must_use]
    pub fn with_seed(self, seed: u128) -> Self {
        Self { seed, ..self }
    }

    /// Sets the params to a JSON object.
    #[must_use]
    pub fn with_params(mut self, params: Value) -> Self {
        self.params = params.to_string();
        self
    }

    /// Sets the goal.
    #[must_use]
    pub fn with_goal(mut self, goal: impl Into<String>) -> Self {
        self.goal = goal.into();
        self
    }

    /// Sets the direction.
    #[must_use]
    pub fn with_direction(self, direction: Direction) -> Self {
        Self { direction, ..self }
    }

    /// Sets the iteration.
    #[must_use]
    pub fn with_iteration(self, iteration: u64) -> Self {
        Self { iteration, ..self }
    }

    /// Adds or replaces a file in scope.
    #[must_use]
    pub fn with_file(mut self, path: impl Into<String>, contents: impl Into<Vec<u8>>) -> Self {
        self.files.insert(path.into(), contents.into());
        self
    }

    /// Sets the parent's experiment.
    #[must_use]
    pub fn with_parent(self, parent: Experiment) -> Self {
        Self { parent, ..self }
    }

    /// Sets the history.
    #[must_use]
    pub fn with_history(self, history: Vec<Experiment>) -> Self {
        Self { history, ..self }
    }
}

impl Default for Context {
    fn default() -> Self {
        Self {
            seed: 0,
            params: "{}".into(),
            goal: String::new(),
            direction: Direction::Higher,
            iteration: 1,
            files: BTreeMap::new(),
            parent: Experiment::default(),
            history: Vec::new(),
        }
    }
}
