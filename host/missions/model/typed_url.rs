//! Shows that this user once typed a server's URL. A ledger that names one may be somebody else's.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evaluation::files::stored;
use evaluation::values::digest::Digest;

use super::BaseUrl;

/// A receipt is an empty file, so its name carries the format.
const FORMAT: &[u8] = b"wasmeval-receipt-1";

pub struct TypedUrlProof(PathBuf);

impl TypedUrlProof {
    pub fn new(cache: &Path, mission: &Path, model: Option<&str>, url: &BaseUrl) -> Self {
        let (mission, url) = (mission.as_os_str().as_encoded_bytes(), url.to_string());
        let name = Digest::of_parts([FORMAT, mission, url.as_bytes()].into_iter().chain(model.map(str::as_bytes)));
        Self(cache.join("endpoints").join(name.to_string()))
    }

    pub fn write(&self) -> Result<()> {
        let written = stored::create_private(&self.0.with_file_name("")).and_then(|()| std::fs::write(&self.0, ""));
        written.with_context(|| format!("cannot write {}", self.0.display()))
    }

    pub fn exists(&self) -> bool {
        self.0.exists()
    }
}
