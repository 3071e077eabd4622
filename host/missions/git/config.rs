//! Reads a checkout's settings by running git, so that includes and environment variables apply exactly as in git.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use git2::{ConfigLevel, Repository};
use tempfile::TempDir;

use super::program::{fields, git, run};

/// The settings that affect how libgit2 converts or ignores a file.
const FILE_SETTINGS: [&str; 5] =
    ["core.autocrlf", "core.eol", "core.attributesfile", "core.excludesfile", "core.filemode"];

/// Git's settings for one checkout: the last value of each setting, by its name in lower case.
pub(super) struct GitConfig(HashMap<String, String>);

impl GitConfig {
    /// Reads the settings. Fails for a repository that git distrusts because another user owns it.
    pub fn read(root: &Path) -> Result<Self> {
        let output = run(git(root).args(["config", "--list", "--show-scope", "-z"]), b"")?;
        let fields: Vec<_> = fields(&output).map(String::from_utf8_lossy).collect();
        let (entries, _) = fields.as_chunks::<2>();
        // Git silently omits the settings of a repository that it distrusts. `rev-parse` makes it report the error.
        if !entries.iter().any(|[scope, _]| scope == "local") {
            run(git(root).args(["rev-parse", "--git-dir"]), b"")?;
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

    /// Returns whether the clone may lack objects that git would fetch on demand.
    pub fn is_partial_clone(&self) -> bool {
        self.0.keys().any(|name| name == "extensions.partialclone" || name.ends_with(".promisor"))
    }

    /// Makes libgit2 use git's values of [`FILE_SETTINGS`] in `repository`, for as long as the returned folder exists.
    pub fn apply_to(&self, repository: &Repository) -> Result<TempDir> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("config");
        let mut overrides = git2::Config::open(&file)?;
        for (name, value) in FILE_SETTINGS.iter().filter_map(|name| self.0.get_key_value(*name)) {
            overrides.set_str(name, value)?;
        }
        repository.config()?.add_file(&file, ConfigLevel::App, true)?;
        Ok(folder)
    }
}
