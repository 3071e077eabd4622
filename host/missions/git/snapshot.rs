//! Snapshots of the files in scope, and the git trees that hold them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::files::folder;
use evaluation::files::tree::{Blob, Tree};
use git2::{FileMode, ObjectType, Oid};

use super::{ObjectId, Repo};
use crate::scope::Scope;

/// A regular file as git stores it: the id of its contents, and its executable bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileEntry {
    pub id: ObjectId,
    pub executable: bool,
}

impl FileEntry {
    /// Returns `None` if `mode` is not that of a regular file, as for a link or a submodule.
    pub(super) fn new(id: Oid, mode: u32) -> Option<Self> {
        (mode & 0o170_000 == 0o100_000).then_some(Self { id: ObjectId(id), executable: mode & 0o100 != 0 })
    }

    pub(super) fn mode(self) -> FileMode {
        if self.executable { FileMode::BlobExecutable } else { FileMode::Blob }
    }
}

/// One version of a set of regular files, by their paths from the repository's root.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot(pub BTreeMap<String, FileEntry>);

/// A path and its new entry, where `None` deletes the file.
pub(super) type FileEdit<'a> = (&'a str, Option<FileEntry>);

impl Snapshot {
    pub fn get(&self, path: &str) -> Option<FileEntry> {
        self.0.get(path).copied()
    }

    pub fn set(&mut self, path: &str, entry: Option<FileEntry>) {
        match entry {
            Some(entry) => self.0.insert(path.to_owned(), entry),
            None => self.0.remove(path),
        };
    }

    /// Returns the edits that turn this snapshot into `other`, sorted by path.
    pub fn edits_to<'a>(&'a self, other: &'a Self) -> Vec<FileEdit<'a>> {
        let paths: BTreeSet<&str> = self.0.keys().chain(other.0.keys()).map(String::as_str).collect();
        paths.into_iter().filter(|path| self.get(path) != other.get(path)).map(|path| (path, other.get(path))).collect()
    }

    pub fn changed_paths(&self, other: &Self) -> Vec<String> {
        self.edits_to(other).into_iter().map(|(path, _)| path.to_owned()).collect()
    }
}

impl Repo {
    pub fn store_blob(&self, bytes: &[u8]) -> Result<ObjectId> {
        self.write(ObjectType::Blob, bytes)
    }

    pub fn blob(&self, id: ObjectId) -> Result<Blob> {
        Ok(Blob::new(&*self.read(id, ObjectType::Blob)?))
    }

    /// Writes a tree that holds these files and nothing else.
    pub fn store(&self, snapshot: &Snapshot) -> Result<ObjectId> {
        self.edit_tree(None, &Snapshot::default().edits_to(snapshot))
    }

    /// Reads a tree that [`Repo::store`] wrote.
    pub fn snapshot(&self, tree: ObjectId) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        self.collect(tree, "", None, &mut snapshot, &mut 0)?;
        Ok(snapshot)
    }

    /// Returns the files in scope at a commit. Without a commit, as on a new branch, the snapshot is empty.
    pub fn committed(&self, commit: Option<ObjectId>, scope: &Scope) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        if let Some(commit) = commit {
            self.collect(self.tree_of(commit)?, "", Some(scope), &mut snapshot, &mut 0)?;
        }
        Ok(snapshot)
    }

    /// Reads the snapshot's files that are below `folder`, with their paths relative to that folder.
    pub fn contents(&self, snapshot: &Snapshot, folder: &str) -> Result<Tree> {
        let files = snapshot.0.iter().filter_map(|(path, entry)| Some((folder::below(folder, path)?, entry)));
        let mut total = folder::ReadTotal::default();
        let read = |(path, entry): (&str, &FileEntry)| {
            self.root.count(path, self.size(entry.id)?, &mut total)?;
            Ok((path.to_owned(), self.blob(entry.id)?))
        };
        files.map(read).collect()
    }

    fn collect(
        &self,
        tree: ObjectId,
        folder: &str,
        scope: Option<&Scope>,
        snapshot: &mut Snapshot,
        folders: &mut usize,
    ) -> Result<()> {
        // Folders are counted, because a few nested trees that each contain the next twice expand to billions.
        *folders += 1;
        if folder.matches('/').count() > 4 * folder::MAX_DEPTH || snapshot.0.len().max(*folders) > folder::MAX_FILES {
            return Err(usage!("the files in scope are too many or too deep at {folder}; narrow `scope`"));
        }
        for (name, child) in self.children(tree)? {
            // A name that is not UTF-8 is never in scope, so it is skipped.
            let Ok(name) = str::from_utf8(&name) else { continue };
            if matches!(name, "." | "..") {
                continue;
            }
            let path = folder::join(folder, name);
            if child.is_folder() {
                if scope.is_none_or(|scope| scope.reaches_into(&path)) {
                    self.collect(child.id, &path, scope, snapshot, folders)?;
                }
            } else if scope.is_none_or(|scope| scope.contains(&path)) {
                snapshot.set(&path, FileEntry::new(child.id.0, child.mode));
            }
        }
        Ok(())
    }
}
