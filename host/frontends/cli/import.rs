//! `wasmeval import` reads an exported history, or another tool's log.

use std::path::Path;

use anyhow::Result;
use missions::ledger::{History, LedgerWriter};
use serde_json::json;

use super::{Invocation, ProgramExit, other_logs};

pub fn import(invocation: &Invocation, file: &Path) -> Result<ProgramExit> {
    if !History::is_export(file) {
        return other_logs::import(invocation, file);
    }
    let mission = invocation.mission()?;
    let repo = mission.repo()?;
    let experiments = LedgerWriter::open(repo, &mission.name, "an import")?.import(repo, &mission.name, file)?;
    invocation.terminal.result(&json!({"experiments": experiments}), || {
        format!("Imported {experiments} experiments, unverified. `wasmeval verify --imported` checks them.")
    });
    Ok(ProgramExit::Success)
}
