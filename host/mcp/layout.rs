//! Where each tool has its files, and pi's config.

use std::io::ErrorKind;

use anyhow::Result;
use serde::Deserialize;

use super::{Dialect, Setting};
use crate::error::usage;
use crate::folder::Folder;
use crate::text;

/// A file's name in pi's folder, and the flat name that OpenCode and older versions of pi use.
#[derive(Clone, Copy)]
pub struct Name(&'static str, &'static str);

pub const LOG: Name = Name(".auto/log.jsonl", "autoresearch.jsonl");
pub const NOTES: Name = Name(".auto/prompt.md", "autoresearch.md");
pub const IDEAS: Name = Name(".auto/ideas.md", "autoresearch.ideas.md");
pub const MEASURE: Name = Name(".auto/measure.sh", "autoresearch.sh");
pub const CONFIG: Name = Name(".auto/config.json", "autoresearch.config.json");
pub const HOOKS: Name = Name(".auto/hooks", "autoresearch.hooks");
const CHECKS: Name = Name(".auto/checks.sh", "autoresearch.checks.sh");

const MAX_BYTES: u64 = 256 << 20;

pub struct Layout {
    pub dialect: Dialect,
    /// Where the files are, and where commands run.
    pub folder: Folder,
    /// How many runs a segment may have.
    pub max_iterations: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    max_iterations: Option<f64>,
    working_dir: Option<String>,
}

impl Layout {
    pub fn find(setting: &Setting) -> Result<Self> {
        let mut layout =
            Self { dialect: setting.dialect, folder: Folder::open(&setting.folder)?, max_iterations: None };
        if setting.dialect == Dialect::Pi {
            let config = layout.config()?;
            layout.max_iterations = config.max_iterations.filter(|max| *max >= 1.0).map(|max| max as usize);
            if let Some(folder) = config.working_dir.filter(|folder| !folder.is_empty()) {
                let file = layout.show(CONFIG);
                let path = setting.folder.join(&folder).canonicalize();
                let path = path.map_err(|error| usage!("{file}: cannot open `{folder}`: {error}; check workingDir"))?;
                layout.folder = Folder::open(&path)?;
            }
        }
        Ok(layout)
    }

    fn config(&self) -> Result<Config> {
        let Some(text) = self.read(CONFIG)?.filter(|text| !text.trim().is_empty()) else {
            return Ok(Config::default());
        };
        serde_json::from_str(&text)
            .map_err(|error| usage!("{}: {error}; write it like {{\"maxIterations\": 50}}", self.show(CONFIG)))
    }

    pub fn path(&self, Name(in_folder, flat): Name) -> &'static str {
        let exists = |path| self.folder.dir.exists(path);
        // The log that a session itself creates must not hide its benchmark or its config.
        let uses_folder =
            || exists(in_folder) || [NOTES, IDEAS, MEASURE, CHECKS, CONFIG, HOOKS].iter().any(|name| exists(name.0));
        if self.dialect == Dialect::Opencode || (exists(flat) && !uses_folder()) { flat } else { in_folder }
    }

    pub fn show(&self, name: Name) -> String {
        self.folder.show(self.path(name))
    }

    pub fn has(&self, name: Name) -> bool {
        self.folder.is_file(self.path(name))
    }

    /// None if the file is missing.
    pub fn read(&self, name: Name) -> Result<Option<String>> {
        match self.folder.dir.metadata(self.path(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Ok(file) if file.len() > MAX_BYTES => {
                return Err(usage!("{} is over {} MiB; move it away", self.show(name), MAX_BYTES >> 20));
            }
            _ => {}
        }
        let blob = self.folder.read(self.path(name))?;
        let text = text::decode(blob.bytes()).ok_or_else(|| usage!("{} is not UTF-8; save it so", self.show(name)))?;
        Ok(Some(text.into_owned()))
    }
}

/// Whether a path is one of the tools' own files.
pub fn is_session_file(path: &str) -> bool {
    path.split('/').any(|name| name == ".auto" || name.starts_with("autoresearch."))
}
