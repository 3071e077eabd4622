//! Git's settings for a checkout, as git itself reads them, with all includes and variables.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use git2::{ConfigLevel, Repository};
use tempfile::TempDir;

use super::program::{ask, fields, git};

/// The settings by which libgit2 converts or ignores a file.
const ABOUT_FILES: [&str; 5] =
    ["core.autocrlf", "core.eol", "core.attributesfile", "core.excludesfile", "core.filemode"];

/// The last value of each setting, by its name in lower case.
pub(super) struct GitConfig(HashMap<String, String>);

impl GitConfig {
    /// Refuses another user's repository exactly where git does.
    pub fn read(root: &Path) -> Result<Self> {
        let answer = ask(git(root).args(["config", "--list", "--show-scope", "-z"]), b"")?;
        let fields: Vec<_> = fields(&answer).map(String::from_utf8_lossy).collect();
        let (entries, _) = fields.as_chunks::<2>();
        // Git passes over the settings of a repository that it does not trust. This command makes it say so.
        if !entries.iter().any(|[scope, _]| scope == "local") {
            ask(git(root).args(["rev-parse", "--git-dir"]), b"")?;
        }
        let settings = entries.iter().map(|[_, entry]| entry.split_once('\n').unwrap_or((entry, "true")));
        Ok(Self(settings.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()))
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        git2::Config::parse_bool(self.0.get(name)?.as_str()).ok()
    }

    pub fn converts_line_endings(&self) -> bool {
        self.0.contains_key("core.autocrlf") && self.flag("core.autocrlf") != Some(false)
    }

    /// Whether the clone may lack objects, which git would fetch when it needs them.
    pub fn is_partial_clone(&self) -> bool {
        self.0.keys().any(|name| name == "extensions.partialclone" || name.ends_with(".promisor"))
    }

    /// Makes libgit2 use these settings for files, for as long as the result lives.
    pub fn lend_to(&self, repository: &Repository) -> Result<TempDir> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("config");
        let mut lent = git2::Config::open(&file)?;
        for (name, value) in ABOUT_FILES.iter().filter_map(|name| self.0.get_key_value(*name)) {
            lent.set_str(name, value)?;
        }
        repository.config()?.add_file(&file, ConfigLevel::App, true)?;
        Ok(folder)
    }
}
