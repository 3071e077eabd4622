//! An agent that learns rules from its conversations, and improves the code that does so.
//!
//! Rules and code are each a mission in a repository of their own, so every change is an experiment:
//! sandboxed, judged, logged and reversible. The hook only reads a file that the last good change left.

mod answers;
pub mod claude;
pub mod cycle;
pub mod daemon;
mod deliberation;
pub mod hook;
pub mod record;
mod replies;
mod review;
mod review_code;
pub mod rulebook;
pub mod rules;
mod settings;
mod state;
mod transcript;
pub mod versioned_file;

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use evaluation::control::cancel::Cancel;
use evaluation::control::error::usage;
use evaluation::evaluate::Host;
use evaluation::files::stored::{self, read_if_there, write_record};
use evaluation::values::encoding;
pub use review_code::ReviewCode;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use state::RememberedFlags;

/// Of each file that a memory stores.
const VERSION: u64 = 1;

/// All that one agent has learnt, in a folder that only its user can read.
pub struct AgentMemory {
    pub name: String,
    folder: PathBuf,
    /// The folder of the user's `config.toml`.
    user_settings: Option<PathBuf>,
    /// For the model's key.
    environment: Vec<(OsString, OsString)>,
}

/// What work on a memory needs.
#[derive(Clone, Copy)]
pub struct ReflectContext<'a> {
    pub memory: &'a AgentMemory,
    pub host: &'a Host,
    pub cancel: &'a Cancel,
    /// Hears of progress and of warnings.
    pub tell: &'a (dyn Fn(&str) + Sync),
}

impl AgentMemory {
    /// The memory of that name under `data`, which need not exist yet.
    pub fn new(
        name: &str,
        data: &Path,
        user_settings: Option<PathBuf>,
        environment: Vec<(OsString, OsString)>,
    ) -> Result<Self> {
        // The name goes into a path, and into the hook's shell command.
        if name.is_empty() || name.len() > 100 || !name.chars().all(|it| it.is_alphanumeric() || "-_".contains(it)) {
            return Err(usage!("`{name}` cannot name a memory; use letters, digits, - and _"));
        }
        Ok(Self { name: name.to_owned(), folder: data.join("memories").join(name), user_settings, environment })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    fn create(&self) -> Result<()> {
        let unwritable = |error| usage!("cannot create {}: {error}; set WASMEVAL_DATA_DIR", self.folder.display());
        stored::create_private(&self.folder).map_err(unwritable)
    }
}

impl ReflectContext<'_> {
    /// Whoever changes a memory holds this.
    fn lock(&self) -> Result<File> {
        self.memory.create()?;
        stored::wait_for_lock(&self.memory.path("work.lock"), self.cancel, || (self.tell)("waiting for a cycle to end"))
    }
}

fn to_versioned(value: &impl Serialize) -> Result<String> {
    let mut json = serde_json::json!({"version": VERSION});
    if let (Value::Object(fields), Value::Object(more)) = (&mut json, serde_json::to_value(value)?) {
        fields.extend(more);
    }
    Ok(format!("{json:#}\n"))
}

fn from_versioned<T: DeserializeOwned>(bytes: &[u8], file: &Path) -> Result<T> {
    let damaged = |error: serde_json::Error| usage!("{} is damaged: {error}; mend it, or move it away", file.display());
    let json: Value = serde_json::from_str(&encoding::decode(bytes).unwrap_or_default()).map_err(damaged)?;
    if json["version"] != VERSION {
        return Err(usage!("{} is not of version {VERSION}, which this wasmeval reads; upgrade it", file.display()));
    }
    serde_json::from_value(json).map_err(damaged)
}
