//! The file that a report goes to, which is never one that holds something else.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Model, chart, page, table};
use crate::error::usage;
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
        let Ok(found) = self.path.symlink_metadata() else { return Ok(()) };
        let start = match self.format {
            Format::Page => page::START,
            Format::Chart => chart::START,
            Format::Table => table::START,
        };
        if found.is_file() {
            let mut head = Vec::new();
            let read = File::open(&self.path).and_then(|file| file.take(512).read_to_end(&mut head));
            read.map_err(|error| stored::unwritable(&self.path, &error))?;
            // Git may have checked a report out with CRLF.
            head.retain(|byte| *byte != b'\r');
            if head.is_empty() || head.starts_with(start.as_bytes()) {
                return Ok(());
            }
        }
        Err(usage!("{} exists and is not a report of wasmeval; remove it, or name another file", self.path.display()))
    }
}
