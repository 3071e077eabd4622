//! Checks the paths that a user names as outputs, so that a typo cannot overwrite an unrelated file.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use anyhow::Result;

use super::stored::write_error;
use crate::control::error::usage;

/// Fails unless `path` is missing, is an empty file, or is an earlier output of the same command.
///
/// `is_own` recognises an earlier output, and `kind` describes one in the error message. Call this before doing the
/// work.
pub fn require_replaceable(path: &Path, kind: &str, is_own: impl FnOnce(File) -> bool) -> Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(write_error(path, &error)),
        Ok(_) => {}
    }
    if let Some(found) = path.metadata().ok().filter(|found| found.is_file())
        && (found.len() == 0 || is_own(File::open(path).map_err(|error| write_error(path, &error))?))
    {
        return Ok(());
    }
    Err(usage!("{} exists and is not {kind}; name another file, or move that one away", path.display()))
}

/// Returns whether `path` is a pipe or a device such as a terminal, where writing overwrites nothing.
pub fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.file_type().is_fifo() || found.file_type().is_char_device())
}

/// Returns whether `file` begins with `start`. Carriage returns are ignored, since git may have checked the file
/// out with CRLF.
pub fn starts_with(file: File, start: &str) -> bool {
    let mut head = Vec::new();
    let is_read = file.take(2 * start.len() as u64).read_to_end(&mut head).is_ok();
    head.retain(|byte| *byte != b'\r');
    is_read && head.starts_with(start.as_bytes())
}
