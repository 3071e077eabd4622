//! Storing files, so that no reader, other writer or crash leaves a part of one.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::cancel::Cancel;
use crate::error::{ErrorKind, usage};

/// Who may read a new file.
#[derive(Clone, Copy)]
pub enum Readers {
    Owner,
    /// As far as the umask allows.
    Anyone,
}

/// For a file of wasmeval's own, which only its user can read. It survives a power cut.
pub fn write_whole(path: &Path, contents: &[u8]) -> Result<()> {
    let write = || {
        persist(draft_beside(path, Readers::Owner)?, path, contents)?;
        File::open(folder_of(path)?)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// For a file of the user's, which keeps its owner and permissions. A link there is replaced, not followed.
pub fn replace_users_file(path: &Path, contents: &[u8], if_new: Readers) -> Result<()> {
    let write = || {
        let draft = draft_beside(path, if_new)?;
        if let Ok(old) = path.metadata() {
            // Only root can give a file away, and only root needs to.
            let _ = fchown(draft.as_file(), Some(old.uid()), Some(old.gid()));
            draft.as_file().set_permissions(old.permissions())?;
        }
        persist(draft, path, contents)
    };
    write().map_err(|error| unwritable(path, &error))
}

/// Copies a file of the user's to a name beside it that is free, and returns that.
pub fn back_up(file: &Path) -> Result<PathBuf> {
    let mut backup = file.with_added_extension("bak");
    while backup.symlink_metadata().is_ok() {
        backup.add_extension("bak");
    }
    let copied = fs::copy(file, &backup).and_then(|_| File::open(&backup)?.sync_all());
    copied.map_err(|error| unwritable(&backup, &error))?;
    Ok(backup)
}

/// For a path that the user chose.
pub fn unwritable(path: &Path, error: &io::Error) -> anyhow::Error {
    usage!("cannot write {}: {error}; check the path and its permissions", path.display())
}

pub fn read_if_there(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Replaces a file in a folder of our own, so that no reader sees half of it. It is not synced.
pub fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut draft = draft_beside(path, Readers::Anyone)?;
    draft.write_all(contents)?;
    Ok(draft.persist(path).map(drop)?)
}

/// Creates a folder, and those above it, for this user alone.
pub fn create_private(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).recursive(true).create(path)
}

/// Locks a file until the result is dropped. `on_wait` is called once if another process has it.
pub fn wait_for_lock(path: &Path, cancel: &Cancel, on_wait: impl FnOnce()) -> Result<File> {
    let file = File::create(path).with_context(|| format!("cannot create {}", path.display()))?;
    let mut on_wait = Some(on_wait);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => {
                return Err(error).with_context(|| format!("cannot lock {}", path.display()));
            }
            Err(_) if cancel.is_cancelled() => return Err(ErrorKind::Cancelled.error("cancelled")),
            Err(_) => on_wait.take().map_or_else(|| std::thread::sleep(Duration::from_millis(50)), |tell| tell()),
        }
    }
}

fn folder_of(path: &Path) -> io::Result<PathBuf> {
    Ok(std::path::absolute(path)?.with_file_name(""))
}

fn draft_beside(path: &Path, readers: Readers) -> io::Result<NamedTempFile> {
    let mode = match readers {
        Readers::Owner => 0o600,
        Readers::Anyone => 0o666,
    };
    let folder = folder_of(path)?;
    fs::create_dir_all(&folder)?;
    tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)
}

fn persist(mut draft: NamedTempFile, path: &Path, contents: &[u8]) -> io::Result<()> {
    draft.write_all(contents)?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(path).map(drop)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_users_file_keeps_its_permissions() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("new/file");
        let found = || (fs::read_to_string(&file).unwrap(), file.metadata().unwrap().mode() & 0o777);
        replace_users_file(&file, b"first", Readers::Owner).unwrap();
        assert_eq!(found(), ("first".into(), 0o600));
        fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
        replace_users_file(&file, b"second", Readers::Anyone).unwrap();
        assert_eq!(found(), ("second".into(), 0o640));
        write_whole(&file, b"third").unwrap();
        assert_eq!(found(), ("third".into(), 0o600));
    }
}
