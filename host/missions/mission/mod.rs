//! A mission: a folder with settings, which say what is judged, by what, and which files may change.
//!
//! A [`Mission`] is read once and never changes. Its [`journal::Journal`] holds what it has done.

pub mod checkout;
mod command_words;
pub mod commands;
pub mod find;
pub mod fuzzing;
mod guests;
pub mod journal;
pub mod judge_files;
mod left_out;
pub mod paths;
pub mod protect;
pub mod root;
pub mod session;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::files::folder;
use evaluation::files::folder::Folder;
use evaluation::guest::build::UserMachine;

use crate::config::settings::Settings;
use crate::config::{omc, settings, syntax};
use crate::git::Repo;
use crate::ledger::History;
use crate::mission::commands::ShellCommands;
use crate::mission::paths::{MissionPaths, PathContext};
use crate::mission::root::MissionRoot;
use crate::scope::Scope;
use crate::view::RunFolders;

/// What the user's machine provides. With the default, a mission can run no command.
#[derive(Clone, Default)]
pub struct Environment {
    /// Where builds and commands run, and whether they may.
    pub machine: Option<UserMachine>,
    /// The folder of the user's own settings, which may raise or lower the ceilings on a mission's limits.
    pub user_settings: Option<PathBuf>,
}

/// A folder with settings for a judge.
pub struct Mission {
    /// Names its ledger, refs, run branch and run folders.
    pub name: String,
    /// Its path from the root, which is empty for the root itself.
    pub folder: String,
    pub settings: Arc<Settings>,
    pub environment: Environment,
    pub source: SettingsSource,
    pub commands: ShellCommands,
    pub paths: Arc<MissionPaths>,
    place: MissionRoot,
}

/// Where a mission's settings come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SettingsSource {
    File,
    Omc,
    Session,
}

impl SettingsSource {
    const SESSION_LABEL: &str = "the settings of the agent's session";

    /// The settings' name in errors.
    pub fn label(self, root: &Folder, folder: &str) -> String {
        match self {
            Self::File => root.show(&folder::join(folder, settings::FILE)),
            Self::Omc => root.show(&folder::join(folder, omc::FILE)),
            Self::Session => Self::SESSION_LABEL.into(),
        }
    }
}

impl Mission {
    /// The mission with this name or folder, or else the one that `start` lies in.
    pub fn find(start: &Path, name: Option<&str>, environment: &Environment) -> Result<Self> {
        let (place, folder, session) = find::locate(start, name)?;
        let (settings, source) = match session {
            Some(session) => (session.settings()?, SettingsSource::Session),
            None => find::read_settings(place.root(), &folder)?,
        };
        Self::new(place, folder, settings, source, environment)
    }

    pub fn new(
        place: MissionRoot,
        folder: String,
        settings: Settings,
        source: SettingsSource,
        environment: &Environment,
    ) -> Result<Self> {
        let (name, file) = (find::name(&settings, &folder), source.label(place.root(), &folder));
        if let Some(branch) = settings.branch.as_deref().filter(|branch| !Repo::is_branch_name(branch)) {
            return Err(usage!("{file}: git does not allow a branch named `{branch}`; choose another"));
        }
        // The name of its ledger would lose those letters, and two missions could then share one.
        if source == SettingsSource::File && settings.name.as_deref().is_some_and(|name| !name.is_ascii()) {
            return Err(usage!("{file}: `name` goes into refs and paths, so write it in ASCII letters and digits"));
        }
        let workplace = if source == SettingsSource::Omc { "" } else { &folder };
        let commands =
            ShellCommands::new(place.root(), workplace, &settings).map_err(|fault| usage!("{file}: {fault}"))?;
        let has_default_scope =
            settings.has_no_scope() && (source == SettingsSource::Session || commands.evaluator.is_some());
        let needs_listing = has_default_scope || commands.need_checkout();
        let tracked = if needs_listing { place.tracked(&Scope::everything())? } else { Vec::new() };
        let surroundings = PathContext {
            root: place.root(),
            folder: &folder,
            workplace: &commands.workplace,
            commands: commands.evaluator.iter().chain(&commands.checks).map(String::as_str).collect(),
            has_default_scope,
            tracked: &tracked,
            is_ignored: &|path| place.is_ignored(path),
        };
        let paths = MissionPaths::resolve(&surroundings, &settings).map_err(|fault| usage!("{file}: {fault}"))?;
        let (settings, paths, environment) = (settings.into(), paths.into(), environment.clone());
        Ok(Self { name, folder, settings, environment, source, commands, paths, place })
    }

    /// The same mission in another environment.
    pub fn with_environment(self, environment: Environment) -> Self {
        Self { environment, ..self }
    }

    /// The same mission, with its files in scope read from another folder.
    pub fn reading_from(&self, root: Folder) -> Self {
        Self {
            name: self.name.clone(),
            folder: self.folder.clone(),
            settings: self.settings.clone(),
            environment: self.environment.clone(),
            source: self.source,
            commands: self.commands.clone(),
            paths: self.paths.clone(),
            place: MissionRoot::Folder(root),
        }
    }

    /// The name of its settings in errors.
    pub fn label(&self) -> String {
        self.source.label(self.root(), &self.folder)
    }

    pub fn repo(&self) -> Result<&Repo> {
        match &self.place {
            MissionRoot::Repo(repo) => Ok(repo),
            MissionRoot::Folder(folder) => {
                Err(usage!("{} is not in a git repository; run `git init` there first", folder.path.display()))
            }
        }
    }

    /// The history, after finishing whatever a crash left undone.
    pub fn history(&self) -> Result<History> {
        journal::read(self)
    }

    pub fn run_folders(&self) -> Result<RunFolders<'_>> {
        Ok(RunFolders::new(self.repo()?, &self.name, self.settings.run_folders))
    }

    /// The branch on which runs keep their gains.
    pub fn run_branch(&self) -> String {
        format!("wasmeval/{}", self.name)
    }

    pub fn root(&self) -> &Folder {
        self.place.root()
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.root().is_file(path)
    }

    pub fn is_in_scope(&self, path: &str) -> bool {
        self.scope().contains(path)
    }

    pub fn scope(&self) -> &Scope {
        &self.paths.scope
    }

    /// The text of `mission.md`, which may be missing.
    pub fn goal(&self) -> Result<String> {
        let path = folder::join(&self.folder, paths::GOAL);
        if self.root().dir.symlink_metadata(&path).is_err() {
            return Ok(String::new());
        }
        syntax::read_text(self.root().read(&path)?.bytes(), &self.root().show(&path))
    }
}
