//! Reads files from a folder on disk, and refuses any path or link that leads out of that folder.

mod path;

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use cap_std::fs::{Dir, MetadataExt, OpenOptions, OpenOptionsExt};
pub use path::{ancestors, below, is_within, join, normalize, split};

use super::tree::{Blob, Tree, TreeNode};
use crate::control::error::usage;

/// The most bytes that one guest or one data set may have. It is capped because all their files are held in memory.
pub const MAX_BYTES: u64 = 1 << 30;
/// The most files and folders that one guest or one data set may have.
pub const MAX_FILES: usize = 100_000;
/// The deepest nesting of folders that is read.
pub const MAX_DEPTH: usize = 64;

/// Names that tools leave in a folder. They are never read as part of a guest or of data.
pub const IGNORED_NAMES: [&str; 4] = [".git", ".wasmeval", "__pycache__", ".DS_Store"];

/// An open folder on disk. Symbolic links are followed only while they stay inside the folder.
pub struct Folder {
    pub path: PathBuf,
    pub dir: Dir,
}

/// A running count of the bytes and files read into one tree, which is checked against the limits.
#[derive(Default)]
pub struct ReadTotal {
    bytes: u64,
    files: usize,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let named = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        let dir = Dir::open_ambient_dir(named, cap_std::ambient_authority());
        let dir = dir.map_err(|error| usage!("cannot open the folder {}: {error}; check the path", named.display()))?;
        Ok(Self { path: path.to_owned(), dir })
    }

    /// Opens the parent folder of a path that the user typed, and returns it with the path's last name. If the path
    /// is a link, it is followed anywhere, because the user chose it.
    pub fn open_parent(path: &Path) -> Result<(Self, String)> {
        let unreadable = |error| usage!("cannot read {}: {error}; check the path", path.display());
        let is_link = path.symlink_metadata().map_err(unreadable)?.is_symlink();
        let path = if is_link || path.file_name().is_none() { &path.canonicalize().map_err(unreadable)? } else { path };
        let name = path.file_name().and_then(|name| name.to_str());
        let name = name.ok_or_else(|| usage!("the name of {} is not UTF-8; rename it", path.display()))?;
        Ok((Self::open(path.parent().unwrap_or(path))?, name.to_owned()))
    }

    /// Returns the path on disk of an existing file or folder below this folder. Links that lead outside are refused.
    pub fn real_path(&self, path: &str) -> io::Result<PathBuf> {
        Ok(self.path.join(self.dir.canonicalize(path)?))
    }

    pub fn is_file(&self, path: &str) -> bool {
        self.dir.is_file(path)
    }

    /// Returns whether the file may have been written, replaced or removed after `since`.
    pub fn was_touched(&self, path: &str, since: SystemTime) -> bool {
        // Some file systems round times to two seconds.
        let since = since.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64 - 2;
        self.dir.symlink_metadata(path).map_or(true, |file| file.ctime() >= since)
    }

    pub fn read(&self, path: &str) -> Result<Blob> {
        self.read_counted(path, &mut ReadTotal::default())
    }

    /// Reads a file, and counts it towards the limits in `total`.
    pub fn read_counted(&self, path: &str, total: &mut ReadTotal) -> Result<Blob> {
        self.refuse_git(path)?;
        // Opening a named pipe must not wait for a writer.
        let without_waiting = rustix::fs::OFlags::NONBLOCK.bits() as i32;
        let file = self.dir.open_with(path, OpenOptions::new().read(true).custom_flags(without_waiting));
        let file = file.map_err(|error| self.unreadable(path, &error))?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(usage!("{} is not a regular file; name a file instead", self.show(path)));
        }
        self.count(path, metadata.len(), total)?;
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.take(MAX_BYTES).read_to_end(&mut bytes).map_err(|error| self.unreadable(path, &error))?;
        if bytes.len() < 1024 && bytes.starts_with(b"version https://git-lfs.github.com/spec/") {
            return Err(usage!("{} is only a pointer to a file in LFS; run `git lfs pull`", self.show(path)));
        }
        Ok(Blob::new(bytes))
    }

    /// Reads the folder at `path` recursively. If `path` is a file, returns a tree that holds only that file.
    pub fn read_tree(&self, path: &str) -> Result<Tree> {
        if self.is_file(path) {
            return Ok(Tree::default().with_file(split(path).1, self.read(path)?));
        }
        self.read_folder(path, 0, &mut ReadTotal::default())
    }

    fn read_folder(&self, path: &str, depth: usize, total: &mut ReadTotal) -> Result<Tree> {
        if depth > MAX_DEPTH {
            return Err(usage!(
                "{} is more than {MAX_DEPTH} folders deep; look for a link that loops",
                self.show(path)
            ));
        }
        self.count(path, 0, total)?;
        let mut tree = Tree::default();
        for name in self.list(path)? {
            let name = name.into_string().map_err(|name| {
                usage!("the name of {} in {} is not UTF-8; rename it", name.display(), self.show(path))
            })?;
            if IGNORED_NAMES.contains(&name.as_str()) {
                continue;
            }
            let inner = join(path, &name);
            let node = if self.dir.is_dir(&inner) {
                TreeNode::Folder(self.read_folder(&inner, depth + 1, total)?)
            } else {
                TreeNode::File(self.read_counted(&inner, total)?)
            };
            tree.insert(&name, node);
        }
        Ok(tree)
    }

    /// Lists the names in a folder, sorted.
    pub fn list(&self, path: &str) -> Result<Vec<std::ffi::OsString>> {
        let entries = self.dir.read_dir(if path.is_empty() { "." } else { path });
        let names = entries.and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = names.map_err(|error| self.unreadable(path, &error))?;
        names.sort();
        Ok(names)
    }

    /// Fails if `path` resolves into `.git`. A link in a repository could lead there, and git's files may hold
    /// credentials.
    fn refuse_git(&self, path: &str) -> Result<()> {
        if self.dir.canonicalize(path).is_ok_and(|real| real.iter().any(|name| name.eq_ignore_ascii_case(".git"))) {
            return Err(usage!("{} leads into .git, which is private; remove the link", self.show(path)));
        }
        Ok(())
    }

    /// Adds one file of `bytes` bytes to `total`, and fails if that exceeds the limits.
    pub fn count(&self, path: &str, bytes: u64, total: &mut ReadTotal) -> Result<()> {
        total.bytes = total.bytes.saturating_add(bytes);
        total.files += 1;
        if total.bytes > MAX_BYTES || total.files > MAX_FILES {
            let path = self.show(path);
            return Err(usage!("with {path} the files pass the limit of 1 GiB or 100,000 files; name fewer"));
        }
        Ok(())
    }

    /// Formats `path` for a message, with this folder's path in front.
    pub fn show(&self, path: &str) -> String {
        self.path.join(path).display().to_string()
    }

    fn unreadable(&self, path: &str, error: &io::Error) -> anyhow::Error {
        let path = self.show(path);
        // cap-std creates this error itself when a link escapes, so it has no OS error code.
        if error.kind() == io::ErrorKind::PermissionDenied && error.raw_os_error().is_none() {
            let folder = self.show("");
            return usage!("{path} is a link that is absolute or leads out of {folder}; put the file itself there");
        }
        usage!("cannot read {path}: {error}; check the path")
    }
}
