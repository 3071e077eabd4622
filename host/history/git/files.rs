//! Reads and restores the files in scope of a checkout.

use std::io::Write;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};
use cap_std::fs::{MetadataExt, OpenOptions, OpenOptionsExt, Permissions, PermissionsExt};
use git2::{AttrCheckFlags, AttrValue, ObjectType, Oid};

use super::{Entry, Id, Repo, Snapshot};
use crate::error::usage;
use crate::folder::{self, Tally};
use crate::scope::{Scope, TEMPORARY_NAME};
use crate::tree::Blob;

impl Repo {
    /// The files in scope as git would store them. Those in `known` count even if git ignores them.
    pub fn read_working_files(&self, scope: &Scope, known: &[&Snapshot]) -> Result<Vec<(String, Blob)>> {
        let mut paths = scope.find(&self.root, &|path| self.is_ignored(path))?;
        let known = known.iter().flat_map(|snapshot| snapshot.0.keys());
        paths.extend(known.filter(|path| self.is_plain_file(path)).cloned());
        paths.sort();
        paths.dedup();
        let mut tally = Tally::default();
        paths.into_iter().map(|path| self.read_clean(&path, &mut tally).map(|blob| (path, blob))).collect()
    }

    /// Stores the files in scope.
    pub fn snapshot_working_files(&self, scope: &Scope, known: &[&Snapshot]) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        for (path, blob) in self.read_working_files(scope, known)? {
            let executable = self.is_executable(&path, known.iter().find_map(|snapshot| snapshot.get(&path)));
            snapshot.set(&path, Some(Entry { id: self.store_blob(blob.bytes())?, executable }));
        }
        Ok(snapshot)
    }

    pub fn is_ignored(&self, path: &str) -> bool {
        self.git.is_path_ignored(path).unwrap_or(false)
    }

    /// The files of `snapshot` that the checkout has otherwise. Those untouched `since` are not read.
    pub fn differing_files(&self, snapshot: &Snapshot, since: SystemTime) -> Result<Vec<String>> {
        let mut differing = Vec::new();
        for (path, entry) in snapshot.0.iter().filter(|(path, _)| self.root.was_touched(path, since)) {
            if self.working_entry(path, Some(*entry))? != Some(*entry) {
                differing.push(path.clone());
            }
        }
        Ok(differing)
    }

    /// What a scope of the whole repository must leave out: the files and folders that git does not
    /// track, and the files that it filters.
    pub fn files_apart(&self) -> Result<Vec<String>> {
        let mut options = git2::StatusOptions::new();
        options.show(git2::StatusShow::Workdir).include_untracked(true).exclude_submodules(true);
        let statuses = self.git.statuses(Some(&mut options))?;
        let untracked = statuses.iter().filter(|entry| entry.status().is_wt_new());
        let mut apart: Vec<_> = untracked
            .map(|entry| String::from_utf8_lossy(entry.path_bytes()).trim_end_matches('/').to_owned())
            .collect();
        apart.extend(self.tracked()?.into_iter().filter(|path| self.converts(path).is_err()));
        Ok(apart)
    }

    /// The folders in which a file with one of these names is untracked. It walks the whole checkout.
    pub fn folders_with_untracked(&self, names: &[&str]) -> Result<Vec<String>> {
        let mut options = git2::StatusOptions::new();
        options.show(git2::StatusShow::Workdir).include_untracked(true).recurse_untracked_dirs(true);
        let statuses = self.git.statuses(Some(&mut options))?;
        let paths: Vec<_> =
            statuses.iter().map(|entry| String::from_utf8_lossy(entry.path_bytes()).into_owned()).collect();
        let places = paths.iter().map(|path| crate::folder::split(path));
        Ok(places.filter(|(_, file)| names.contains(file)).map(|(folder, _)| folder.to_owned()).collect())
    }

    /// What `git status` lists.
    pub fn changed_paths(&self) -> Result<Vec<String>> {
        let statuses = self.git.statuses(Some(git2::StatusOptions::new().include_untracked(true)))?;
        Ok(statuses.iter().map(|entry| String::from_utf8_lossy(entry.path_bytes()).into_owned()).collect())
    }

    /// Turns the files `from` into `to`. Returns the paths that it left alone, because somebody has
    /// made them something else meanwhile.
    pub fn restore(&self, from: &Snapshot, to: &Snapshot, to_tree: Id) -> Result<Vec<String>> {
        let mut edits = from.edits_to(to);
        // Git's ignore rules come back first. Then removals, so that a file can take the place of a folder.
        let is_rules = |path: &str| folder::split(path).1 == ".gitignore";
        edits.sort_by_key(|(path, entry)| (!is_rules(path), entry.is_some()));
        let rules_changed = edits.iter().any(|(path, _)| is_rules(path));
        let mut left = Vec::new();
        for (path, wanted) in edits {
            // It only looked new because the attempt had stopped ignoring it.
            if rules_changed && wanted.is_none() && !is_rules(path) && self.git.is_path_ignored(path)? {
                continue;
            }
            let cannot = || format!("cannot restore {}", self.root.show(path));
            // The new bytes are ready before the old are looked at, to keep the gap between the
            // look and the rename short.
            let bytes = wanted.map(|entry| self.smudged(path, entry, to_tree)).transpose()?;
            let draft = folder::join(folder::split(path).0, TEMPORARY_NAME);
            let is_blocked = self.is_blocked(path);
            if let (Some(bytes), Some(entry), false) = (&bytes, wanted, is_blocked) {
                self.write_draft(&draft, path, bytes.bytes(), entry.executable).with_context(cannot)?;
            }
            let current = if is_blocked { None } else { Some(self.working_entry(path, from.get(path))?) };
            match (current == Some(from.get(path)), wanted) {
                (true, Some(_)) => self.root.dir.rename(&draft, &self.root.dir, path).with_context(cannot)?,
                (true, None) => self.root.dir.remove_file(path).with_context(cannot)?,
                (false, _) => {
                    let _ = self.root.dir.remove_file(&draft);
                    // A removed file may since have given its place to a folder of restored ones.
                    if current.map_or(wanted.is_some(), |current| current != wanted) {
                        left.push(path.to_owned());
                    }
                }
            }
            if wanted.is_none() {
                self.remove_empty_folders_above(path);
            }
        }
        Ok(left)
    }

    fn working_entry(&self, path: &str, known: Option<Entry>) -> Result<Option<Entry>> {
        if !self.is_plain_file(path) {
            return Ok(None);
        }
        let id = Id(Oid::hash_object(ObjectType::Blob, self.read_clean(path, &mut Tally::default())?.bytes())?);
        Ok(Some(Entry { id, executable: self.is_executable(path, known) }))
    }

    fn is_plain_file(&self, path: &str) -> bool {
        !self.is_blocked(path) && self.root.is_file(path)
    }

    /// Whether a link, or a thing of the wrong kind, stands at `path` or above it.
    pub fn is_blocked(&self, path: &str) -> bool {
        let kind = |path: &str| self.root.dir.symlink_metadata(path).ok().map(|metadata| metadata.file_type());
        path.match_indices('/').any(|(end, _)| kind(&path[..end]).is_some_and(|kind| !kind.is_dir()))
            || kind(path).is_some_and(|kind| !kind.is_file())
    }

    fn is_executable(&self, path: &str, known: Option<Entry>) -> bool {
        if self.setting("core.filemode") == Some(false) {
            return known.is_some_and(|entry| entry.executable);
        }
        self.root.dir.metadata(path).is_ok_and(|file| file.mode() & 0o100 != 0)
    }

    /// A file's bytes after git's conversion of line endings.
    fn read_clean(&self, path: &str, tally: &mut Tally) -> Result<Blob> {
        let blob = self.root.read_counted(path, tally)?;
        if !self.converts(path)? {
            return Ok(blob);
        }
        let mut writer = self.git.blob_writer(Some(Path::new(path)))?;
        writer.write_all(blob.bytes())?;
        let stored =
            writer.commit().map_err(|error| usage!("git cannot store {}: {}", self.root.show(path), error.message()));
        self.blob(Id(stored?))
    }

    /// A stored file's bytes as git would check them out.
    fn smudged(&self, path: &str, entry: Entry, tree: Id) -> Result<Blob> {
        if !self.converts(path)? {
            return self.blob(entry.id);
        }
        let scratch = tempfile::tempdir()?;
        let mut checkout = git2::build::CheckoutBuilder::new();
        checkout.force().update_index(false).disable_pathspec_match(true).path(path).target_dir(scratch.path());
        self.git.checkout_tree(self.git.find_tree(tree.0)?.as_object(), Some(&mut checkout))?;
        Ok(Blob::new(std::fs::read(scratch.path().join(path))?))
    }

    /// Whether a file differs between the checkout and git. What libgit2 cannot convert is refused.
    fn converts(&self, path: &str) -> Result<bool> {
        let has = |attribute| {
            let value = self.git.get_attr_bytes(Path::new(path), attribute, AttrCheckFlags::FILE_THEN_INDEX);
            value.is_ok_and(|value| !matches!(AttrValue::from_bytes(value), AttrValue::Unspecified | AttrValue::False))
        };
        if let Some(attribute) = ["filter", "working-tree-encoding"].into_iter().find(|attribute| has(attribute)) {
            let path = self.root.show(path);
            return Err(usage!("{path} has git's `{attribute}` attribute, as LFS files do; take it out of `scope`"));
        }
        let autocrlf =
            self.git.config()?.get_string("core.autocrlf").is_ok() && self.setting("core.autocrlf") != Some(false);
        Ok(autocrlf || ["text", "eol", "crlf", "ident"].into_iter().any(has))
    }

    fn write_draft(&self, draft: &str, path: &str, bytes: &[u8], executable: bool) -> std::io::Result<()> {
        let dir = &self.root.dir;
        dir.create_dir_all(Path::new(".").join(folder::split(draft).0))?;
        let _ = dir.remove_file(draft);
        let mode = if executable { 0o777 } else { 0o666 };
        let mut file = dir.open_with(draft, OpenOptions::new().write(true).create_new(true).mode(mode))?;
        let mut write = || {
            // A private file stays private.
            if let Ok(old) = dir.metadata(path) {
                let execute = if executable { (old.mode() & 0o444) >> 2 } else { 0 };
                file.set_permissions(Permissions::from_mode(old.mode() & 0o666 | execute))?;
            }
            file.write_all(bytes).and_then(|()| file.sync_data())
        };
        write().inspect_err(|_| drop(dir.remove_file(draft)))
    }

    /// As git does, it leaves no empty folder behind but the current one.
    fn remove_empty_folders_above(&self, path: &str) {
        let mut folder = folder::split(path).0;
        let current = std::env::current_dir().unwrap_or_default();
        while !folder.is_empty()
            && self.root.path.join(folder) != current
            && (self.root.dir.remove_dir(folder).is_ok() || !self.root.dir.exists(folder))
        {
            folder = folder::split(folder).0;
        }
    }
}
