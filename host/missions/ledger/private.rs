//! Stores the data that is kept beside the ledger and never exported: holdout results and exchanges with models.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use evaluation::control::error::usage;
use evaluation::files::stored::read_if_there;
use evaluation::values::seed::Seed;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Experiment, History};
use crate::git::ObjectId;

const HOLDOUT_FILE: &str = "holdout.jsonl";
const VERSION: u64 = 1;

/// The result of evaluating one tree on the holdout.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HoldoutResult {
    /// The segment's id (its `folder`). Unlike a segment's number, an id is never reused.
    pub segment: String,
    pub tree: ObjectId,
    /// True for an experiment that would be kept, and false for a best that was evaluated only for comparison.
    pub is_challenger: bool,
    pub seeds: Vec<Seed>,
    pub pass: bool,
    /// The mean score over the seeds, if the tree passed.
    pub score: Option<f64>,
    pub failure: Option<String>,
}

impl History {
    /// Reads all holdout results of the mission, oldest first.
    pub fn holdout_results(&self) -> Result<Vec<HoldoutResult>> {
        let path = self.folder.join(HOLDOUT_FILE);
        let text = read_text(&path)?.unwrap_or_default();
        // A line that a crash left incomplete is skipped. No decision was based on it.
        let lines = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let unreadable = || usage!("{} is damaged, or of a later wasmeval; upgrade, or move it away", path.display());
        let read = |line: Value| HoldoutResult::deserialize(&line).ok().filter(|_| line["version"] == VERSION);
        lines.map(|line| read(line).ok_or_else(unreadable)).collect()
    }

    /// Appends a holdout result and syncs it. The caller must hold the mission's lock.
    pub fn add_holdout_result(&self, result: &HoldoutResult) -> Result<()> {
        let (path, mut line) = (self.folder.join(HOLDOUT_FILE), json!(result));
        line["version"] = VERSION.into();
        let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path);
        // The newline comes first, so that this line cannot join an incomplete line before it.
        let written = file.and_then(|mut file| file.write_all(format!("\n{line}").as_bytes()).and(file.sync_data()));
        written.with_context(|| format!("cannot write {}", path.display()))
    }

    /// Stores what a model or a command was sent and what it answered in one iteration of a run.
    pub fn store_exchange(&self, run: &str, iteration: u64, exchange: &str) -> Result<()> {
        let folder = self.folder.join("exchanges").join(run);
        let written =
            fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(format!("{iteration}.txt")), exchange));
        written.with_context(|| format!("cannot write to {}", folder.display()))
    }

    /// Reads the exchange that produced an experiment, if one was stored.
    pub fn exchange(&self, Experiment { run, iteration, .. }: &Experiment) -> Result<Option<String>> {
        read_text(&self.folder.join(format!("exchanges/{run}/{iteration}.txt")))
    }
}

fn read_text(path: &Path) -> Result<Option<String>> {
    Ok(read_if_there(path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}
