//! What a report is made of, and whether that has changed.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::{DiffCache, ReportData, ReportFormat, of_history, of_log};
use crate::git::Repo;
use crate::ledger::History;
use crate::other_logs;

pub enum ReportSource<'a> {
    /// It is read without recovery, which takes the lock and so could turn a `try` away.
    Ledger { repo: &'a Repo, mission: &'a str, diffs: DiffCache },
    /// Another tool's.
    Log(&'a Path),
}

/// Differs whenever the report would.
#[derive(PartialEq)]
pub enum SourceVersion {
    Counts(u64, u64),
    Files(Vec<(u64, SystemTime)>),
}

impl ReportSource<'_> {
    /// Beside the ledger a page is in no mission's scope, and in no commit.
    pub fn default_output(&self) -> PathBuf {
        match self {
            Self::Ledger { repo, mission, .. } => repo.storage().join(mission).join("report.html"),
            Self::Log(_) => "wasmeval-report.html".into(),
        }
    }

    pub fn read(&mut self, segment: Option<u64>, format: ReportFormat) -> Result<ReportData> {
        match self {
            Self::Ledger { repo, mission, diffs } => {
                let diffs = (format == ReportFormat::Page).then_some((*repo, diffs));
                of_history(mission, &History::read(repo, mission)?, segment, diffs)
            }
            Self::Log(path) => {
                // A report is passed on, and the folders above the log are nobody else's business.
                let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
                let mut model = of_log(&name, &other_logs::read(path)?);
                segment.map_or(Ok(()), |segment| model.narrow(segment))?;
                Ok(model)
            }
        }
    }

    pub fn stamp(&self) -> Option<SourceVersion> {
        match self {
            Self::Ledger { repo, mission, .. } => History::read(repo, mission)
                .ok()
                .map(|it| SourceVersion::Counts(it.state.experiments, it.state.segments)),
            Self::Log(path) => {
                let inside = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
                Some(SourceVersion::Files(
                    inside.chain([path.into()]).filter_map(|file| size_and_time(&file)).collect(),
                ))
            }
        }
    }
}

fn size_and_time(file: &Path) -> Option<(u64, SystemTime)> {
    let file = file.metadata().ok()?;
    Some((file.len(), file.modified().ok()?))
}
