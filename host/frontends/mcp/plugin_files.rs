//! Locates and reads the files that OpenCode's and pi's autoresearch plugins keep in the checkout.

use std::io::ErrorKind;

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::files::folder::Folder;
use evaluation::values::encoding;
use serde::Deserialize;

use super::{Dialect, ServerOptions};

/// The two names of a file: its path in pi's `.auto` folder, and the flat name that OpenCode and older versions of pi
/// use.
#[derive(Clone, Copy)]
pub struct PluginFileName(&'static str, &'static str);

pub const LOG: PluginFileName = PluginFileName(".auto/log.jsonl", "autoresearch.jsonl");
pub const NOTES: PluginFileName = PluginFileName(".auto/prompt.md", "autoresearch.md");
pub const IDEAS: PluginFileName = PluginFileName(".auto/ideas.md", "autoresearch.ideas.md");
pub const MEASURE: PluginFileName = PluginFileName(".auto/measure.sh", "autoresearch.sh");
pub const CONFIG: PluginFileName = PluginFileName(".auto/config.json", "autoresearch.config.json");
pub const HOOKS: PluginFileName = PluginFileName(".auto/hooks", "autoresearch.hooks");
const CHECKS: PluginFileName = PluginFileName(".auto/checks.sh", "autoresearch.checks.sh");

const MAX_BYTES: u64 = 256 << 20;

/// The folder that holds an autoresearch plugin's files, and the limit that the config file of pi's plugin sets.
pub struct PluginFiles {
    pub dialect: Dialect,
    /// The folder that holds the files. Commands run there too.
    pub folder: Folder,
    /// How many benchmark runs a segment may have.
    pub max_iterations: Option<usize>,
}

/// The keys of pi's config file that the server honours.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PiConfig {
    max_iterations: Option<f64>,
    working_dir: Option<String>,
}

impl PluginFiles {
    /// Locates the files in the server's folder, or in the `workingDir` that pi's config names.
    pub fn find(options: &ServerOptions) -> Result<Self> {
        let mut files = Self { dialect: options.dialect, folder: Folder::open(&options.folder)?, max_iterations: None };
        if options.dialect == Dialect::Pi {
            let config = files.config()?;
            files.max_iterations = config.max_iterations.filter(|max| *max >= 1.0).map(|max| max as usize);
            if let Some(folder) = config.working_dir.filter(|folder| !folder.is_empty()) {
                let file = files.show(CONFIG);
                let path = options.folder.join(&folder).canonicalize();
                let path = path.map_err(|error| usage!("{file}: cannot open `{folder}`: {error}; check workingDir"))?;
                files.folder = Folder::open(&path)?;
            }
        }
        Ok(files)
    }

    fn config(&self) -> Result<PiConfig> {
        let Some(text) = self.read(CONFIG)?.filter(|text| !text.trim().is_empty()) else {
            return Ok(PiConfig::default());
        };
        serde_json::from_str(&text)
            .map_err(|error| usage!("{}: {error}; write it like {{\"maxIterations\": 50}}", self.show(CONFIG)))
    }

    /// Returns whichever of a file's two names is in use, relative to `folder`.
    pub fn path(&self, PluginFileName(in_folder, flat): PluginFileName) -> &'static str {
        let exists = |path| self.folder.dir.exists(path);
        // `LOG` is not in this list, because the log that a session creates in `.auto` must not hide a benchmark or a
        // config that has its flat name.
        let uses_folder =
            || exists(in_folder) || [NOTES, IDEAS, MEASURE, CHECKS, CONFIG, HOOKS].iter().any(|name| exists(name.0));
        if self.dialect == Dialect::Opencode || (exists(flat) && !uses_folder()) { flat } else { in_folder }
    }

    /// Returns a file's path for use in a message.
    pub fn show(&self, name: PluginFileName) -> String {
        self.folder.show(self.path(name))
    }

    pub fn has(&self, name: PluginFileName) -> bool {
        self.folder.is_file(self.path(name))
    }

    /// Reads a file as text. Returns `None` if the file is missing.
    pub fn read(&self, name: PluginFileName) -> Result<Option<String>> {
        match self.folder.dir.metadata(self.path(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Ok(file) if file.len() > MAX_BYTES => {
                return Err(usage!("{} is over {} MiB; move it away", self.show(name), MAX_BYTES >> 20));
            }
            _ => {}
        }
        let blob = self.folder.read(self.path(name))?;
        let text =
            encoding::decode(blob.bytes()).ok_or_else(|| usage!("{} is not UTF-8; save it so", self.show(name)))?;
        Ok(Some(text.into_owned()))
    }
}

/// Returns whether a path is one of the plugins' own files.
pub fn is_plugin_file(path: &str) -> bool {
    path.split('/').any(|name| name == ".auto" || name.starts_with("autoresearch."))
}
