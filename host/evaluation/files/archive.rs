//! The files that wasmeval exports: a zstd-compressed tar whose first entry names its format.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Result;

use super::output;
use crate::control::error::usage;

/// The most that a file may unpack to.
const MAX_BYTES: u64 = 2 << 30;
const MAX_ENTRIES: usize = 16;

/// Refuses a file that [`write`] would not replace.
pub fn admit(file: &Path, format: &str) -> Result<()> {
    let first_name = |opened| {
        let mut archive = tar::Archive::new(zstd::Decoder::new(opened).ok()?.take(1 << 20));
        Some(archive.entries().ok()?.next()?.ok()?.path_bytes().into_owned())
    };
    if output::is_stream(file) {
        return Ok(());
    }
    output::require_replaceable(file, "an earlier export", |opened| first_name(opened) == Some(format.into()))
}

pub fn write(file: &Path, format: &str, entries: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<()> {
    admit(file, format)?;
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

/// The entries by name. None is written anywhere. `maker` is the command that makes such a file.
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
