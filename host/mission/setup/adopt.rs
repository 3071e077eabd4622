//! Makes a mission of a repository that has a benchmark already.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::find;
pub use super::settings::Judge;
use super::settings::Settings;
use crate::error::usage;
use crate::history::{Direction, Repo};
use crate::mission::{Kind, Mission, Place};
use crate::stored;

const SESSION_VERSION: u32 = 1;

/// The settings that `init --command` and an agent's session can give.
#[derive(Clone, Debug, Default)]
pub struct Adoption {
    pub name: Option<String>,
    pub evaluator: Judge,
    pub metric: Option<String>,
    pub direction: Option<Direction>,
    pub candidate: Option<String>,
    /// If empty, the project's source.
    pub scope: Vec<String>,
    pub protect: Vec<String>,
    pub checks: Option<String>,
    pub setup: Option<String>,
    pub branch: Option<String>,
}

impl Adoption {
    /// As a `wasmeval.toml`.
    pub fn to_toml(&self) -> String {
        let quoted = |text: &str| toml::Value::from(text).to_string();
        let list = |globs: &[String]| (!globs.is_empty()).then(|| toml::Value::from(globs.to_vec()).to_string());
        let evaluator = match &self.evaluator {
            Judge::Guest(path) => quoted(path),
            Judge::Command(command) => format!("{{ command = {} }}", quoted(command)),
        };
        let lines = [
            ("version", Some("1".into())),
            ("name", self.name.as_deref().map(quoted)),
            ("evaluator", Some(evaluator)),
            ("metric", self.metric.as_deref().map(quoted)),
            ("direction", self.direction.map(|direction| quoted(direction.name()))),
            ("candidate", self.candidate.as_deref().map(quoted)),
            ("scope", list(&self.scope)),
            ("protect", list(&self.protect)),
            ("setup", self.setup.as_deref().map(quoted)),
            ("branch", self.branch.as_deref().map(quoted)),
            ("\n[checks]\ncommand", self.checks.as_deref().map(quoted)),
        ];
        lines.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", value?))).collect()
    }
}

/// A mission that an agent began. It is kept in git's directory, and each checkout has at most one.
#[derive(Serialize, Deserialize)]
pub(in crate::mission) struct Session {
    version: u32,
    pub folder: String,
    settings: String,
}

impl Session {
    pub fn read(repo: &Repo) -> Result<Option<Self>> {
        let path = Self::path(repo);
        let Ok(bytes) = fs::read(&path) else { return Ok(None) };
        match serde_json::from_slice::<Self>(&bytes) {
            Ok(session) if session.version == SESSION_VERSION => Ok(Some(session)),
            _ => Err(usage!("{} is damaged, or of a later wasmeval; upgrade, or remove the file", path.display())),
        }
    }

    pub fn settings(&self) -> Result<Settings> {
        Settings::parse(self.settings.as_bytes(), Kind::SESSION_LABEL)
    }

    fn path(repo: &Repo) -> PathBuf {
        repo.storage().join(repo.file_of_checkout("session"))
    }
}

/// Makes `adoption` the checkout's session, in place of its last.
pub fn set_session(folder: &Path, adoption: &Adoption) -> Result<Mission> {
    let (repo, folder) = find::in_repository(folder)?;
    let session = Session { version: SESSION_VERSION, folder: folder.clone(), settings: adoption.to_toml() };
    let (path, storage) = (Session::path(&repo), repo.storage());
    let mission = Mission::new(Place::Repo(repo), folder, session.settings()?, Kind::Session)?;
    let written =
        fs::create_dir_all(storage).and_then(|()| stored::replace_file(&path, &serde_json::to_vec(&session)?));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(mission)
}

/// The mission that `adoption` would be in `folder`. Nothing is written.
pub fn preview(folder: &Path, adoption: &Adoption) -> Result<Mission> {
    let (repo, folder) = find::in_repository(folder)?;
    let settings = Settings::parse(adoption.to_toml().as_bytes(), "the settings")?;
    Mission::new(Place::Repo(repo), folder, settings, Kind::File)
}
