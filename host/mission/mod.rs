//! Missions: a judge, the files that it judges, and the experiments that change those.
//!
//! Every experiment takes one path, in [`experiment`]: snapshot, evaluation, policy, ledger, git,
//! views.

pub mod apply;
mod build;
mod ceilings;
mod experiment;
mod find;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzzing;
mod inputs;
mod journal;
mod message;
mod paths;
mod policy;
pub mod run;
mod search;
mod settings;
pub mod trial;
pub mod verify;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use experiment::Recorded;
pub use inputs::Inputs;
pub use settings::SomeLimits;

use crate::error::usage;
use crate::folder::{self, Folder};
use crate::guest::build::Machine;
use crate::history::{History, Repo};
use crate::scope::Scope;
use crate::view::RunFolders;
use paths::Paths;
use settings::Settings;

/// A folder with a `wasmeval.toml`.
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
    paths: Paths,
    place: Place,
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
}

impl Mission {
    /// The mission with this name or folder, or else the one that `start` lies in.
    pub fn find(start: &Path, name: Option<&str>) -> Result<Self> {
        let (place, folder) = find::locate(start, name)?;
        let (settings, name) = find::read_settings(place.root(), &folder)?;
        let file = place.root().show(&folder::join(&folder, settings::FILE));
        let paths = Paths::resolve(place.root(), &folder, &settings).map_err(|fault| usage!("{file}: {fault}"))?;
        if let Some(branch) = settings.branch.as_deref().filter(|branch| !Repo::is_branch_name(branch)) {
            return Err(usage!("{file}: git does not allow a branch named `{branch}`; choose another"));
        }
        Ok(Self { name, folder, settings, machine: None, user_settings: None, paths, place })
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
        Ok(RunFolders::new(self.repo()?, &self.name))
    }

    /// The branch on which runs keep their gains.
    pub fn run_branch(&self) -> String {
        format!("wasmeval/{}", self.name)
    }

    fn root(&self) -> &Folder {
        self.place.root()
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
        settings::read_text(self.root().read(&path)?.bytes(), &self.root().show(&path))
    }
}
