//! Chooses between a mission's own history and an imported one, for the commands that have `--imported`.

use anyhow::Result;
use evaluation::control::error::usage;
use missions::ledger::History;
use missions::mission::Mission;
use missions::other_logs::{self, ImportedLog};

/// Returns the imported history if `imported` is set, and otherwise the mission's own.
pub fn choose(mission: &Mission, imported: bool) -> Result<History> {
    let own = mission.history()?;
    if !imported {
        return Ok(own);
    }
    match own.imported()? {
        Some(imported) => Ok(imported),
        None if own.imported_log()?.is_some() => Err(usage!(
            "what was imported is another tool's log, which holds no files to evaluate; `wasmeval try` measures yours"
        )),
        None => Err(usage!("no history has been imported; `wasmeval import FILE` does that")),
    }
}

/// Returns another tool's log if `--imported` refers to one. That flag refers to whatever was imported last.
pub fn imported_log(mission: &Mission, imported: bool) -> Result<Option<ImportedLog>> {
    let history = imported.then(|| mission.history()).transpose()?;
    let history = history.filter(|history| !history.imported_an_export_last());
    history.map_or(Ok(None), |history| other_logs::imported(&history))
}
