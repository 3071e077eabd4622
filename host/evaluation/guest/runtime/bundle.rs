//! Exports runtimes to one file and installs them from it, for releases and for machines without a network.
//!
//! Each entry of the archive is `<name>-<version>/<sha256>.wasm`, as in the cache.

use std::path::Path;

use anyhow::{Context, Result};

use super::{Runtime, RuntimeCache};
use crate::control::cancel::Cancel;
use crate::control::error::usage;
use crate::files::{archive, folder};
use crate::values::digest::Digest;
use crate::values::text;

const FORMAT: &str = "wasmeval-runtimes-1";

impl RuntimeCache {
    /// Fails if [`Self::export`] would refuse to overwrite `file`.
    pub fn require_replaceable_export(file: &Path) -> Result<()> {
        archive::require_replaceable(file, FORMAT)
    }

    /// Writes `runtimes` to `file`. They must already be in the cache.
    pub fn export(&self, runtimes: &[Runtime], file: &Path) -> Result<()> {
        let entries = runtimes.iter().map(|runtime| {
            let installed =
                self.installed(*runtime).with_context(|| format!("the {} runtime is missing", runtime.name()))?;
            Ok((format!("{}/{}.wasm", runtime.folder_name(), installed.digest), std::fs::read(&installed.path)?))
        });
        archive::write(file, FORMAT, entries.collect::<Result<Vec<_>>>()?)
    }

    /// Copies the runtimes in `file` into the cache, and returns the list of them.
    pub fn install(&self, file: &Path, cancel: &Cancel) -> Result<Vec<Runtime>> {
        let (shown, mut installed) = (file.display(), Vec::new());
        for (name, wasm) in archive::read(file, FORMAT, "wasmeval runtime export")? {
            let (folder, file_name) = folder::split(&name);
            let Some(runtime) = Runtime::ALL.into_iter().find(|runtime| folder == runtime.folder_name()) else {
                let folder = text::one_line(folder, 60);
                return Err(usage!(
                    "{shown} has {folder}, which is for another version of wasmeval; export it with this one"
                ));
            };
            if file_name != format!("{}.wasm", Digest::of(&wasm)) {
                return Err(usage!(
                    "the {} runtime in {shown} does not match its digest; export it again",
                    runtime.name()
                ));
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
