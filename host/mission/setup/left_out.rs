//! What a scope of the whole repository leaves out: the user's untracked files, and what commands wrote.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::history::Repo;
use crate::stored;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    paths: BTreeSet<String>,
}

/// Without a record that can be read, all that is untracked now. That can lose nothing.
pub fn read(repo: &Repo, mission: &str) -> Result<Vec<String>> {
    stored(repo, mission).map_or_else(|| repo.files_apart(), |paths| Ok(paths.into_iter().collect()))
}

/// Adds to the record, which it begins if there is none.
pub fn add(repo: &Repo, mission: &str, paths: &[String]) -> Result<()> {
    let known = stored(repo, mission);
    if known.as_ref().is_some_and(|known| paths.iter().all(|path| known.contains(path))) {
        return Ok(());
    }
    write(repo, mission, known.into_iter().flatten().chain(paths.iter().cloned()).collect())
}

pub fn write(repo: &Repo, mission: &str, paths: BTreeSet<String>) -> Result<()> {
    let (path, bytes) = (path(repo, mission), serde_json::to_vec(&Stored { version: VERSION, paths })?);
    let written = fs::create_dir_all(repo.storage().join(mission)).and_then(|()| stored::replace_file(&path, &bytes));
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn stored(repo: &Repo, mission: &str) -> Option<BTreeSet<String>> {
    let stored: Stored = serde_json::from_slice(&fs::read(path(repo, mission)).ok()?).ok()?;
    (stored.version == VERSION).then_some(stored.paths)
}

fn path(repo: &Repo, mission: &str) -> PathBuf {
    repo.storage().join(mission).join(repo.file_of_checkout("left-out"))
}
