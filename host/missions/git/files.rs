//! Reads files of a checkout as git would store them.

use std::collections::BTreeSet;
use std::time::SystemTime;

use anyhow::Result;
use cap_std::fs::MetadataExt;
use evaluation::control::error::usage;
use evaluation::files::folder::ReadTotal;
use evaluation::files::tree::Blob;
use git2::{ObjectType, Oid};

use super::{FileEntry, ObjectId, Repo, Snapshot};
use crate::scope::Scope;

/// The files in scope, as git's index has them.
#[derive(Default)]
pub struct StagedFiles {
    pub files: Snapshot,
    /// The paths whose working copies are ignored, for example because they are marked `--assume-unchanged` or are
    /// outside a sparse checkout. The staged version is used for each, and the working copy is never written.
    pub assumed_unchanged: BTreeSet<String>,
}

impl Repo {
    /// Stores the working files at `paths` in git, and returns their snapshot. Missing files are left out.
    pub fn snapshot_working_files(&self, paths: &[&str], staged: &StagedFiles) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        for path in &staged.assumed_unchanged {
            snapshot.set(path, staged.files.get(path));
        }
        for (path, blob) in
            self.read_from_disk(paths.iter().copied().filter(|it| !staged.assumed_unchanged.contains(*it)))?
        {
            let executable = self.is_executable(path, staged.files.get(path));
            snapshot.set(path, Some(FileEntry { id: self.store_blob(blob.bytes())?, executable }));
        }
        Ok(snapshot)
    }

    /// Reads the files that [`Repo::snapshot_working_files`] would store, without storing them.
    pub fn read_working_files<'a>(&self, paths: &[&'a str], staged: &'a StagedFiles) -> Result<Vec<(&'a str, Blob)>> {
        let mut files =
            self.read_from_disk(paths.iter().copied().filter(|it| !staged.assumed_unchanged.contains(*it)))?;
        for (path, entry) in staged.files.0.iter().filter(|(path, _)| staged.assumed_unchanged.contains(*path)) {
            files.push((path, self.blob(entry.id)?));
        }
        Ok(files)
    }

    /// Fails if git would filter or re-encode one of `paths`. With a lenient scope, ignores the working copy of that
    /// file instead.
    pub fn check_filtered_files(&self, paths: &[&str], scope: &Scope, staged: &mut StagedFiles) -> Result<()> {
        let attributes = self.attributes(paths)?;
        for (path, attribute) in paths.iter().filter_map(|path| Some((*path, attributes[path].unsupported?))) {
            if !scope.is_lenient() {
                let path = self.root.show(path);
                return Err(usage!(
                    "{path} has git's `{attribute}` attribute, as LFS files do; take it out of `scope`"
                ));
            }
            staged.assumed_unchanged.insert(path.to_owned());
        }
        Ok(())
    }

    /// Returns the paths in `snapshot` whose working files differ from it. Only files touched after `since` are read.
    pub fn differing_files(&self, snapshot: &Snapshot, since: SystemTime) -> Result<Vec<String>> {
        let touched = || snapshot.0.keys().map(String::as_str).filter(|path| self.root.was_touched(path, since));
        let mut found = Snapshot::default();
        for (path, blob) in self.read_from_disk(touched())? {
            found.set(path, Some(self.entry_of(path, &blob, snapshot.get(path))?));
        }
        Ok(touched().filter(|path| found.get(path) != snapshot.get(path)).map(str::to_owned).collect())
    }

    /// Returns the entry that git would store for the working file at `path`. If `core.filemode` is off, the executable
    /// bit comes from `known`.
    pub(super) fn working_entry(&self, path: &str, known: Option<FileEntry>) -> Result<Option<FileEntry>> {
        self.working_blob(path)?.map(|blob| self.entry_of(path, &blob, known)).transpose()
    }

    pub(super) fn working_blob(&self, path: &str) -> Result<Option<Blob>> {
        Ok(self.read_from_disk([path].into_iter())?.pop().map(|(_, blob)| blob))
    }

    /// Returns whether something other than a regular file is at `path`, or something other than a folder is above it.
    pub fn is_blocked(&self, path: &str) -> bool {
        let kind = |path: &str| self.root.dir.symlink_metadata(path).ok().map(|metadata| metadata.file_type());
        path.match_indices('/').any(|(end, _)| kind(&path[..end]).is_some_and(|kind| !kind.is_dir()))
            || kind(path).is_some_and(|kind| !kind.is_file())
    }

    fn read_from_disk<'a>(&self, paths: impl Iterator<Item = &'a str>) -> Result<Vec<(&'a str, Blob)>> {
        let mut total = ReadTotal::default();
        let present = paths.filter(|path| !self.is_blocked(path) && self.root.is_file(path));
        let read = |path| Ok((path, self.root.read_counted(path, &mut total)?));
        let mut files = present.map(read).collect::<Result<Vec<_>>>()?;
        self.convert_for_storing(&mut files)?;
        Ok(files)
    }

    fn entry_of(&self, path: &str, blob: &Blob, known: Option<FileEntry>) -> Result<FileEntry> {
        let id = ObjectId(Oid::hash_object(ObjectType::Blob, blob.bytes())?);
        Ok(FileEntry { id, executable: self.is_executable(path, known) })
    }

    fn is_executable(&self, path: &str, known: Option<FileEntry>) -> bool {
        if self.config.flag("core.filemode") == Some(false) {
            return known.is_some_and(|entry| entry.executable);
        }
        self.root.dir.metadata(path).is_ok_and(|file| file.mode() & 0o100 != 0)
    }
}
