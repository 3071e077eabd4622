//! `wasmeval export` writes the mission's history to a file that another clone can import.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::{Invocation, ProgramExit};

pub fn export(invocation: &Invocation, file: &Path) -> Result<ProgramExit> {
    let mission = invocation.mission()?;
    let experiments = mission.history()?.export(mission.repo()?, file)?;
    invocation.terminal.result(&json!({"experiments": experiments}), || {
        format!("Wrote {experiments} experiments to {}. In another clone, `wasmeval import` reads it.", file.display())
    });
    Ok(ProgramExit::Success)
}
