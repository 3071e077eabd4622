//! Selects and reads the files in scope of the user's checkout.
//!
//! A file that git does not track belongs to the user and is never read, with two exceptions: the scope names the file
//! exactly, or the file is source code that appeared after the baseline.

use std::collections::{BTreeSet, HashSet};
use std::time::SystemTime;

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::files::folder;
use evaluation::files::tree::Blob;

use super::Mission;
use super::left_out::LeftOutFiles;
use super::protect::ProtectedFiles;
use crate::git::{ObjectId, Snapshot, StagedFiles};
use crate::scope::{file_kind, refuse_link};

/// The paths in scope of a checkout, grouped by why they are or are not part of an experiment.
pub struct SelectedPaths {
    /// The files in scope at HEAD.
    pub committed: Snapshot,
    pub staged: StagedFiles,
    /// The tracked paths, and the untracked paths that count as if they were tracked.
    paths: BTreeSet<String>,
    /// The untracked source files that appeared after the baseline.
    new: Vec<String>,
    /// The other untracked files in scope, which no experiment reads.
    pub left_out: Vec<String>,
    made_at: SystemTime,
}

/// The files in scope of a checkout, stored in git.
pub struct CheckoutFiles {
    pub selection: SelectedPaths,
    pub files: Snapshot,
}

impl Mission {
    /// Finds the paths in scope of the checkout. `head` is the commit that is checked out.
    pub fn select(&self, head: Option<ObjectId>) -> Result<SelectedPaths> {
        let (repo, scope, made_at) = (self.repo()?, self.scope(), SystemTime::now());
        let (committed, mut staged) = (repo.committed(head, scope)?, repo.staged(scope)?);
        let mut paths: BTreeSet<_> = committed.0.keys().chain(staged.files.0.keys()).cloned().collect();
        // After `git rm --cached`, the file on the disk belongs to the user, and the staged removal must stay too.
        for (path, entry) in committed.0.iter().filter(|(path, _)| !scope.names(path) && repo.root.is_file(path)) {
            if staged.files.get(path).is_none() {
                staged.files.set(path, Some(*entry));
                staged.assumed_unchanged.insert(path.clone());
            }
        }
        let folders: HashSet<_> = paths.iter().map(|path| top_folder(path).to_owned()).collect();
        let kinds: HashSet<_> = paths.iter().filter_map(|path| file_kind::extension(path)).collect();
        // If no file in scope was ever committed, the untracked files are all that the mission can start from.
        let is_all_untracked = paths.is_empty();
        let record = LeftOutFiles::read(repo, &self.name);
        let (mut new, mut left_out) = (Vec::new(), Vec::new());
        for path in self.root.untracked(scope)? {
            // The default scope does not extend to top-level folders that contain no tracked source.
            let is_near = !scope.is_lenient() || is_all_untracked || folders.contains(top_folder(&path));
            let is_source = is_near && scope.takes_untracked(&path, &kinds);
            if paths.contains(&path) || scope.names(&path) || (is_source && is_all_untracked) {
                paths.insert(path);
            } else if is_source && record.as_ref().is_some_and(|record| !record.contains(&repo.root, &path)) {
                new.push(path);
            } else {
                left_out.push(path);
            }
        }
        if !scope.is_lenient() {
            new.iter().try_for_each(|path| refuse_link(&repo.root, path))?;
        }
        let all: Vec<_> = paths.iter().chain(&new).map(String::as_str).collect();
        repo.check_filtered_files(&all, scope, &mut staged)?;
        Ok(SelectedPaths { committed, staged, paths, new, left_out, made_at })
    }

    /// Reads the files in scope, and stores their contents in git.
    pub fn checkout(&self, head: Option<ObjectId>) -> Result<CheckoutFiles> {
        let selection = self.select(head)?;
        Ok(CheckoutFiles {
            files: self.repo()?.snapshot_working_files(&selection.all(), &selection.staged)?,
            selection,
        })
    }

    /// Reads the files in scope without storing them. Their paths are relative to the root.
    pub fn read_checkout(&self) -> Result<Vec<(String, Blob)>> {
        let repo = self.repo()?;
        let selection = self.select(repo.head_commit()?)?;
        let files = repo.read_working_files(&selection.all(), &selection.staged)?;
        Ok(files.into_iter().map(|(path, blob)| (path.to_owned(), blob)).collect())
    }

    /// Returns the untracked files in scope that an experiment would not read. Outside git there are none.
    pub fn files_left_out(&self) -> Result<Vec<String>> {
        let Ok(repo) = self.repo() else { return Ok(Vec::new()) };
        Ok(self.select(repo.head_commit()?)?.left_out)
    }

    /// Lists the files in scope briefly, for people to read.
    pub fn outline_of_scope(&self) -> Result<Vec<String>> {
        self.outline(&self.select(self.repo()?.head_commit()?)?.all().into_iter().collect())
    }

    /// Lists the protected files briefly, for people to read.
    pub fn outline_of_protected(&self) -> Result<Vec<String>> {
        self.outline(&ProtectedFiles::read(self)?.paths().collect())
    }

    /// Shortens a list of paths. A folder replaces its files if git tracks no other files in that folder.
    fn outline(&self, paths: &HashSet<&str>) -> Result<Vec<String>> {
        let tracked = self.repo()?.tracked()?;
        let others = tracked.iter().filter(|path| !paths.contains(path.as_str()));
        let mixed: HashSet<_> = others.flat_map(|path| folder::ancestors(path)).collect();
        let shown = |path: &&str| match folder::ancestors(path).find(|folder| !mixed.contains(folder)) {
            Some(folder) if !self.scope().names(path) => format!("{folder}/"),
            _ => (*path).to_owned(),
        };
        Ok(paths.iter().map(shown).collect::<BTreeSet<_>>().into_iter().collect())
    }
}

impl SelectedPaths {
    /// Fails if git has been told to overlook `path`, because such a file must not be changed.
    pub fn require_writable(&self, mission: &Mission, path: &str) -> Result<()> {
        if !self.staged.assumed_unchanged.contains(path) {
            return Ok(());
        }
        Err(usage!(
            "{} has to change, but git overlooks it; widen the sparse checkout, or clear its flag with `git \
             update-index --no-skip-worktree` or `--no-assume-unchanged`",
            mission.root().show(path)
        ))
    }

    fn all(&self) -> Vec<&str> {
        self.paths.iter().chain(&self.new).map(String::as_str).collect()
    }
}

impl CheckoutFiles {
    /// Returns whether these files equal `others`, apart from new untracked files.
    pub fn has_only_added_to(&self, others: &Snapshot) -> bool {
        let is_new = |path: &str| self.selection.new.iter().any(|new| new == path);
        others.edits_to(&self.files).into_iter().all(|(path, _)| is_new(path) && others.get(path).is_none())
    }

    /// Removes the new untracked files from the experiment, and treats them as the user's.
    pub fn leave_out_new_files(&mut self) {
        self.selection.new.iter().for_each(|path| self.files.set(path, None));
        self.selection.left_out.append(&mut self.selection.new);
    }

    /// Stores which files are left out now, so that they stay left out. The caller must hold the mission's lock.
    pub fn remember_left_out(&self, mission: &Mission) -> Result<()> {
        let SelectedPaths { left_out, new, made_at, .. } = &self.selection;
        let repo = mission.repo()?;
        let is_first = LeftOutFiles::read(repo, &mission.name).is_none();
        LeftOutFiles::add(repo, &mission.name, left_out, (is_first && new.is_empty()).then_some(*made_at))
    }

    /// Marks the untracked files that appeared after the checkout was read as left out. Such files are either a
    /// command's output or the user's.
    pub fn remember_outputs(&self, mission: &Mission) -> Result<()> {
        let mut appeared = mission.root.untracked(mission.scope())?;
        appeared.retain(|path| self.files.get(path).is_none());
        LeftOutFiles::add(mission.repo()?, &mission.name, &appeared, None)
    }
}

/// Returns the first folder of `path`, or an empty string for a file at the root.
fn top_folder(path: &str) -> &str {
    folder::ancestors(path).next().unwrap_or_default()
}
