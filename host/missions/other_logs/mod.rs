//! Reads the logs of other autoresearch tools into one form, [`OtherLog`]. Nothing in such a log has been verified.
//!
//! Agents write many of these logs by hand, so fields are found by name and not by position. A line that cannot be read
//! is counted as skipped, and a value that could be read in two ways is an error.
//!
//! `records` reads JSON logs, `table` and `columns` read tables, and `omc` reads the files of oh-my-claudecode. They
//! all parse values with `cells` and collect rows with `builder`. `imported` stores a log beside a mission's ledger,
//! and `summary` counts its rows.

mod builder;
mod cells;
mod columns;
mod imported;
mod log;
mod omc;
mod records;
mod summary;
mod table;

use std::path::Path;

use anyhow::Result;
use builder::LogBuilder;
use evaluation::control::error::usage;
use evaluation::files::folder::Folder;
use evaluation::values::encoding;
pub use imported::{ImportedLog, imported};
pub use log::{DirectionBasis, LogRow, LogSegment, LogTool, OtherLog, RowStatus};
pub use omc::OWN_LOG_TITLE;
pub use summary::{LogSummary, RowCounts, SegmentScores, SegmentSummary};

const MAX_BYTES: u64 = 256 << 20;

/// Reads the log of another autoresearch tool, which is recognised by its contents and not by its name. `LogTool` lists
/// the tools. `path` may also be the folder of one run of oh-my-claudecode.
pub fn read(path: &Path) -> Result<OtherLog> {
    let builder = if path.is_dir() { omc::read_folder(path)? } else { read_file(path)? };
    builder.finish().ok_or_else(|| {
        usage!(
            "{} holds no experiments in a form that is known here; name a JSON Lines log, an iteration-ledger.json, \
             a table whose header has a `status` column, or for `import` what `wasmeval export` wrote",
            path.display()
        )
    })
}

fn read_file(path: &Path) -> Result<LogBuilder> {
    let (text, is_exact) = read_text(path)?;
    let mut builder = parse(&text).map_err(|fault| usage!("{}: {fault}", path.display()))?;
    if !is_exact {
        builder.warn("some bytes are not UTF-8 and show as \u{fffd}; save the file as UTF-8 to see them".into());
    }
    Ok(builder)
}

fn parse(text: &str) -> Result<LogBuilder, String> {
    if let Some(builder) = records::parse(text)? {
        return Ok(builder);
    }
    table::parse(text)?.map_or_else(|| omc::parse_decision_log(text), Ok)
}

/// Reads a file's text with `\n` line endings, and returns whether every byte could be decoded. Bad bytes are not an
/// error, because a log whose writer died may end in the middle of a character.
fn read_text(path: &Path) -> Result<(String, bool)> {
    if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
        return Err(usage!("{} is over the limit of 256 MiB for a log; name a part of it", path.display()));
    }
    let (folder, name) = Folder::open_parent(path)?;
    let blob = folder.read(&name)?;
    let decoded = encoding::decode(blob.bytes());
    let is_exact = decoded.is_some();
    let text = decoded.unwrap_or_else(|| encoding::decode_lossy(blob.bytes()));
    Ok((text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{feff}', ""), is_exact))
}
