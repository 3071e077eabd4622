//! Reads and updates the index, leaving every entry out of scope as it is.
//!
//! A crash must not leave an `index.lock` that cannot safely be removed. So the new index is written to a temporary
//! file, which is then hard-linked as `index.lock`. If the two names share an inode, the lock is known to be ours.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use evaluation::control::error::usage;
use evaluation::files::folder;
use git2::{Index, IndexEntry, IndexEntryExtendedFlag, IndexEntryFlag, IndexTime};

use super::refs::wait_for_lock;
use super::{FileEntry, Repo, Snapshot, StagedFiles};
use crate::scope::{Scope, refuse_link};

/// The bits of an entry's flags that say which side of a conflict it is.
const CONFLICT_STAGE: u16 = 0x3000;

impl Repo {
    /// Returns the staged files that are in scope.
    pub fn staged(&self, scope: &Scope) -> Result<StagedFiles> {
        let mut staged = StagedFiles::default();
        for entry in self.open_index(&self.index_path())?.iter() {
            let path = String::from_utf8_lossy(&entry.path);
            if !scope.contains(&path) {
                continue;
            } else if str::from_utf8(&entry.path).is_err() {
                if scope.is_lenient() {
                    continue;
                }
                return Err(usage!("the name of {} is not UTF-8; rename it, or narrow `scope`", self.root.show(&path)));
            } else if entry.flags & CONFLICT_STAGE != 0 {
                return Err(usage!("{} has a conflict; resolve it first", self.root.show(&path)));
            }
            let file = FileEntry::new(entry.id, entry.mode);
            if file.is_some() && is_overlooked(&entry) {
                staged.assumed_unchanged.insert(path.to_string());
            } else if !scope.is_lenient() {
                refuse_link(&self.root, &path)?;
            }
            staged.files.set(&path, file);
        }
        Ok(staged)
    }

    /// Returns the folders that contain a tracked file with this name.
    pub fn folders_with(&self, name: &str) -> Result<Vec<String>> {
        let paths = self.tracked()?;
        let split_paths = paths.iter().map(|path| folder::split(path));
        Ok(split_paths.filter(|(_, file)| *file == name).map(|(folder, _)| folder.to_owned()).collect())
    }

    /// Returns the paths of all tracked files whose names are UTF-8.
    pub fn tracked(&self) -> Result<Vec<String>> {
        Ok(self.open_index(&self.index_path())?.iter().filter_map(|entry| String::from_utf8(entry.path).ok()).collect())
    }

    pub(super) fn wait_for_index(&self) -> Result<()> {
        wait_for_lock(&self.index_path().with_extension("lock"))
    }

    /// Stages `to` at each path where the index still has `from`. `owner` is used in the name of the temporary file.
    pub(super) fn update_index(&self, from: &Snapshot, to: &Snapshot, owner: &str) -> Result<()> {
        let (index, lock) = (self.index_path(), self.index_path().with_extension("lock"));
        let temp = self.git.path().join(format!("wasmeval-{owner}-index"));
        loop {
            remove_temp_index(&temp, &lock)?;
            self.wait_for_index()?;
            let seen = file_version(&index);
            let outcome =
                self.write_temp_index(&temp, from, to).and_then(|()| Ok(install(&temp, &lock, &index, seen)?));
            remove_temp_index(&temp, &lock)?;
            if outcome.with_context(|| format!("cannot update {}", index.display()))? {
                return Ok(());
            }
        }
    }

    fn write_temp_index(&self, temp: &Path, from: &Snapshot, to: &Snapshot) -> Result<()> {
        let written_at = self.copy_index(temp)?;
        let mut index = self.open_index(temp)?;
        let mut edits = from.edits_to(to);
        edits.retain(|(path, _)| {
            index.get_path(Path::new(path), 0).and_then(|entry| FileEntry::new(entry.id, entry.mode)) == from.get(path)
        });
        // Removals come first, so that a file can replace a folder.
        edits.sort_by_key(|(_, entry)| entry.is_some());
        for (path, entry) in edits {
            match entry {
                Some(entry) => index.add(&unchecked_entry(path, entry))?,
                None => index.remove(Path::new(path), 0)?,
            }
        }
        index.write()?;
        let file = File::options().write(true).open(temp)?;
        if let Some(time) = written_at {
            file.set_modified(time)?;
        }
        Ok(file.sync_data()?)
    }

    /// Copies the index along with its modification time, and returns that time, or `None` if there is no index.
    ///
    /// Git trusts a file's recorded size and time only if the file is older than the index. A copy with a newer time
    /// would make git trust files that it has not checked.
    pub(super) fn copy_index(&self, copy: &Path) -> Result<Option<SystemTime>> {
        let Ok(written_at) = fs::metadata(self.index_path()).and_then(|index| index.modified()) else {
            return Ok(None);
        };
        fs::copy(self.index_path(), copy)?;
        File::options().write(true).open(copy)?.set_modified(written_at)?;
        Ok(Some(written_at))
    }

    fn index_path(&self) -> PathBuf {
        self.git.path().join("index")
    }

    pub(super) fn open_index(&self, path: &Path) -> Result<Index> {
        Index::open(path).map_err(|error| {
            usage!(
                "cannot read {}: {}. A split or sparse index is not supported; turn it off with `git update-index \
                 --no-split-index` or `git sparse-checkout reapply --no-sparse-index`",
                self.index_path().display(),
                error.message()
            )
        })
    }
}

/// Returns whether git is told not to look at the working file, by `--assume-unchanged`, `--skip-worktree` or a sparse
/// checkout.
pub(super) fn is_overlooked(entry: &IndexEntry) -> bool {
    entry.flags & IndexEntryFlag::VALID.bits() != 0
        || entry.flags_extended & IndexEntryExtendedFlag::SKIP_WORKTREE.bits() != 0
}

/// Takes the lock and replaces `index` with `temp`. Returns false if another git holds the lock or has changed the
/// index since `seen` was taken, in which case `temp` is out of date.
fn install(temp: &Path, lock: &Path, index: &Path, seen: Option<(u64, i64, i64)>) -> io::Result<bool> {
    match fs::hard_link(temp, lock) {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
        // Some file systems have no hard links. On those a crash leaves a stale lock, as a crash of git would.
        Err(_) => {
            let mut file = File::create_new(lock)?;
            let copied = io::copy(&mut File::open(temp)?, &mut file);
            if copied.is_err() || file_version(index) != seen {
                return fs::remove_file(lock).and(copied).map(|_| false);
            }
        }
    }
    if file_version(index) != seen {
        return Ok(false);
    }
    fs::rename(lock, index).map(|()| true)
}

/// Removes the temporary index, and also `lock` if that is a hard link to it.
fn remove_temp_index(temp: &Path, lock: &Path) -> io::Result<()> {
    let inode = |path: &Path| fs::metadata(path).ok().map(|file| file.ino());
    if inode(temp).is_some() && inode(temp) == inode(lock) {
        fs::remove_file(lock)?;
    }
    let mut libgit2_lock = temp.as_os_str().to_owned();
    libgit2_lock.push(".lock");
    for path in [Path::new(&libgit2_lock), temp].into_iter().filter(|path| path.exists()) {
        fs::remove_file(path)?;
    }
    Ok(())
}

/// Returns the file's inode and change time, which differ whenever the file is replaced.
fn file_version(file: &Path) -> Option<(u64, i64, i64)> {
    fs::metadata(file).ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec()))
}

/// Builds an index entry without a size or time, so that git compares the file's contents the next time it looks.
fn unchecked_entry(path: &str, entry: FileEntry) -> IndexEntry {
    let never = IndexTime::new(0, 0);
    IndexEntry {
        ctime: never,
        mtime: never,
        dev: 0,
        ino: 0,
        mode: entry.mode().into(),
        uid: 0,
        gid: 0,
        file_size: 0,
        id: entry.id.0,
        flags: 0,
        flags_extended: 0,
        path: path.into(),
    }
}
