//! Reads and updates the index, leaving every entry out of scope as it is.
//!
//! A crash must not leave an `index.lock` that nobody dares to remove. So the new index is written
//! under a name of ours and then linked as the lock: while the two are one file, the lock is ours.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use evaluation::control::error::usage;
use git2::{Index, IndexEntry, IndexEntryExtendedFlag, IndexEntryFlag, IndexTime};

use super::refs::wait_for_lock;
use super::{FileEntry, Repo, Snapshot, StagedFiles};
use crate::scope::{Scope, refuse_link};

/// The bits of an entry's flags that say which side of a conflict it is.
const CONFLICT_STAGE: u16 = 0x3000;

impl Repo {
    /// The staged files in scope.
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
                staged.overlooked.insert(path.to_string());
            } else if !scope.is_lenient() {
                refuse_link(&self.root, &path)?;
            }
            staged.files.set(&path, file);
        }
        Ok(staged)
    }

    /// The folders that hold a tracked file of this name.
    pub fn folders_with(&self, name: &str) -> Result<Vec<String>> {
        let paths = self.tracked()?;
        let places = paths.iter().map(|path| evaluation::files::folder::split(path));
        Ok(places.filter(|(_, file)| *file == name).map(|(folder, _)| folder.to_owned()).collect())
    }

    pub fn tracked(&self) -> Result<Vec<String>> {
        Ok(self.open_index(&self.index_path())?.iter().filter_map(|entry| String::from_utf8(entry.path).ok()).collect())
    }

    pub(super) fn wait_for_index(&self) -> Result<()> {
        wait_for_lock(&self.index_path().with_extension("lock"))
    }

    /// Stages `to` at each path where the index still has `from`. `owner` names our files.
    pub(super) fn update_index(&self, from: &Snapshot, to: &Snapshot, owner: &str) -> Result<()> {
        let (index, lock) = (self.index_path(), self.index_path().with_extension("lock"));
        let draft = self.git.path().join(format!("wasmeval-{owner}-index"));
        loop {
            clear_draft(&draft, &lock)?;
            self.wait_for_index()?;
            let seen = identity(&index);
            let outcome = self.draft_index(&draft, from, to).and_then(|()| Ok(install(&draft, &lock, &index, seen)?));
            clear_draft(&draft, &lock)?;
            if outcome.with_context(|| format!("cannot update {}", index.display()))? {
                return Ok(());
            }
        }
    }

    fn draft_index(&self, draft: &Path, from: &Snapshot, to: &Snapshot) -> Result<()> {
        let written_at = self.copy_index(draft)?;
        let mut index = self.open_index(draft)?;
        let mut edits = from.edits_to(to);
        edits.retain(|(path, _)| {
            index.get_path(Path::new(path), 0).and_then(|entry| FileEntry::new(entry.id, entry.mode)) == from.get(path)
        });
        // Removals first, so that a file can take the place of a folder.
        edits.sort_by_key(|(_, entry)| entry.is_some());
        for (path, entry) in edits {
            match entry {
                Some(entry) => index.add(&unchecked_entry(path, entry))?,
                None => index.remove(Path::new(path), 0)?,
            }
        }
        index.write()?;
        let file = File::options().write(true).open(draft)?;
        if let Some(time) = written_at {
            file.set_modified(time)?;
        }
        Ok(file.sync_data()?)
    }

    /// Returns the time of the index, which a copy must keep. Git trusts the size and time of a file only if
    /// it is older than the index, so a newer index would vouch for files that git has not looked at.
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

/// Whether git is told not to look at the file: by `--assume-unchanged`, `--skip-worktree` or a sparse checkout.
pub(super) fn is_overlooked(entry: &IndexEntry) -> bool {
    entry.flags & IndexEntryFlag::VALID.bits() != 0
        || entry.flags_extended & IndexEntryExtendedFlag::SKIP_WORKTREE.bits() != 0
}

/// Returns false if another git got there first, and the draft is out of date.
fn install(draft: &Path, lock: &Path, index: &Path, seen: Option<(u64, i64, i64)>) -> io::Result<bool> {
    match fs::hard_link(draft, lock) {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
        // Some file systems have no hard links. There a crash leaves a lock as git's own would.
        Err(_) => {
            let mut file = File::create_new(lock)?;
            let copied = io::copy(&mut File::open(draft)?, &mut file);
            if copied.is_err() || identity(index) != seen {
                return fs::remove_file(lock).and(copied).map(|_| false);
            }
        }
    }
    if identity(index) != seen {
        return Ok(false);
    }
    fs::rename(lock, index).map(|()| true)
}

fn clear_draft(draft: &Path, lock: &Path) -> io::Result<()> {
    let inode = |path: &Path| fs::metadata(path).ok().map(|file| file.ino());
    if inode(draft).is_some() && inode(draft) == inode(lock) {
        fs::remove_file(lock)?;
    }
    let mut libgit2_lock = draft.as_os_str().to_owned();
    libgit2_lock.push(".lock");
    for path in [Path::new(&libgit2_lock), draft].into_iter().filter(|path| path.exists()) {
        fs::remove_file(path)?;
    }
    Ok(())
}

fn identity(file: &Path) -> Option<(u64, i64, i64)> {
    fs::metadata(file).ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec()))
}

/// With no size or time recorded, git compares the file's contents when it next looks.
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
