//! The file that a report goes to, which is never one that holds something else.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Model, chart, page, table};
use crate::error::usage;
use crate::output;
use crate::stored::{self, Readers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Page,
    Chart,
    Table,
}

pub struct Output {
    /// Absolute, and past any link if the file exists.
    pub path: PathBuf,
    pub format: Format,
}

impl Output {
    pub fn new(path: &Path) -> Result<Self> {
        let format = match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "html" | "htm" => Format::Page,
            "svg" => Format::Chart,
            "csv" => Format::Table,
            _ => return Err(usage!("{} names no format; end it with .html, .svg or .csv", path.display())),
        };
        let output = Self { path: path.canonicalize().or_else(|_| std::path::absolute(path))?, format };
        output.refuse_other_contents()?;
        Ok(output)
    }

    /// A reader sees the old report or the new one, never a part.
    pub fn write(&self, model: &Model, is_live: bool) -> Result<()> {
        let contents = match self.format {
            Format::Page => page::render(model, is_live)?,
            Format::Chart => chart::render(model),
            Format::Table => table::render(model)?,
        };
        self.refuse_other_contents()?;
        stored::replace_users_file(&self.path, contents.as_bytes(), Readers::Anyone)
    }

    fn refuse_other_contents(&self) -> Result<()> {
        let start = match self.format {
            Format::Page => page::START,
            Format::Chart => chart::START,
            Format::Table => table::START,
        };
        output::require_replaceable(&self.path, "a report of wasmeval", |file| output::starts_with(file, start))
    }
}
