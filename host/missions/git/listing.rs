//! Lists the files of a checkout that are untracked, ignored or modified.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::Result;

use super::Repo;
use super::program::{fields, git, nul_separated, run};

const UNTRACKED: [&str; 4] = ["ls-files", "-z", "--others", "--exclude-standard"];

impl Repo {
    /// Returns the files below these folders that git neither tracks nor ignores.
    pub fn untracked<'a>(&self, folders: impl IntoIterator<Item = &'a str>) -> Result<Vec<String>> {
        let pathspecs: Vec<_> = folders.into_iter().map(|folder| format!(":(top,literal){folder}")).collect();
        if pathspecs.is_empty() {
            return Ok(Vec::new());
        }
        let mut paths = list_files(git(&self.root.path).args(UNTRACKED).arg("--").args(pathspecs))?;
        // Git lists a nested repository as a folder, which is not wanted here.
        paths.retain(|path| !path.ends_with('/'));
        Ok(paths)
    }

    /// Returns the paths that git ignores. A folder that is ignored as a whole is listed once, with a trailing slash.
    pub fn ignored_files(&self) -> Result<Vec<String>> {
        list_files(git(&self.root.path).args(UNTRACKED).args(["--ignored", "--directory"]))
    }

    /// Returns the members of `paths` that git's ignore rules match. The files need not exist.
    pub fn ignored_among<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> Result<BTreeSet<String>> {
        // Git refuses a path that leads through a link, and reads a leading colon as a pattern.
        let unblocked: Vec<_> = paths.into_iter().filter(|path| !self.is_blocked(path)).collect();
        let paths: Vec<_> = unblocked.iter().map(|path| format!("./{path}")).collect();
        if paths.is_empty() {
            return Ok(BTreeSet::new());
        }
        let mut command = git(&self.root.path);
        command.args(["check-ignore", "--no-index", "--stdin", "-z"]);
        let output = run(&mut command, &nul_separated(paths.iter().map(String::as_str)))?;
        let names = fields(&output).map(|path| String::from_utf8_lossy(path.strip_prefix(b"./").unwrap_or(path)));
        Ok(names.map(Into::into).collect())
    }

    /// Returns the tracked files that differ from HEAD. This uses libgit2, because git would run filters to find out.
    pub fn modified(&self) -> Result<Vec<String>> {
        let repository = git2::Repository::open(&self.root.path)?;
        let _settings = self.config.apply_to(&repository)?;
        let statuses = repository.statuses(Some(git2::StatusOptions::new().exclude_submodules(true)))?;
        Ok(statuses.iter().map(|entry| String::from_utf8_lossy(entry.path_bytes()).into_owned()).collect())
    }

    /// Returns the modified and untracked paths, as `git status` would list them.
    pub fn changed_paths(&self) -> Result<Vec<String>> {
        Ok([self.modified()?, self.untracked([""])?].concat())
    }
}

/// Runs a git command that lists paths. Names that are not UTF-8 are left out, since they are never in scope.
fn list_files(command: &mut Command) -> Result<Vec<String>> {
    Ok(fields(&run(command, b"")?).filter_map(|path| String::from_utf8(path.to_vec()).ok()).collect())
}
