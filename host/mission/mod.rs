//! Missions: a judge, the files that it judges, and the experiments that change those.
//!
//! Every experiment takes one path, in [`experiment`]: snapshot, evaluation, policy, ledger, git,
//! views.

pub mod apply;
mod baseline;
pub mod check;
mod checkout;
mod experiment;
mod files;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzzing;
mod journal;
mod judging;
mod left_out;
mod message;
mod place;
pub mod restore;
mod run_gains;
pub mod search;
pub mod setup;
mod sitting;
pub mod trial;
pub mod verify;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use experiment::Recorded;
use judging::commands::Commands;
pub use judging::direction::require_for_metric;
pub use judging::inputs::Inputs;
pub use judging::policy::why_not_a_pass;
use place::Place;
pub use setup::limits::SomeLimits;
use setup::paths::{Paths, Surroundings};
use setup::settings::Settings;
use setup::{find, omc, paths, settings, syntax};

use crate::error::usage;
use crate::folder::{self, Folder};
use crate::guest::build::Machine;
use crate::history::{History, Repo};
use crate::scope::Scope;
use crate::view::RunFolders;

/// A folder with settings for a judge.
pub struct Mission {
    /// Names its ledger, refs, run branch and run folders.
    pub name: String,
    /// Its path from the root, which is empty for the root itself.
    pub folder: String,
    pub settings: Settings,
    /// Where its builds run, and whether they may.
    pub machine: Option<Machine>,
    /// The folder of the user's own settings, which may raise or lower the ceilings on its limits.
    pub user_settings: Option<PathBuf>,
    kind: Kind,
    commands: Commands,
    paths: Paths,
    place: Place,
}

/// Where a mission's settings come from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    File,
    Omc,
    Session,
}

impl Kind {
    const SESSION_LABEL: &str = "the settings of the agent's session";

    /// The settings' name in errors.
    fn label(self, root: &Folder, folder: &str) -> String {
        match self {
            Self::File => root.show(&folder::join(folder, settings::FILE)),
            Self::Omc => root.show(&folder::join(folder, omc::FILE)),
            Self::Session => Self::SESSION_LABEL.into(),
        }
    }
}

impl Mission {
    /// The mission with this name or folder, or else the one that `start` lies in.
    pub fn find(start: &Path, name: Option<&str>) -> Result<Self> {
        let (place, folder, session) = find::locate(start, name)?;
        let (settings, kind) = match session {
            Some(session) => (session.settings()?, Kind::Session),
            None => find::read_settings(place.root(), &folder)?,
        };
        Self::new(place, folder, settings, kind)
    }

    fn new(place: Place, folder: String, settings: Settings, kind: Kind) -> Result<Self> {
        let (name, file) = (find::name(&settings, &folder), kind.label(place.root(), &folder));
        if let Some(branch) = settings.branch.as_deref().filter(|branch| !Repo::is_branch_name(branch)) {
            return Err(usage!("{file}: git does not allow a branch named `{branch}`; choose another"));
        }
        // The name of its ledger would lose those letters, and two missions could then share one.
        if kind == Kind::File && settings.name.as_deref().is_some_and(|name| !name.is_ascii()) {
            return Err(usage!("{file}: `name` goes into refs and paths, so write it in ASCII letters and digits"));
        }
        let workplace = if kind == Kind::Omc { "" } else { &folder };
        let commands = Commands::new(place.root(), workplace, &settings).map_err(|fault| usage!("{file}: {fault}"))?;
        let has_default_scope = settings.has_no_scope() && (kind == Kind::Session || commands.evaluator.is_some());
        let needs_listing = has_default_scope || commands.need_checkout();
        let tracked = if needs_listing { place.tracked(&Scope::everything())? } else { Vec::new() };
        let surroundings = Surroundings {
            root: place.root(),
            folder: &folder,
            workplace: &commands.workplace,
            commands: commands.evaluator.iter().chain(&commands.checks).map(String::as_str).collect(),
            has_default_scope,
            tracked: &tracked,
            is_ignored: &|path| place.is_ignored(path),
        };
        let paths = Paths::resolve(&surroundings, &settings).map_err(|fault| usage!("{file}: {fault}"))?;
        Ok(Self { name, folder, settings, machine: None, user_settings: None, kind, commands, paths, place })
    }

    /// The name of its settings in errors.
    fn label(&self) -> String {
        self.kind.label(self.root(), &self.folder)
    }

    pub fn repo(&self) -> Result<&Repo> {
        match &self.place {
            Place::Repo(repo) => Ok(repo),
            Place::Folder(folder) => {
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

    fn root(&self) -> &Folder {
        self.place.root()
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.root().is_file(path)
    }

    pub fn is_in_scope(&self, path: &str) -> bool {
        self.scope().contains(path)
    }

    fn scope(&self) -> &Scope {
        &self.paths.scope
    }

    /// The text of `mission.md`, which may be missing.
    fn goal(&self) -> Result<String> {
        let path = folder::join(&self.folder, paths::GOAL);
        if self.root().dir.symlink_metadata(&path).is_err() {
            return Ok(String::new());
        }
        syntax::read_text(self.root().read(&path)?.bytes(), &self.root().show(&path))
    }
}
