//! Tells whether files and folders have changed since they were read, without reading them again.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use evaluation::files::tree::{Tree, TreeNode};

/// The resolution of file times, in seconds, on the coarsest file systems.
const TIME_RESOLUTION: i64 = 2;

/// Metadata that changes whenever a file does. A folder's stamp changes when an entry is added or removed.
#[derive(PartialEq)]
struct FileStamp {
    identity: (u64, u64),
    size: u64,
    changed: (i64, i64),
}

impl FileStamp {
    /// Stamps the file that `path` leads to, following links. Returns `None` if there is no such file.
    fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        Some(Self { identity: (file.dev(), file.ino()), size: file.len(), changed: (file.ctime(), file.ctime_nsec()) })
    }
}

/// The stamps of all the paths that one read of a guest depended on.
pub struct FileStamps {
    started: i64,
    all: Vec<(PathBuf, Option<FileStamp>)>,
    /// Whether the stamps prove nothing, because a file changed too close to the read or vanished after it.
    is_unreliable: bool,
}

impl FileStamps {
    /// Stamps the `named` paths. Call this before reading them, so that a link that is redirected meanwhile is noticed.
    pub fn before_reading(named: &[PathBuf]) -> Self {
        let mut stamps = Self { started: now(), all: Vec::new(), is_unreliable: false };
        named.iter().for_each(|path| stamps.add_read(path.clone()));
        stamps
    }

    /// Stamps a path that was looked up, whether or not a file exists there.
    pub fn add_sought(&mut self, path: PathBuf) {
        let stamp = FileStamp::of(&path);
        let recent = self.started - TIME_RESOLUTION..=now() + TIME_RESOLUTION;
        self.is_unreliable |= stamp.as_ref().is_some_and(|stamp| recent.contains(&stamp.changed.0));
        self.all.push((path, stamp));
    }

    /// Stamps a path that was read, and so must exist.
    pub fn add_read(&mut self, path: PathBuf) {
        self.add_sought(path);
        self.is_unreliable |= self.all.last().is_some_and(|(_, stamp)| stamp.is_none());
    }

    /// Stamps everything that was read from `folder` into `tree`.
    pub fn add_tree(&mut self, folder: &Path, tree: &Tree) {
        for (name, node) in tree.entries() {
            self.add_read(folder.join(name));
            if let TreeNode::Folder(inner) = node {
                self.add_tree(&folder.join(name), inner);
            }
        }
    }

    /// Returns whether every path is certain to be unchanged.
    pub fn are_current(&self) -> bool {
        !self.is_unreliable && self.all.iter().all(|(path, stamp)| FileStamp::of(path) == *stamp)
    }
}

fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64
}
