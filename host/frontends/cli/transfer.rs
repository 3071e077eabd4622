//! `export` and `import`.

use std::path::Path;

use anyhow::Result;
use missions::ledger::{History, LedgerWriter};
use serde_json::json;

use super::{Invocation, ProgramExit, other_logs};

pub fn export(session: &Invocation, file: &Path) -> Result<ProgramExit> {
    let mission = session.mission()?;
    let experiments = mission.history()?.export(mission.repo()?, file)?;
    session.terminal.result(&json!({"experiments": experiments}), || {
        format!("Wrote {experiments} experiments to {}. In another clone, `wasmeval import` reads it.", file.display())
    });
    Ok(ProgramExit::Success)
}

pub fn import(session: &Invocation, file: &Path) -> Result<ProgramExit> {
    if !History::is_export(file) {
        return other_logs::import(session, file);
    }
    let mission = session.mission()?;
    let repo = mission.repo()?;
    let experiments = LedgerWriter::open(repo, &mission.name, "an import")?.import(repo, &mission.name, file)?;
    session.terminal.result(&json!({"experiments": experiments}), || {
        format!("Imported {experiments} experiments, unverified. `wasmeval verify --imported` checks them.")
    });
    Ok(ProgramExit::Success)
}
