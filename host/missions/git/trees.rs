//! Reads and edits git's tree objects. libgit2's code is not used, because it cannot see objects buffered in memory.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use git2::{FileMode, ObjectType, Oid};

use super::snapshot::FileEdit;
use super::{ObjectId, Repo};

const FOLDER_MODE: u32 = 0o040_000;
const ID_LENGTH: usize = 20;

/// One entry of a git tree: a file, folder, link or submodule.
#[derive(Clone, Copy)]
pub(super) struct TreeChild {
    pub id: ObjectId,
    pub mode: u32,
}

impl TreeChild {
    pub fn is_folder(self) -> bool {
        self.mode & 0o170_000 == FOLDER_MODE
    }
}

/// The entries of a git tree by name. A name need not be UTF-8.
type TreeChildren = BTreeMap<Vec<u8>, TreeChild>;

impl Repo {
    pub(super) fn children(&self, tree: ObjectId) -> Result<TreeChildren> {
        parse(&self.read(tree, ObjectType::Tree)?).with_context(|| format!("the git tree {tree} is damaged"))
    }

    /// Applies `edits` to the tree `base`, and writes the result. Only the folders on the edited paths are read.
    pub(super) fn edit_tree(&self, base: Option<ObjectId>, edits: &[FileEdit<'_>]) -> Result<ObjectId> {
        self.write(ObjectType::Tree, &serialise(&self.edit_folder(base, edits)?))
    }

    fn edit_folder(&self, base: Option<ObjectId>, edits: &[FileEdit<'_>]) -> Result<TreeChildren> {
        let mut children = base.map(|base| self.children(base)).transpose()?.unwrap_or_default();
        let mut inner: BTreeMap<&str, Vec<FileEdit<'_>>> = BTreeMap::new();
        let mut files = Vec::new();
        for (path, entry) in edits {
            match (path.split_once('/'), entry) {
                (Some((name, rest)), _) => inner.entry(name).or_default().push((rest, *entry)),
                (None, Some(entry)) => files.push((path, TreeChild { id: entry.id, mode: entry.mode().into() })),
                (None, None) => drop(children.remove(path.as_bytes())),
            }
        }
        // The order is removals, folders, files, so that a file can replace a folder and a folder a file.
        for (name, edits) in inner {
            let existing = children.get(name.as_bytes()).filter(|child| child.is_folder()).map(|child| child.id);
            let folder = self.edit_folder(existing, &edits)?;
            if !folder.is_empty() {
                let id = self.write(ObjectType::Tree, &serialise(&folder))?;
                self.insert(&mut children, name, TreeChild { id, mode: FOLDER_MODE })?;
            } else if existing.is_some() {
                children.remove(name.as_bytes());
            }
        }
        files.into_iter().try_for_each(|(name, file)| self.insert(&mut children, name, file))?;
        Ok(children)
    }

    fn insert(&self, children: &mut TreeChildren, name: &str, child: TreeChild) -> Result<()> {
        // Let libgit2 reject the names that some file system treats as `.git`. The submodule mode makes it check only
        // the name, and not whether the object exists.
        self.git.treebuilder(None)?.insert(name, child.id.0, FileMode::Commit.into())?;
        children.insert(name.into(), child);
        Ok(())
    }
}

fn parse(mut bytes: &[u8]) -> Option<TreeChildren> {
    let mut children = TreeChildren::new();
    while !bytes.is_empty() {
        let (label, rest) = split_at_byte(bytes, 0)?;
        let ((mode, name), (id, rest)) = (split_at_byte(label, b' ')?, rest.split_at_checked(ID_LENGTH)?);
        let mode = u32::from_str_radix(str::from_utf8(mode).ok()?, 8).ok()?;
        children.insert(name.to_vec(), TreeChild { id: ObjectId(Oid::from_bytes(id).ok()?), mode });
        bytes = rest;
    }
    Some(children)
}

fn split_at_byte(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = bytes.iter().position(|byte| *byte == separator)?;
    Some((&bytes[..at], &bytes[at + 1..]))
}

fn serialise(children: &TreeChildren) -> Vec<u8> {
    let mut children: Vec<_> = children.iter().collect();
    // Git sorts a folder as if its name ended with a slash.
    children.sort_by_cached_key(|(name, child)| [&name[..], if child.is_folder() { &b"/"[..] } else { b"" }].concat());
    let line = |(name, child): (&Vec<u8>, &TreeChild)| {
        [format!("{:o} ", child.mode).as_bytes(), name, b"\0", child.id.0.as_bytes()].concat()
    };
    children.into_iter().flat_map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::{FileEntry, Snapshot};

    #[test]
    fn a_tree_is_the_one_that_libgit2_writes() {
        let folder = tempfile::tempdir().unwrap();
        let repo = Repo::create(folder.path()).unwrap();
        let id = repo.store_blob(b"text").unwrap();
        let (mut snapshot, mut theirs) = (Snapshot::default(), git2::build::TreeUpdateBuilder::new());
        for (path, executable) in [("a/b", true), ("a.b", false), ("a0", true), ("a-/é b/c", false), ("B", false)] {
            let entry = FileEntry { id, executable };
            snapshot.set(path, Some(entry));
            theirs.upsert(path, id.0, entry.mode());
        }
        let empty = repo.git.find_tree(repo.store(&Snapshot::default()).unwrap().0).unwrap();
        let ours = repo.store(&snapshot).unwrap();
        assert_eq!(ours.0, theirs.create_updated(&repo.git, &empty).unwrap());
        assert_eq!(repo.snapshot(ours).unwrap(), snapshot);

        for path in [".git", "a/.GIT/config", "../a"] {
            assert!(
                repo.edit_tree(Some(ours), &[(path, Some(FileEntry { id, executable: false }))]).is_err(),
                "{path}"
            );
        }
        let whole = repo.read(ours, ObjectType::Tree).unwrap();
        assert!(parse(&whole[..whole.len() - 1]).is_none());
    }
}
