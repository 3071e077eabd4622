//! Remembers which untracked files are the user's, and so join no experiment: those that were there at a
//! baseline, and those that a command wrote.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use cap_std::fs::MetadataExt;
use evaluation::files::folder::{self, Folder};
use evaluation::files::stored;
use evaluation::files::stored::FileRole;
use serde::{Deserialize, Serialize};

use crate::git::Repo;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct LeftOutFiles {
    version: u32,
    /// Files and folders.
    paths: BTreeSet<String>,
    /// An older file is the user's even if it is not listed, as when git ignored it at the time.
    #[serde(default)]
    since: Option<SystemTime>,
}

impl LeftOutFiles {
    /// None before the first baseline in this checkout.
    pub fn read(repo: &Repo, mission: &str) -> Option<Self> {
        let stored: Self = serde_json::from_slice(&fs::read(path(repo, mission)).ok()?).ok()?;
        (stored.version == VERSION).then_some(stored)
    }

    /// Adds `paths`. With `since`, all older files are the user's too. Only for the holder of the mission's lock.
    pub fn add(repo: &Repo, mission: &str, paths: &[String], since: Option<SystemTime>) -> Result<()> {
        let mut record = Self::read(repo, mission).unwrap_or(Self { version: VERSION, paths: BTreeSet::new(), since });
        if since.is_none() && paths.iter().all(|path| record.paths.contains(path)) {
            return Ok(());
        }
        record.paths.extend(paths.iter().cloned());
        record.since = since.or(record.since);
        let path = path(repo, mission);
        stored::replace(&path, &serde_json::to_vec(&record)?, FileRole::Derived)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn contains(&self, root: &Folder, path: &str) -> bool {
        let is_older = |since: SystemTime| {
            let since = since.duration_since(UNIX_EPOCH).unwrap_or_default();
            let since = (since.as_secs() as i64, i64::from(since.subsec_nanos()));
            root.dir.symlink_metadata(path).is_ok_and(|file| (file.ctime(), file.ctime_nsec()) < since)
        };
        folder::ancestors(path).chain([path]).any(|at| self.paths.contains(at)) || self.since.is_some_and(is_older)
    }
}

fn path(repo: &Repo, mission: &str) -> PathBuf {
    repo.storage().join(mission).join(repo.file_of_checkout("left-out"))
}
