//! Files that wasmeval keeps for itself.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::cancel::Cancel;
use crate::error::ErrorKind;

/// After a crash or a power cut, the file is either as it was or whole. Only its user can read it.
pub fn write_whole(path: &Path, contents: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let home = path.with_file_name("");
        fs::create_dir_all(&home)?;
        let mut draft = tempfile::NamedTempFile::new_in(&home)?;
        draft.write_all(contents).and_then(|()| draft.as_file().sync_data())?;
        draft.persist(path)?;
        File::open(home)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn read_if_there(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Replaces a file in a folder of our own, so that no reader sees half of it. It is not synced.
pub fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let fresh = path.with_extension("new");
    fs::write(&fresh, contents).and_then(|()| fs::rename(&fresh, path))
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
