//! Writes stored files into a checkout, and never over what somebody has saved there meanwhile.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use cap_std::fs::{MetadataExt, OpenOptions, OpenOptionsExt, Permissions, PermissionsExt};
use evaluation::files::folder;

use super::{FileEntry, Repo, Snapshot, merge};

impl Repo {
    /// Turns the files `from` into `to`. Returns the paths that it left alone, because somebody has
    /// made them something else meanwhile. `mission` names the temporary files.
    pub fn restore(&self, from: &Snapshot, to: &Snapshot, mission: &str) -> Result<Vec<String>> {
        let mut edits = from.edits_to(to);
        // Removals come first, so that a file can take the place of a folder.
        edits.sort_by_key(|(_, entry)| entry.is_some());
        self.attributes(&edits.iter().map(|(path, _)| *path).collect::<Vec<_>>())?;
        let mut left = Vec::new();
        for (path, wanted) in edits {
            if !self.replace(path, from.get(path), wanted, mission)? {
                left.push(path.to_owned());
            }
            if wanted.is_none() {
                self.remove_empty_folders_above(path);
            }
        }
        Ok(left)
    }

    /// Gives a checkout its `own` files back, after `stand_ins` took their place. A file that was saved
    /// meanwhile gets the lines of both.
    pub fn give_back(&self, stand_ins: &Snapshot, own: &Snapshot, mission: &str) -> Result<()> {
        for path in self.restore(stand_ins, own, mission)? {
            let Some(entry) = own.get(&path) else { continue };
            let Some(saved) = self.working_blob(&path)? else {
                self.replace(&path, None, Some(entry), mission)?;
                continue;
            };
            let stand_in = stand_ins.get(&path).map(|entry| self.blob(entry.id)).transpose()?;
            let before = stand_in.as_ref().map_or(&[][..], |blob| blob.bytes());
            let merged = merge::lines(before, self.blob(entry.id)?.bytes(), saved.bytes());
            let seen = self.working_entry(&path, Some(entry))?;
            let saved = self.store_blob(saved.bytes())?;
            let merged = FileEntry { id: self.store_blob(&merged)?, ..entry };
            self.replace(&path, seen.filter(|seen| seen.id == saved), Some(merged), mission)?;
        }
        Ok(())
    }

    /// Whether `path` is as `wanted` afterwards. It is changed only if it is still as `expected`.
    fn replace(
        &self,
        path: &str,
        expected: Option<FileEntry>,
        wanted: Option<FileEntry>,
        mission: &str,
    ) -> Result<bool> {
        // A removed file may since have given its place to a folder of restored ones.
        if self.is_blocked(path) {
            return Ok(wanted.is_none());
        }
        let cannot = || format!("cannot restore {}", self.root.show(path));
        // Only the holder of a mission's lock writes this name, and after a crash it writes it again.
        let draft = folder::join(folder::split(path).0, &format!(".wasmeval-restoring-{mission}"));
        // The new bytes are ready before the old are looked at, to keep the gap before the rename short.
        if let Some(entry) = wanted {
            let bytes = self.convert_for_checkout(path, entry.id)?;
            self.write_draft(&draft, path, bytes.bytes(), entry.executable).with_context(cannot)?;
        }
        let current = self.working_entry(path, expected);
        if !current.as_ref().is_ok_and(|current| *current == expected) {
            let _ = self.root.dir.remove_file(&draft);
            return Ok(current? == wanted);
        }
        let dir = &self.root.dir;
        if wanted.is_some() { dir.rename(&draft, dir, path) } else { dir.remove_file(path) }.with_context(cannot)?;
        Ok(true)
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
