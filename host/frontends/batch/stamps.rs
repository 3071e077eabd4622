//! Tells whether files and folders have changed since they were read, without reading them again.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use evaluation::files::tree::{Tree, TreeNode};

/// Some file systems keep times to two seconds.
const COARSEST_CLOCK: i64 = 2;

/// A folder's changes when a name in it comes or goes.
#[derive(PartialEq)]
struct FileStamp {
    identity: (u64, u64),
    size: u64,
    changed: (i64, i64),
}

impl FileStamp {
    /// Of what a path leads to, if anything.
    fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        Some(Self { identity: (file.dev(), file.ino()), size: file.len(), changed: (file.ctime(), file.ctime_nsec()) })
    }
}

/// The paths on which one reading depends.
pub struct FileStamps {
    started: i64,
    all: Vec<(PathBuf, Option<FileStamp>)>,
    /// Whether something changed so near to the reading that its stamp proves nothing.
    is_unsettled: bool,
}

impl FileStamps {
    /// Call it before reading starts, so that a link which moves meanwhile is noticed.
    pub fn before_reading(named: &[PathBuf]) -> Self {
        let mut stamps = Self { started: now(), all: Vec::new(), is_unsettled: false };
        named.iter().for_each(|path| stamps.add_read(path.clone()));
        stamps
    }

    /// A path at which something was looked for, and need not have been found.
    pub fn add_sought(&mut self, path: PathBuf) {
        let stamp = FileStamp::of(&path);
        let recent = self.started - COARSEST_CLOCK..=now() + COARSEST_CLOCK;
        self.is_unsettled |= stamp.as_ref().is_some_and(|stamp| recent.contains(&stamp.changed.0));
        self.all.push((path, stamp));
    }

    pub fn add_read(&mut self, path: PathBuf) {
        self.add_sought(path);
        self.is_unsettled |= self.all.last().is_some_and(|(_, stamp)| stamp.is_none());
    }

    /// All that was read into `tree` from below `folder`.
    pub fn add_tree(&mut self, folder: &Path, tree: &Tree) {
        for (name, node) in tree.entries() {
            self.add_read(folder.join(name));
            if let TreeNode::Folder(inner) = node {
                self.add_tree(&folder.join(name), inner);
            }
        }
    }

    pub fn are_current(&self) -> bool {
        !self.is_unsettled && self.all.iter().all(|(path, stamp)| FileStamp::of(path) == *stamp)
    }
}

fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64
}
