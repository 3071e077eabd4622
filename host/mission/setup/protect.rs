//! The benchmark's own files. A segment pins them, and no experiment may change them.

use std::collections::BTreeMap;
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use crate::digest::Digest;
use crate::folder::Folder;
use crate::mission::Mission;

/// The name of the protected files among a segment's inputs.
pub const INPUT: &str = "protected files";
const MAX_NAMED: usize = 200;

/// The protected files as they were when they were read.
pub struct Protected(BTreeMap<String, Digest>);

impl Protected {
    pub fn read(mission: &Mission) -> Result<Self> {
        let root = mission.root();
        let paths = mission.paths.protect.find(root, &|path| mission.place.is_ignored(path))?;
        paths.into_iter().map(|path| digest(root, &path).map(|digest| (path, digest))).collect::<Result<_>>().map(Self)
    }

    /// What a segment records: each file's digest, so that a change can be named, or one for many files.
    pub fn pinned(&self) -> Option<Value> {
        let parts = self.0.iter().flat_map(|(path, digest)| [path.as_bytes(), &digest.0]);
        match self.0.len() {
            0 => None,
            1..=MAX_NAMED => Some(self.0.iter().map(|(path, digest)| (path.clone(), digest.to_string())).collect()),
            _ => Some(Digest::of_parts(parts).to_string().into()),
        }
    }

    /// The paths that are not as an earlier [`Self::pinned`] names them.
    pub fn changed_since<'a>(&'a self, pinned: &'a Map<String, Value>) -> impl Iterator<Item = &'a String> {
        let is_same =
            |path: &str| pinned.get(path).cloned() == self.0.get(path).map(|digest| digest.to_string().into());
        let gone = pinned.keys().filter(|path| !self.0.contains_key(*path));
        self.0.keys().filter(move |path| !is_same(path)).chain(gone)
    }

    /// Those that are otherwise in `root`. Those untouched `since` are not read.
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
