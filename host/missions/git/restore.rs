//! Writes stored files into a checkout, without overwriting anything that the user has saved in the meantime.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use cap_std::fs::{MetadataExt, OpenOptions, OpenOptionsExt, Permissions, PermissionsExt};
use evaluation::files::folder;

use super::{FileEntry, Repo, Snapshot, merge};

impl Repo {
    /// Changes the working files from the snapshot `from` to `to`. Returns the paths that were left alone because
    /// somebody edited them in the meantime. `mission` is used in the names of temporary files.
    pub fn restore(&self, from: &Snapshot, to: &Snapshot, mission: &str) -> Result<Vec<String>> {
        let mut edits = from.edits_to(to);
        // Removals come first, so that a file can replace a folder.
        edits.sort_by_key(|(_, entry)| entry.is_some());
        self.attributes(&edits.iter().map(|(path, _)| *path).collect::<Vec<_>>())?;
        let mut left_alone = Vec::new();
        for (path, wanted) in edits {
            if !self.replace(path, from.get(path), wanted, mission)? {
                left_alone.push(path.to_owned());
            }
            if wanted.is_none() {
                self.remove_empty_folders_above(path);
            }
        }
        Ok(left_alone)
    }

    /// Puts the checkout's `own` files back in place of `swapped_in`. If the user saved a file in the meantime, that
    /// edit is merged with the checkout's own version.
    pub(super) fn swap_back(&self, swapped_in: &Snapshot, own: &Snapshot, mission: &str) -> Result<()> {
        for path in self.restore(swapped_in, own, mission)? {
            let Some(entry) = own.get(&path) else { continue };
            let Some(saved) = self.working_blob(&path)? else {
                self.replace(&path, None, Some(entry), mission)?;
                continue;
            };
            let swapped_blob = swapped_in.get(&path).map(|entry| self.blob(entry.id)).transpose()?;
            let before = swapped_blob.as_ref().map_or(&[][..], |blob| blob.bytes());
            let merged = merge::lines(before, self.blob(entry.id)?.bytes(), saved.bytes());
            let seen = self.working_entry(&path, Some(entry))?;
            let saved = self.store_blob(saved.bytes())?;
            let merged = FileEntry { id: self.store_blob(&merged)?, ..entry };
            self.replace(&path, seen.filter(|seen| seen.id == saved), Some(merged), mission)?;
        }
        Ok(())
    }

    /// Changes `path` to `wanted`, but only if it still matches `expected`. Returns whether it matches `wanted`
    /// afterwards.
    fn replace(
        &self,
        path: &str,
        expected: Option<FileEntry>,
        wanted: Option<FileEntry>,
        mission: &str,
    ) -> Result<bool> {
        // A file that is to be removed may already have been replaced by a folder of restored files.
        if self.is_blocked(path) {
            return Ok(wanted.is_none());
        }
        let cannot_restore = || format!("cannot restore {}", self.root.show(path));
        // A fixed name is safe: only the holder of the mission's lock writes it, and recovery overwrites a leftover.
        let temp = folder::join(folder::split(path).0, &format!(".wasmeval-restoring-{mission}"));
        // The new file is written before the old one is checked, to keep the gap between check and rename short.
        if let Some(entry) = wanted {
            let bytes = self.convert_for_checkout(path, entry.id)?;
            self.write_temp(&temp, path, bytes.bytes(), entry.executable).with_context(cannot_restore)?;
        }
        let current = self.working_entry(path, expected);
        if !current.as_ref().is_ok_and(|current| *current == expected) {
            let _ = self.root.dir.remove_file(&temp);
            return Ok(current? == wanted);
        }
        let dir = &self.root.dir;
        if wanted.is_some() { dir.rename(&temp, dir, path) } else { dir.remove_file(path) }
            .with_context(cannot_restore)?;
        Ok(true)
    }

    fn write_temp(&self, temp: &str, path: &str, bytes: &[u8], executable: bool) -> std::io::Result<()> {
        let dir = &self.root.dir;
        dir.create_dir_all(Path::new(".").join(folder::split(temp).0))?;
        let _ = dir.remove_file(temp);
        let mode = if executable { 0o777 } else { 0o666 };
        let mut file = dir.open_with(temp, OpenOptions::new().write(true).create_new(true).mode(mode))?;
        let mut write = || {
            // Keep the old file's permissions, so that a private file stays private.
            if let Ok(old) = dir.metadata(path) {
                let execute = if executable { (old.mode() & 0o444) >> 2 } else { 0 };
                file.set_permissions(Permissions::from_mode(old.mode() & 0o666 | execute))?;
            }
            file.write_all(bytes).and_then(|()| file.sync_data())
        };
        write().inspect_err(|_| drop(dir.remove_file(temp)))
    }

    /// Removes the folders above `path` that are now empty, as git does. The current directory is never removed.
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
