//! Runtimes as one file, for releases and for machines without a network.
//!
//! The file is a zstd-compressed tar. Its first entry is `wasmeval-runtimes-1`, which gives the
//! format's version, and each other is `<name>-<version>/<sha256>.wasm`, as in the cache.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Runtime, Runtimes};
use crate::cancel::Cancel;
use crate::digest::Digest;
use crate::error::usage;
use crate::text;

const MARKER: &str = "wasmeval-runtimes-1";
const MAX_RUNTIME: u64 = 256 << 20;

impl Runtimes {
    /// Writes runtimes that are in the cache.
    pub fn export(&self, runtimes: &[Runtime], file: &Path) -> Result<()> {
        let mut archive = tar::Builder::new(zstd::Encoder::new(Vec::new(), 9)?);
        let mut add = |name: &str, bytes: &[u8]| {
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, name, bytes)
        };
        add(MARKER, &[])?;
        for runtime in runtimes {
            let installed =
                self.installed(*runtime).with_context(|| format!("the {} runtime is missing", runtime.name()))?;
            add(
                &format!("{}-{}/{}.wasm", runtime.name(), runtime.version(), installed.digest),
                &fs::read(&installed.path)?,
            )?;
        }
        let bytes = archive.into_inner()?.finish()?;
        fs::write(file, bytes).map_err(|error| usage!("cannot write {}: {error}; check the path", file.display()))
    }

    /// Puts a file's runtimes into the cache, and returns which those are.
    pub fn install(&self, file: &Path, cancel: &Cancel) -> Result<Vec<Runtime>> {
        let shown = file.display();
        let damaged = |why: &dyn std::fmt::Display| {
            usage!("{shown} is not a file of runtimes ({why}); make one with `wasmeval runtime export`")
        };
        let opened = File::open(file).map_err(|error| usage!("cannot read {shown}: {error}; check the path"))?;
        let mut archive = tar::Archive::new(zstd::Decoder::new(opened)?);
        let mut entries = archive.entries()?.take(Runtime::ALL.len() + 1).map(|entry| {
            let entry = entry?;
            let (name, mut bytes) = (String::from_utf8_lossy(&entry.path_bytes()).into_owned(), Vec::new());
            entry.take(MAX_RUNTIME).read_to_end(&mut bytes).map(|_| (name, bytes))
        });
        if entries.next().transpose().map_err(|error| damaged(&error))?.is_none_or(|(name, _)| name != MARKER) {
            return Err(damaged(&"it does not begin with this format's version"));
        }
        let mut installed = Vec::new();
        for entry in entries {
            let (name, wasm) = entry.map_err(|error| damaged(&error))?;
            let (folder, file_name) = crate::folder::split(&name);
            let Some(runtime) =
                Runtime::ALL.into_iter().find(|runtime| folder == format!("{}-{}", runtime.name(), runtime.version()))
            else {
                let folder = text::one_line(folder, 60);
                return Err(usage!(
                    "{shown} has {folder}, which is for another version of wasmeval; export it with this one"
                ));
            };
            if file_name != format!("{}.wasm", Digest::of(&wasm)) {
                return Err(damaged(&"a runtime does not match its digest"));
            }
            let _lock = self.lock(runtime, cancel, &|_| ())?;
            if self.installed(runtime).is_none() {
                self.store(runtime, &wasm)?;
            }
            installed.push(runtime);
        }
        Ok(installed)
    }
}
