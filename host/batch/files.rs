//! Reads the guests and data that evaluations name, each once while it stays the same.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;

use crate::evaluation::Data;
use crate::folder::{self, Folder};
use crate::guest::Guest;
use crate::sync::lock;
use crate::tree::Tree;

/// What is remembered is forgotten past this many bytes or entries.
const MAX_BYTES: usize = 256 << 20;
const MAX_ENTRIES: usize = 256;

/// What was read, and each path's inode, size and time of change. A change inside a folder, or to a
/// module that an evaluator imports, does not show in those.
type Key = (&'static str, Vec<(PathBuf, Option<(u64, u64, i64, i64)>)>);

#[derive(Default)]
pub struct Files(Mutex<(HashMap<Key, Guest>, usize)>);

impl Files {
    /// The evaluator with what it imports, which is never a file of the candidate. A folder is
    /// read whole.
    pub fn evaluator(&self, path: &Path, candidate: &[PathBuf]) -> Result<Guest> {
        let is_source = |path: &&PathBuf| path.extension().is_none_or(|extension| extension != "wasm");
        let candidate: Vec<PathBuf> =
            candidate.iter().filter(is_source).filter_map(|path| path.canonicalize().ok()).collect();
        self.remembered("evaluator", [path].into_iter().chain(candidate.iter().map(PathBuf::as_path)), || {
            let (folder, name) = Folder::holding(path)?;
            let is_candidate = |path: &str| {
                folder
                    .path
                    .join(path)
                    .canonicalize()
                    .is_ok_and(|path| candidate.iter().any(|own| path.starts_with(own)))
            };
            if folder.is_file(&name) {
                Guest::read_with_imports(&folder, &name, &is_candidate)
            } else {
                Guest::open(path)
            }
        })
    }

    /// The first path is what runs. The others keep their places relative to it, or else stand beside it.
    pub fn candidate(&self, paths: &[PathBuf]) -> Result<Guest> {
        let Some((first, others)) = paths.split_first() else { return Ok(Guest::default()) };
        self.remembered("candidate", paths.iter().map(PathBuf::as_path), || {
            let mut candidate = Guest::open(first)?;
            let home = std::path::absolute(first)?.with_file_name("");
            for path in others {
                let (folder, name) = Folder::holding(path)?;
                let absolute = std::path::absolute(path)?;
                let relative = absolute
                    .strip_prefix(&home)
                    .ok()
                    .and_then(Path::to_str)
                    .and_then(|path| folder::normalize("", path).ok());
                candidate.add(&folder, &name, relative.as_ref().unwrap_or(&name))?;
            }
            Ok(candidate)
        })
    }

    pub fn data(&self, path: &Path) -> Result<Data> {
        let read = || Ok(Guest { files: Data::open(path)?.0, ..Guest::default() });
        self.remembered("data", [path], read).map(|holder| Data(holder.files))
    }

    pub fn packages(&self, paths: &[PathBuf]) -> Result<Tree> {
        let read = || {
            let mut holder = Guest::default();
            for path in paths {
                let (folder, name) = Folder::holding(path)?;
                holder.add_package(&folder, &name)?;
            }
            Ok(holder)
        };
        self.remembered("packages", paths.iter().map(PathBuf::as_path), read).map(|holder| holder.packages)
    }

    fn remembered<'a>(
        &self,
        kind: &'static str,
        paths: impl IntoIterator<Item = &'a Path>,
        read: impl FnOnce() -> Result<Guest>,
    ) -> Result<Guest> {
        let stamp =
            |path: &Path| path.metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
        let key: Key = (kind, paths.into_iter().map(|path| (path.to_owned(), stamp(path))).collect());
        if let Some(guest) = lock(&self.0).0.get(&key) {
            return Ok(guest.clone());
        }
        // A file system's clock is coarse, so a file that has just changed could change again unnoticed.
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
        let is_fresh =
            key.1.iter().any(|(_, stamp)| stamp.is_some_and(|(_, _, changed, _)| (now - changed).abs() <= 2));
        let guest = read()?;
        if is_fresh {
            return Ok(guest);
        }
        let (known, bytes) = &mut *lock(&self.0);
        if known.len() >= MAX_ENTRIES || (*bytes > MAX_BYTES && known.len() > 16) {
            (*known, *bytes) = Default::default();
        }
        *bytes += guest
            .files
            .files()
            .iter()
            .chain(&guest.packages.files())
            .map(|(_, blob)| blob.bytes().len())
            .sum::<usize>();
        known.insert(key, guest.clone());
        Ok(guest)
    }
}
