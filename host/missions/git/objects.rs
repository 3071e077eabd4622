//! Reads and writes git objects.
//!
//! A loose object costs two syncs. So a search holds new objects in memory, and saves many as one pack.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use evaluation::control::sync::lock;
use git2::{ObjectType, Oid};

use super::packfile::{self, Pack};
use super::{ObjectId, Repo};

/// Fewer than this, about two experiments' worth, are saved as loose objects.
const MIN_PACKED: usize = 8;
/// Past this many bytes the packs become one, which is never written again.
const FULL: usize = 16 << 20;
/// Past this many, an object is not held.
const MAX_HELD: usize = 4 * FULL;

/// What all handles of one search hold. None if objects go straight to the disk.
pub(super) type SharedObjectBuffer = Arc<Mutex<Option<ObjectBuffer>>>;

#[derive(Default)]
pub(super) struct ObjectBuffer {
    /// Those that are unsaved or in `packs`.
    objects: HashMap<Oid, (ObjectType, Arc<[u8]>)>,
    bytes: usize,
    unsaved: Vec<Oid>,
    /// Each is over twice the size of the next, so they are few, and an object is seldom written again.
    packs: Vec<(Pack, PathBuf)>,
}

impl Repo {
    /// Holds new objects until the result is dropped. Those that were not saved by then are gone.
    pub fn hold_objects(&self) -> impl Drop + use<> {
        struct Release(SharedObjectBuffer);
        impl Drop for Release {
            fn drop(&mut self) {
                *lock(&self.0) = None;
            }
        }
        *lock(&self.holding) = Some(ObjectBuffer::default());
        Release(self.holding.clone())
    }

    /// Once this returns, every object survives a power cut.
    pub fn save_objects(&self) -> Result<()> {
        let mut held = lock(&self.holding);
        let Some(held) = held.as_mut() else { return Ok(()) };
        if held.unsaved.len() >= MIN_PACKED {
            return held.save_pack(&self.git.commondir().join("objects/pack")).with_context(|| self.cannot_write());
        }
        while let Some(id) = held.unsaved.last() {
            let (kind, bytes) = &held.objects[id];
            self.write_loose(*kind, bytes)?;
            held.bytes -= bytes.len();
            held.objects.remove(id);
            held.unsaved.pop();
        }
        Ok(())
    }

    pub(super) fn read(&self, id: ObjectId, kind: ObjectType) -> Result<Arc<[u8]>> {
        let (found, bytes) = match self.held(id) {
            Some(object) => object,
            None => {
                let objects = self.git.odb()?;
                let object = objects.read(id.0).map_err(|error| self.explain(error))?;
                (object.kind(), object.data().into())
            }
        };
        ensure!(found == kind, "the git object {id} is a {found}, not a {kind}");
        Ok(bytes)
    }

    pub(super) fn size(&self, id: ObjectId) -> Result<u64> {
        Ok(match self.held(id) {
            Some((_, bytes)) => bytes.len(),
            None => self.git.odb()?.read_header(id.0).map_err(|error| self.explain(error))?.0,
        } as u64)
    }

    pub(super) fn write(&self, kind: ObjectType, bytes: &[u8]) -> Result<ObjectId> {
        if let Some(held) = lock(&self.holding).as_mut().filter(|held| held.bytes + bytes.len() <= MAX_HELD) {
            let id = Oid::hash_object(kind, bytes)?;
            held.objects.entry(id).or_insert_with(|| {
                held.bytes += bytes.len();
                held.unsaved.push(id);
                (kind, bytes.into())
            });
            return Ok(ObjectId(id));
        }
        self.write_loose(kind, bytes)
    }

    fn held(&self, id: ObjectId) -> Option<(ObjectType, Arc<[u8]>)> {
        lock(&self.holding).as_ref()?.objects.get(&id.0).cloned()
    }

    fn write_loose(&self, kind: ObjectType, bytes: &[u8]) -> Result<ObjectId> {
        let id = ObjectId(self.git.odb()?.write(kind, bytes)?);
        // libgit2 can report success for an object that a full disk kept it from writing.
        ensure!(self.has(id), self.cannot_write());
        Ok(id)
    }

    fn cannot_write(&self) -> String {
        format!("cannot write to {}; check that its disk has room", self.git.commondir().join("objects").display())
    }
}

impl ObjectBuffer {
    fn save_pack(&mut self, folder: &Path) -> Result<()> {
        let mut pack = Pack::of(self.unsaved.iter().map(|id| (*id, self.objects[id].0, &*self.objects[id].1)))?;
        let (is_full, mut kept) = (self.bytes > FULL, self.packs.len());
        while kept > 0 && (is_full || self.packs[kept - 1].0.size() <= 2 * pack.size()) {
            kept -= 1;
            pack.absorb(&self.packs[kept].0);
        }
        let stem = pack.save(folder)?;
        self.packs.drain(kept..).for_each(|(_, absorbed)| packfile::retire(&absorbed));
        self.packs.push((pack, stem));
        self.unsaved.clear();
        if is_full {
            *self = Self::default();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn git(repo: &Repo, arguments: &[&str]) -> String {
        let ran = Command::new("git").arg("-C").arg(&repo.root.path).args(arguments).output().unwrap();
        assert!(ran.status.success(), "{ran:?}");
        String::from_utf8(ran.stdout).unwrap()
    }

    #[test]
    fn git_reads_all_that_was_saved_from_a_few_packs() {
        let folder = tempfile::tempdir().unwrap();
        let repo = Repo::create(folder.path()).unwrap();
        let holding = repo.hold_objects();
        let mut saved = Vec::new();
        for round in 0..60usize {
            // The lengths need headings of one to four bytes, and together pass `FULL`.
            for bits in 0..20 {
                let bytes = format!("{round} {bits}").repeat((1 << bits) / 8 + 1);
                saved.push(format!("{} blob {}", repo.store_blob(bytes.as_bytes()).unwrap(), bytes.len()));
            }
            repo.save_objects().unwrap();
        }
        let unsaved = repo.store_blob(b"unsaved").unwrap();
        assert_eq!(repo.blob(unsaved).unwrap().bytes(), b"unsaved");
        drop(holding);
        assert!(repo.blob(unsaved).is_err());

        saved.sort();
        assert_eq!(git(&repo, &["cat-file", "--batch-check", "--batch-all-objects"]).trim(), saved.join("\n"));
        git(&repo, &["fsck", "--full", "--strict"]);
        let files = std::fs::read_dir(folder.path().join(".git/objects/pack")).unwrap().count();
        assert!((4..=12).contains(&files), "{files} files");
    }
}
