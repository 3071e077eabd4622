//! `export` and `import`.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::{Exit, Session, foreign};
use crate::history::{History, Writer};

pub fn export(session: &Session, file: &Path) -> Result<Exit> {
    let mission = session.mission()?;
    let experiments = mission.history()?.export(mission.repo()?, file)?;
    session.terminal.result(&json!({"experiments": experiments}), || {
        format!("Wrote {experiments} experiments to {}. In another clone, `wasmeval import` reads it.", file.display())
    });
    Ok(Exit::Success)
}

pub fn import(session: &Session, file: &Path) -> Result<Exit> {
    if !History::is_export(file) {
        return foreign::import(session, file);
    }
    let mission = session.mission()?;
    let repo = mission.repo()?;
    let experiments = Writer::open(repo, &mission.name, "an import")?.import(repo, &mission.name, file)?;
    session.terminal.result(&json!({"experiments": experiments}), || {
        format!("Imported {experiments} experiments, unverified. `wasmeval verify --imported` checks them.")
    });
    Ok(Exit::Success)
}
