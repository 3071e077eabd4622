//! The files through which a chat's hook receives the rules and announces its transcript.
//!
//! The hook runs before each message, so it starts no engine, takes no lock and cannot fail.

use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::Result;
use evaluation::files::stored::{self, FileRole, write_record};
use evaluation::values::digest::Digest;
use evaluation::values::text;

use super::AgentMemory;

const PROMPT: &str = "prompt.txt";
const INBOX: &str = "transcripts";

/// Returns the rules as they were last rendered successfully.
pub fn rules(memory: &AgentMemory) -> String {
    fs::read_to_string(memory.path(PROMPT)).unwrap_or_default()
}

/// Stores the rendered rules for [`rules`] to return.
pub(super) fn store_rules(memory: &AgentMemory, rendered: &str) -> Result<()> {
    write_record(&memory.path(PROMPT), text::escape_controls(rendered.trim()).as_bytes())
}

/// Leaves a note that asks the daemon or the next cycle to read this transcript.
pub fn announce(memory: &AgentMemory, transcript: &Path) {
    let (inbox, path) = (memory.path(INBOX), transcript.as_os_str().as_bytes());
    let note = inbox.join(Digest::of(path).to_string());
    let _ = stored::create_private_folder(&inbox).and_then(|()| stored::replace(&note, path, FileRole::Derived));
}

/// Returns the path of each note and of the transcript that it names, oldest first.
pub(super) fn announced(memory: &AgentMemory) -> Vec<(PathBuf, PathBuf)> {
    let mut notes: Vec<_> = fs::read_dir(memory.path(INBOX)).into_iter().flatten().flatten().collect();
    notes.sort_by_cached_key(|note| note.metadata().and_then(|file| file.modified()).ok());
    let whole = notes.iter().map(|note| note.path()).filter(|note| note.extension().is_none());
    let read = |note: PathBuf| fs::read(&note).ok().map(|path| (note, std::ffi::OsString::from_vec(path).into()));
    whole.filter_map(read).collect()
}
