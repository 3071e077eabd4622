//! Missions: a judge, the files that it judges, and the experiments that change those.
//!
//! Every experiment takes one path, in [`experiment`]: snapshot, evaluation, policy, ledger, git,
//! views.

pub mod apply;
pub mod check;
mod experiment;
mod files;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzzing;
mod journal;
mod judging;
mod message;
pub mod search;
pub mod setup;
pub mod trial;
pub mod verify;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use experiment::Recorded;
use judging::commands::Commands;
pub use judging::inputs::Inputs;
pub use judging::policy::why_not_a_pass;
pub use setup::limits::SomeLimits;
use setup::paths::{Paths, Surroundings};
use setup::settings::Settings;
use setup::{find, left_out, omc, paths, settings, syntax};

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
    /// If its scope is the whole repository, what that leaves out.
    left_out: Option<Vec<String>>,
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

/// What a mission's paths must stay inside.
enum Place {
    Repo(Repo),
    /// Outside git, a mission can only be evaluated.
    Folder(Folder),
}

impl Place {
    fn root(&self) -> &Folder {
        match self {
            Self::Repo(repo) => &repo.root,
            Self::Folder(folder) => folder,
        }
    }

    fn is_ignored(&self, path: &str) -> bool {
        matches!(self, Self::Repo(repo) if repo.is_ignored(path))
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
        let is_whole = settings.has_no_scope() && (kind == Kind::Session || settings.evaluator.command().is_some());
        let left_out = match &place {
            Place::Repo(repo) if is_whole => Some(left_out::read(repo, &name)?),
            _ => None,
        };
        let paths = resolve(&place, &folder, &commands, left_out.as_deref(), &settings);
        let paths = paths.map_err(|fault| usage!("{file}: {fault}"))?;
        Ok(Self { name, folder, settings, machine: None, user_settings: None, kind, commands, left_out, paths, place })
    }

    /// Takes the files that are untracked now out of a scope of the whole repository.
    pub fn leave_out_untracked(&mut self) -> Result<()> {
        if self.left_out.is_some() {
            let left_out = self.repo()?.files_apart()?;
            left_out::write(self.repo()?, &self.name, left_out.iter().cloned().collect())?;
            let paths = resolve(&self.place, &self.folder, &self.commands, Some(&left_out), &self.settings);
            (self.paths, self.left_out) = (paths.map_err(|fault| usage!("{}: {fault}", self.label()))?, Some(left_out));
        }
        Ok(())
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

fn resolve(
    place: &Place,
    folder: &str,
    commands: &Commands,
    left_out: Option<&[String]>,
    settings: &Settings,
) -> Result<Paths, String> {
    let surroundings = Surroundings {
        root: place.root(),
        folder,
        workplace: &commands.workplace,
        commands: commands.evaluator.iter().chain(&commands.checks).map(String::as_str).collect(),
        left_out,
        is_ignored: &|path| place.is_ignored(path),
    };
    Paths::resolve(&surroundings, settings)
}
