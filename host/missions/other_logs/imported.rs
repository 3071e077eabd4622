//! Stores another tool's log beside a mission's ledger, so that the mission can continue that work.

use std::path::Path;

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::values::time::Time;
use serde::{Deserialize, Serialize};

use super::OtherLog;
use crate::ledger::{History, LedgerWriter};

const VERSION: u32 = 1;

/// Another tool's log that was imported into a mission. No decision depends on it, so it never sets the best.
#[derive(Debug, Serialize, Deserialize)]
pub struct ImportedLog {
    version: u32,
    /// The path that the log was read from.
    pub source: String,
    pub time: Time,
    pub log: OtherLog,
}

impl ImportedLog {
    pub fn new(source: &Path, log: OtherLog) -> Self {
        Self { version: VERSION, source: source.display().to_string(), time: Time::now(), log }
    }

    /// Stores this log, replacing any that was imported before.
    pub fn store(&self, writer: &LedgerWriter) -> Result<()> {
        writer.import_log(&serde_json::to_vec(self)?)
    }
}

/// Reads the log that was imported into a mission, if there is one. All of its rows are unverified.
pub fn imported(history: &History) -> Result<Option<ImportedLog>> {
    let Some((path, bytes)) = history.imported_log()? else { return Ok(None) };
    let imported = serde_json::from_slice(&bytes).ok().filter(|imported: &ImportedLog| imported.version == VERSION);
    imported.map(Some).ok_or_else(|| {
        usage!("{} is damaged or from a newer wasmeval; import the log again, or delete it", path.display())
    })
}
