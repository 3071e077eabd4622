//! Which files of a checkout git tracks, ignores, or sees as changed.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::Result;

use super::Repo;
use super::program::{ask, fields, git, list};

const UNTRACKED: [&str; 4] = ["ls-files", "-z", "--others", "--exclude-standard"];

impl Repo {
    /// The files below these folders that git neither tracks nor ignores.
    pub fn untracked<'a>(&self, folders: impl IntoIterator<Item = &'a str>) -> Result<Vec<String>> {
        let places: Vec<_> = folders.into_iter().map(|folder| format!(":(top,literal){folder}")).collect();
        if places.is_empty() {
            return Ok(Vec::new());
        }
        let mut paths = list_files(git(&self.root.path).args(UNTRACKED).arg("--").args(places))?;
        // A repository inside this one is listed as a folder.
        paths.retain(|path| !path.ends_with('/'));
        Ok(paths)
    }

    /// What git ignores in the checkout. A folder that is ignored whole is listed once, with a slash.
    pub fn ignored_files(&self) -> Result<Vec<String>> {
        list_files(git(&self.root.path).args(UNTRACKED).args(["--ignored", "--directory"]))
    }

    /// Those of `paths` that git's rules ignore. They need not exist.
    pub fn ignored_among<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> Result<BTreeSet<String>> {
        // Git refuses a path that leads through a link, and reads a leading colon as a pattern.
        let askable: Vec<_> = paths.into_iter().filter(|path| !self.is_blocked(path)).collect();
        let paths: Vec<_> = askable.iter().map(|path| format!("./{path}")).collect();
        if paths.is_empty() {
            return Ok(BTreeSet::new());
        }
        let mut command = git(&self.root.path);
        command.args(["check-ignore", "--no-index", "--stdin", "-z"]);
        let answer = ask(&mut command, &list(paths.iter().map(String::as_str)))?;
        let names = fields(&answer).map(|path| String::from_utf8_lossy(path.strip_prefix(b"./").unwrap_or(path)));
        Ok(names.map(Into::into).collect())
    }

    /// The tracked files that are not as HEAD has them. libgit2 is asked, since git would run filters to tell.
    pub fn modified(&self) -> Result<Vec<String>> {
        let repository = git2::Repository::open(&self.root.path)?;
        let _settings = self.config.lend_to(&repository)?;
        let statuses = repository.statuses(Some(git2::StatusOptions::new().exclude_submodules(true)))?;
        Ok(statuses.iter().map(|entry| String::from_utf8_lossy(entry.path_bytes()).into_owned()).collect())
    }

    /// What `git status` lists.
    pub fn changed_paths(&self) -> Result<Vec<String>> {
        Ok([self.modified()?, self.untracked([""])?].concat())
    }
}

/// A name that is not UTF-8 is never in scope, so it is left out.
fn list_files(command: &mut Command) -> Result<Vec<String>> {
    Ok(fields(&ask(command, b"")?).filter_map(|path| String::from_utf8(path.to_vec()).ok()).collect())
}
