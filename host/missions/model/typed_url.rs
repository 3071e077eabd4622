//! Remembers which server URLs this user has typed. A URL in a ledger is not trusted by itself, because the ledger may
//! have come from somebody else.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evaluation::files::stored;
use evaluation::values::digest::Digest;

use super::BaseUrl;

/// The format's version. It is hashed into the file's name, because the file itself is empty.
const FORMAT: &[u8] = b"wasmeval-receipt-1";

/// A file in the user's cache whose existence proves that the user typed a URL for a given mission and model.
pub struct TypedUrlProof(PathBuf);

impl TypedUrlProof {
    pub fn new(cache: &Path, mission: &Path, model: Option<&str>, url: &BaseUrl) -> Self {
        let (mission, url) = (mission.as_os_str().as_encoded_bytes(), url.to_string());
        let name = Digest::of_parts([FORMAT, mission, url.as_bytes()].into_iter().chain(model.map(str::as_bytes)));
        Self(cache.join("endpoints").join(name.to_string()))
    }

    pub fn write(&self) -> Result<()> {
        let written =
            stored::create_private_folder(&self.0.with_file_name("")).and_then(|()| std::fs::write(&self.0, ""));
        written.with_context(|| format!("cannot write {}", self.0.display()))
    }

    pub fn exists(&self) -> bool {
        self.0.exists()
    }
}
