//! Another tool's log, kept beside a mission's ledger so that the work can go on from it.

use std::path::Path;

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::values::time::Time;
use serde::{Deserialize, Serialize};

use super::OtherLog;
use crate::ledger::{History, LedgerWriter};

const VERSION: u32 = 1;

/// No decision reads it, so it never sets a best.
#[derive(Debug, Serialize, Deserialize)]
pub struct ImportedLog {
    version: u32,
    /// The path that it was read from.
    pub source: String,
    pub time: Time,
    pub log: OtherLog,
}

impl ImportedLog {
    pub fn new(source: &Path, log: OtherLog) -> Self {
        Self { version: VERSION, source: source.display().to_string(), time: Time::now(), log }
    }

    /// Replaces the log that was imported before.
    pub fn store(&self, writer: &LedgerWriter) -> Result<()> {
        writer.import_log(&serde_json::to_vec(self)?)
    }
}

/// The log that was imported into a mission, if any was. Its `log.rows()` are all unverified.
pub fn imported(history: &History) -> Result<Option<ImportedLog>> {
    let Some((path, bytes)) = history.imported_log()? else { return Ok(None) };
    let imported = serde_json::from_slice(&bytes).ok().filter(|imported: &ImportedLog| imported.version == VERSION);
    imported.map(Some).ok_or_else(|| {
        usage!("{} is damaged or from a newer wasmeval; import the log again, or delete it", path.display())
    })
}
