//! Lists a tree, and writes chosen files of it into a folder, byte for byte as they are stored.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Bound;

use anyhow::{Context, Result};
use cap_std::fs::{OpenOptions, OpenOptionsExt};
use evaluation::control::error::usage;
use evaluation::files::folder::{self, Folder};
use evaluation::files::tree::Blob;
use evaluation::values::digest::Digest;
use git2::{FileMode, Oid, Repository};

use super::{InMemoryRepo, ObjectId, explain};

/// Limits a listing, because a few nested trees that each contain the next one twice expand to billions of files.
const MAX_ENTRIES: usize = 10_000_000;

/// A file, symbolic link or submodule in a git tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListedItem {
    File {
        id: ObjectId,
        executable: bool,
    },
    Link(ObjectId),
    /// A submodule whose commit this clone does not have.
    Submodule(ObjectId),
}

/// All entries of a git tree except folders, by their paths from the root.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TreeListing(pub BTreeMap<String, ListedItem>);

impl TreeListing {
    /// Returns the entry at `path` and all entries below it.
    pub fn within<'a>(&'a self, path: &str) -> impl Iterator<Item = (&'a String, &'a ListedItem)> + use<'a> {
        // `0` is the character after `/`, so this bound ends the range of paths that start with `path/`.
        let end = if path.is_empty() { Bound::Unbounded } else { Bound::Excluded(format!("{path}0")) };
        self.0.get_key_value(path).into_iter().chain(self.0.range((Bound::Included(folder::join(path, "")), end)))
    }
}

impl InMemoryRepo {
    /// Lists a tree without reading any file. Also returns the paths of the submodules that this clone has, whose files
    /// are included in the listing.
    pub fn list(&self, tree: ObjectId) -> Result<(TreeListing, Vec<String>)> {
        let (mut listing, mut submodules, mut entries) = (TreeListing::default(), Vec::new(), 0);
        let mut unread = vec![(String::new(), tree.0)];
        while let Some((folder, tree)) = unread.pop() {
            for entry in &self.git.find_tree(tree).map_err(|error| explain(&self.config, error.into()))? {
                entries += 1;
                if entries > MAX_ENTRIES {
                    return Err(usage!("the repository has more than 10,000,000 files, which `check` cannot list"));
                }
                // Names that are not UTF-8 are skipped, because no setting can refer to them.
                let Ok(name) = str::from_utf8(entry.name_bytes()) else { continue };
                if matches!(name, "." | "..") || name.eq_ignore_ascii_case(".git") {
                    continue;
                }
                let (path, id) = (folder::join(&folder, name), ObjectId(entry.id()));
                let is = |mode: FileMode| entry.filemode() == i32::from(mode);
                if is(FileMode::Tree) {
                    unread.push((path, id.0));
                } else if is(FileMode::Link) {
                    listing.0.insert(path, ListedItem::Link(id));
                } else if !is(FileMode::Commit) {
                    listing.0.insert(path, ListedItem::File { id, executable: is(FileMode::BlobExecutable) });
                } else if let Some(tree) = self.submodule_tree(&path, id) {
                    submodules.push(path.clone());
                    unread.push((path, tree));
                } else {
                    listing.0.insert(path, ListedItem::Submodule(id));
                }
            }
        }
        Ok((listing, submodules))
    }

    /// Makes the objects of a checked-out submodule readable, and returns the tree of its `commit`.
    fn submodule_tree(&self, path: &str, commit: ObjectId) -> Option<Oid> {
        let objects = Repository::open(self.root.join(path).join(".git")).ok()?.commondir().join("objects");
        self.git.odb().ok()?.add_disk_alternate(objects.to_str()?).ok()?;
        Some(self.git.find_commit(commit.0).ok()?.tree_id())
    }

    /// Returns a file's bytes or a link's target. For an LFS pointer, returns the real file if it has been fetched.
    pub fn read(&self, id: ObjectId) -> Result<Blob> {
        let blob = self.git.find_blob(id.0).map_err(|error| explain(&self.config, error.into()))?;
        Ok(Blob::new(self.read_lfs_file(blob.content()).unwrap_or_else(|| blob.content().to_vec())))
    }

    fn read_lfs_file(&self, pointer: &[u8]) -> Option<Vec<u8>> {
        let rest = str::from_utf8(pointer.strip_prefix(b"version https://git-lfs.github.com/spec/")?).ok()?;
        let id = rest.lines().find_map(|line| line.strip_prefix("oid sha256:"))?;
        let id = Some(id).filter(|id| id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        let file = self.git.commondir().join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(id);
        let fits = file.metadata().ok()?.len() <= folder::MAX_BYTES;
        fits.then(|| std::fs::read(file).ok())?.filter(|bytes| Digest::of(bytes).to_string() == id)
    }

    /// Writes the listed entries into `to`. Fails rather than overwrite a file, even if the file system ignores case.
    pub fn export(&self, listing: &TreeListing, to: &Folder) -> Result<()> {
        // Links are created last, so that no file is written through a link.
        let (links, others): (Vec<_>, Vec<_>) =
            listing.0.iter().partition(|(_, item)| matches!(item, ListedItem::Link(_)));
        for (path, item) in others.into_iter().chain(links) {
            self.write(path, *item, to).with_context(|| format!("cannot write a copy of {path}"))?;
        }
        Ok(())
    }

    fn write(&self, path: &str, item: ListedItem, to: &Folder) -> Result<()> {
        to.dir.create_dir_all(folder::split(path).0)?;
        match item {
            ListedItem::File { id, executable } => {
                let mode = if executable { 0o755 } else { 0o644 };
                let mut file = to.dir.open_with(path, OpenOptions::new().write(true).create_new(true).mode(mode))?;
                file.write_all(self.read(id)?.bytes())?;
            }
            ListedItem::Link(id) => to.dir.symlink_contents(&*String::from_utf8_lossy(self.read(id)?.bytes()), path)?,
            ListedItem::Submodule(_) => to.dir.create_dir_all(path)?,
        }
        Ok(())
    }
}
