//! Reads the protected files, which are the benchmark's own. A segment pins them, and no experiment may change them.

use std::collections::BTreeMap;
use std::time::SystemTime;

use anyhow::{Context, Result};
use evaluation::files::folder::Folder;
use evaluation::values::digest::Digest;
use serde_json::{Map, Value};

use super::Mission;
use super::paths::MissionPaths;
use crate::scope::{Scope, file_kind};

/// The name of the protected files among a segment's inputs.
pub const INPUT: &str = "protected files";
/// A segment pins up to this many files one by one, and more files with a single digest.
const MAX_NAMED: usize = 200;

/// The digest of each protected file, from the time when the files were read.
pub struct ProtectedFiles(BTreeMap<String, Digest>);

impl ProtectedFiles {
    pub fn read(mission: &Mission) -> Result<Self> {
        let root = mission.root();
        let MissionPaths { protect, judge_files, .. } = &*mission.paths;
        let (mission_root, mut paths) = (&mission.root, Vec::new());
        if protect.starts().next().is_some() {
            paths = [mission_root.tracked(protect)?, mission_root.untracked(protect)?].concat();
        }
        if mission.commands.needs_checkout() {
            let everything = Scope::everything();
            // Tests leave logs and similar files behind, so an untracked file counts only if it is code.
            let new_code = mission_root.untracked(&everything)?.into_iter().filter(|path| file_kind::is_code(path));
            let all = mission_root.tracked(&everything)?.into_iter().chain(new_code);
            paths.extend(all.filter(|path| judge_files.contains(path)));
        }
        paths.retain(|path| root.dir.symlink_metadata(path).is_ok_and(|file| file.is_file()));
        paths.into_iter().map(|path| digest(root, &path).map(|digest| (path, digest))).collect::<Result<_>>().map(Self)
    }

    /// Returns the value that a segment pins. That is each file's digest, so that a changed file can be named, or a
    /// single digest if there are many files.
    pub fn pinned(&self) -> Option<Value> {
        let parts = self.0.iter().flat_map(|(path, digest)| [path.as_bytes(), &digest.0]);
        match self.0.len() {
            0 => None,
            1..=MAX_NAMED => Some(self.0.iter().map(|(path, digest)| (path.clone(), digest.to_string())).collect()),
            _ => Some(Digest::of_parts(parts).to_string().into()),
        }
    }

    /// Returns the paths that were changed, added or removed since [`Self::pinned`] returned `pinned`.
    pub fn changed_since<'a>(&'a self, pinned: &'a Map<String, Value>) -> impl Iterator<Item = &'a String> {
        let is_same =
            |path: &str| pinned.get(path).cloned() == self.0.get(path).map(|digest| digest.to_string().into());
        let gone = pinned.keys().filter(|path| !self.0.contains_key(*path));
        self.0.keys().filter(move |path| !is_same(path)).chain(gone)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn contains(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    /// Returns the protected files whose contents differ in `root`. Only files touched after `since` are read.
    pub fn differing(&self, root: &Folder, since: SystemTime) -> Vec<String> {
        let differs = |(path, pinned): &(&String, &Digest)| {
            root.was_touched(path, since) && digest(root, path).ok().as_ref() != Some(pinned)
        };
        self.0.iter().filter(differs).map(|(path, _)| path.clone()).collect()
    }
}

fn digest(root: &Folder, path: &str) -> Result<Digest> {
    anyhow::ensure!(root.is_file(path), "{} is not a file", root.show(path));
    root.dir.open(path).and_then(Digest::of_stream).with_context(|| format!("cannot read {}", root.show(path)))
}
