//! `wasmeval cancel` stops the mission's run, which may belong to another process.

use anyhow::Result;
use missions::ledger::RunState;
use missions::search::run;
use serde_json::json;

use super::{Invocation, ProgramExit};

pub fn cancel(invocation: &Invocation) -> Result<ProgramExit> {
    let stopped = run::cancel(".".as_ref(), invocation.mission.as_deref())?;
    invocation.terminal.result(&json!({"cancelled": stopped.is_some(), "run": stopped}), || match &stopped {
        None => "No run is going.".into(),
        Some(RunState { run, end: None, .. }) => format!("The run {} was asked to stop, and has not yet.", run.id),
        Some(RunState { run, .. }) => {
            format!("The run {} has stopped. `wasmeval run --resume` goes on with it.", run.id)
        }
    });
    Ok(ProgramExit::Success)
}
