//! The root of a mission, and the lists of its tracked and untracked files.

use std::collections::HashSet;

use anyhow::Result;
use evaluation::files::folder::Folder;

use crate::git::Repo;
use crate::scope::Scope;

/// The folder that all of a mission's paths must stay inside: a git checkout, or a plain folder.
pub enum MissionRoot {
    Repo(Repo),
    /// Outside git, a mission can only be evaluated. All of its files count as tracked.
    Folder(Folder),
}

impl MissionRoot {
    pub fn as_folder(&self) -> &Folder {
        match self {
            Self::Repo(repo) => &repo.root,
            Self::Folder(folder) => folder,
        }
    }

    pub fn is_ignored(&self, path: &str) -> bool {
        matches!(self, Self::Repo(repo) if repo.ignored_among([path]).is_ok_and(|ignored| !ignored.is_empty()))
    }

    /// Returns the tracked files in `scope`, sorted. In a checkout, some of them may be missing from the disk.
    pub fn tracked(&self, scope: &Scope) -> Result<Vec<String>> {
        match self {
            Self::Repo(repo) => Ok(repo.tracked()?.into_iter().filter(|path| scope.contains(path)).collect()),
            Self::Folder(root) => scope.find(root),
        }
    }

    /// Returns the untracked files in `scope`, sorted. A file that git ignores counts only if `scope` names it exactly.
    pub fn untracked(&self, scope: &Scope) -> Result<Vec<String>> {
        let Self::Repo(repo) = self else { return Ok(Vec::new()) };
        scope.require_plain_starts(&repo.root)?;
        let (files, mut folders): (Vec<_>, Vec<_>) = scope.starts().partition(|start| repo.root.is_file(start));
        folders.retain(|start| start.is_empty() || repo.root.dir.is_dir(start));
        let mut found = repo.untracked(folders)?;
        if !files.is_empty() {
            let tracked: HashSet<_> = repo.tracked()?.into_iter().collect();
            found.extend(files.into_iter().filter(|path| !tracked.contains(*path)).map(str::to_owned));
        }
        found.retain(|path| scope.contains(path));
        found.sort();
        found.dedup();
        Ok(found)
    }
}
