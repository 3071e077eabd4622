//! The file that a report goes to, which is never one that holds something else.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Model, chart, page, table};
use crate::error::usage;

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
        let replace = || -> io::Result<()> {
            let folder = self.path.with_file_name("");
            fs::create_dir_all(&folder)?;
            let mut draft =
                tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
            if let Ok(old) = self.path.metadata() {
                draft.as_file().set_permissions(old.permissions())?;
            }
            draft.write_all(contents.as_bytes())?;
            Ok(draft.persist(&self.path).map(drop)?)
        };
        replace().map_err(|error| self.unwritable(&error))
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
            read.map_err(|error| self.unwritable(&error))?;
            // Git may have checked a report out with CRLF.
            head.retain(|byte| *byte != b'\r');
            if head.is_empty() || head.starts_with(start.as_bytes()) {
                return Ok(());
            }
        }
        Err(usage!("{} exists and is not a report of wasmeval; remove it, or name another file", self.path.display()))
    }

    fn unwritable(&self, error: &io::Error) -> anyhow::Error {
        usage!("cannot write {}: {error}; check the path and its permissions", self.path.display())
    }
}
