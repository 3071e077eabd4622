//! Reads and writes the archives that wasmeval exports. Each is a zstd-compressed tar whose first entry names its
//! format.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Result;

use super::output;
use crate::control::error::usage;

/// The most bytes that an archive may unpack to.
const MAX_BYTES: u64 = 2 << 30;
const MAX_ENTRIES: usize = 16;

/// Fails if [`write()`] would refuse to overwrite `file`, so that a caller can find out before it does slow work.
pub fn require_replaceable(file: &Path, format: &str) -> Result<()> {
    let first_name = |opened| {
        let mut archive = tar::Archive::new(zstd::Decoder::new(opened).ok()?.take(1 << 20));
        Some(archive.entries().ok()?.next()?.ok()?.path_bytes().into_owned())
    };
    if output::is_stream(file) {
        return Ok(());
    }
    output::require_replaceable(file, "an earlier export", |opened| first_name(opened) == Some(format.into()))
}

/// Writes `entries` as an archive. An existing file is overwritten only if it is empty or an archive of the same
/// format.
pub fn write(file: &Path, format: &str, entries: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<()> {
    require_replaceable(file, format)?;
    let mut archive = tar::Builder::new(zstd::Encoder::new(Vec::new(), 9)?);
    for (name, bytes) in [(format.to_owned(), Vec::new())].into_iter().chain(entries) {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, name, &bytes[..])?;
    }
    let bytes = archive.into_inner()?.finish()?;
    std::fs::write(file, bytes).map_err(|error| usage!("cannot write {}: {error}; check the path", file.display()))
}

/// Reads an archive's entries into memory, by name. `maker` is the command that creates such archives, which error
/// messages mention.
pub fn read(file: &Path, format: &str, maker: &str) -> Result<BTreeMap<String, Vec<u8>>> {
    let opened = File::open(file).map_err(|error| usage!("cannot read {}: {error}; check the path", file.display()))?;
    let unpack = || -> io::Result<_> {
        let mut archive = tar::Archive::new(zstd::Decoder::new(opened)?.take(MAX_BYTES));
        let mut entries = BTreeMap::new();
        for (index, entry) in archive.entries()?.enumerate() {
            let (mut entry, mut bytes) = (entry?, Vec::new());
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            if (index == 0 && name != format) || index > MAX_ENTRIES || !entry.header().entry_type().is_file() {
                return Err(io::Error::other(format!("its format is not {format}")));
            } else if entry.read_to_end(&mut bytes)? as u64 != entry.size() {
                return Err(io::Error::other("it is cut short, or holds more than 2 GiB"));
            }
            entries.insert(name, bytes);
        }
        entries.remove(format).map(|_| entries).ok_or_else(|| io::Error::other("it is empty"))
    };
    unpack().map_err(|error| usage!("{} is not a file that this version's `{maker}` makes: {error}", file.display()))
}
