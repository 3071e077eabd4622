//! What lies beside the ledger and is never exported: the holdout's results, and exchanges with models.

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

const HOLDOUT: &str = "holdout.jsonl";
const VERSION: u64 = 1;

/// How one tree did on the holdout.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HoldoutResult {
    /// The segment's id, which unlike its number is never used again.
    pub segment: String,
    pub tree: ObjectId,
    /// False for a best that was only evaluated to be compared with.
    pub is_challenger: bool,
    pub seeds: Vec<Seed>,
    pub pass: bool,
    /// The mean over the seeds, if it passed.
    pub score: Option<f64>,
    pub failure: Option<String>,
}

impl History {
    pub fn consultations(&self) -> Result<Vec<HoldoutResult>> {
        let path = self.folder.join(HOLDOUT);
        let text = read_text(&path)?.unwrap_or_default();
        // A line that a crash tore was never acted on.
        let lines = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let unreadable = || usage!("{} is damaged, or of a later wasmeval; upgrade, or move it away", path.display());
        let read = |line: Value| HoldoutResult::deserialize(&line).ok().filter(|_| line["version"] == VERSION);
        lines.map(|line| read(line).ok_or_else(unreadable)).collect()
    }

    /// Only for the holder of the mission's lock.
    pub fn add_consultation(&self, consultation: &HoldoutResult) -> Result<()> {
        let (path, mut line) = (self.folder.join(HOLDOUT), json!(consultation));
        line["version"] = VERSION.into();
        let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path);
        // It starts with a line's end, so that a torn line cannot swallow it.
        let written = file.and_then(|mut file| file.write_all(format!("\n{line}").as_bytes()).and(file.sync_data()));
        written.with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn store_exchange(&self, run: &str, iteration: u64, exchange: &str) -> Result<()> {
        let folder = self.folder.join("exchanges").join(run);
        let written =
            fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(format!("{iteration}.txt")), exchange));
        written.with_context(|| format!("cannot write to {}", folder.display()))
    }

    pub fn exchange(&self, Experiment { run, iteration, .. }: &Experiment) -> Result<Option<String>> {
        read_text(&self.folder.join(format!("exchanges/{run}/{iteration}.txt")))
    }
}

fn read_text(path: &Path) -> Result<Option<String>> {
    Ok(read_if_there(path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}
