//! Files that wasmeval keeps for itself.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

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
