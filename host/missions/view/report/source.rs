//! Reads the source of a report, and detects when the source has changed.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::ledger::of_history;
use super::log::of_log;
use super::{DiffCache, ReportData, ReportFormat};
use crate::git::Repo;
use crate::ledger::History;
use crate::other_logs;

/// The history that a report is made from.
pub enum ReportSource<'a> {
    /// A mission's ledger. It is read without crash recovery, which would take the lock and could make a `try` fail.
    Ledger { repo: &'a Repo, mission: &'a str, diffs: DiffCache },
    /// The path of another tool's log.
    Log(&'a Path),
}

/// A cheap fingerprint of a source, which changes whenever the report would.
#[derive(PartialEq)]
pub enum SourceVersion {
    /// The numbers of experiments and segments in a ledger.
    Counts(u64, u64),
    /// The size and modification time of each file of a log.
    Files(Vec<(u64, SystemTime)>),
}

impl ReportSource<'_> {
    /// Returns the default path of the page. A mission's page goes beside its ledger, where it is in no scope and no
    /// commit.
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
                // Reports get shared, so the title has only the log's name and not the folders above it.
                let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
                let mut report = of_log(&name, &other_logs::read(path)?);
                segment.map_or(Ok(()), |segment| report.narrow(segment))?;
                Ok(report)
            }
        }
    }

    /// Returns the source's current version, or `None` if the ledger cannot be read.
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
