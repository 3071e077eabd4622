//! Remembers which untracked files belong to the user and so never join an experiment. These are the files that existed
//! at a baseline, and the files that a command wrote.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use cap_std::fs::MetadataExt;
use evaluation::files::folder::{self, Folder};
use evaluation::files::stored::{self, FileRole};
use serde::{Deserialize, Serialize};

use crate::git::Repo;

const VERSION: u32 = 1;

/// The stored list of the untracked files that experiments leave out, for one mission in one checkout.
#[derive(Serialize, Deserialize)]
pub struct LeftOutFiles {
    version: u32,
    /// The paths of files and of whole folders.
    paths: BTreeSet<String>,
    /// A file from before this time is left out even if it is not listed, for example because git ignored it then.
    #[serde(default)]
    since: Option<SystemTime>,
}

impl LeftOutFiles {
    /// Reads the list. Returns `None` before the first baseline in this checkout.
    pub fn read(repo: &Repo, mission: &str) -> Option<Self> {
        let stored: Self = serde_json::from_slice(&fs::read(path(repo, mission)).ok()?).ok()?;
        (stored.version == VERSION).then_some(stored)
    }

    /// Adds `paths` to the list, and with `since` also all older files. The caller must hold the mission's lock.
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
