//! Writes a report to a file, but never over a file that is not an earlier report.

use std::path::{Path, PathBuf};

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::files::output;
use evaluation::files::stored::{self, ReadableBy};

use super::{ReportData, chart, page, table};

/// The format of a report: an HTML page, an SVG chart or a CSV table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReportFormat {
    Page,
    Chart,
    Table,
}

/// The file that a report is written to, and the format that its extension selects.
pub struct ReportFile {
    /// The absolute path. Links are resolved if the file exists.
    pub path: PathBuf,
    pub format: ReportFormat,
}

impl ReportFile {
    pub fn new(path: &Path) -> Result<Self> {
        let format = match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "html" | "htm" => ReportFormat::Page,
            "svg" => ReportFormat::Chart,
            "csv" => ReportFormat::Table,
            _ => return Err(usage!("{} names no format; end it with .html, .svg or .csv", path.display())),
        };
        let output = Self { path: path.canonicalize().or_else(|_| std::path::absolute(path))?, format };
        output.refuse_other_contents()?;
        Ok(output)
    }

    /// Replaces the file atomically, so that a reader never sees a partial report.
    pub fn write(&self, report: &ReportData, is_live: bool) -> Result<()> {
        let contents = match self.format {
            ReportFormat::Page => page::render(report, is_live)?,
            ReportFormat::Chart => chart::render(report),
            ReportFormat::Table => table::render(report)?,
        };
        self.refuse_other_contents()?;
        stored::replace_users_file(&self.path, contents.as_bytes(), ReadableBy::Anyone)
    }

    fn refuse_other_contents(&self) -> Result<()> {
        let start = match self.format {
            ReportFormat::Page => page::START,
            ReportFormat::Chart => chart::START,
            ReportFormat::Table => table::START,
        };
        output::require_replaceable(&self.path, "a report of wasmeval", |file| output::starts_with(file, start))
    }
}
