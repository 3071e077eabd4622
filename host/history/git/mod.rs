//! Everything that touches git. No hook, filter or other program named by a repository is run.

mod commit;
mod diff;
mod effect;
mod exchange;
mod export;
mod files;
mod index;
mod objects;
mod packfile;
mod refs;
mod revisions;
mod snapshot;
mod trailers;
mod trees;
mod worktree;

use std::cell::RefCell;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Once;

use anyhow::{Context, Result};
use git2::{ErrorCode, Oid, Repository, RepositoryState};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use diff::Diff;
pub use effect::Carried;
pub use export::{Item, Listing};
pub use refs::Head;
pub use revisions::Revisions;
pub use snapshot::{Entry, Snapshot};
pub use trailers::Keeps;

use crate::error::usage;
use crate::folder::Folder;

/// The id of a git object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(Oid);

impl Id {
    pub(super) fn bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub fn short(self) -> String {
        self.to_string().chars().take(10).collect()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(de::Error::custom)
    }
}

/// One checkout of a repository.
pub struct Repo {
    git: Repository,
    pub root: Folder,
    holding: objects::Holding,
    identities: RefCell<Option<commit::Identities>>,
}

impl Repo {
    /// The checkout that holds `folder`, if any does.
    pub fn discover(folder: &Path) -> Result<Option<Self>> {
        sync_what_libgit2_writes();
        match Repository::discover(folder) {
            Ok(git) => Self::new(git).map(Some),
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            Err(error) if error.code() == ErrorCode::Owner => Err(usage!(
                "{}; if you trust it, add it with `git config --global --add safe.directory`",
                error.message()
            )),
            Err(error) => Err(usage!(
                "cannot open the repository that holds {}: {}. Reftable, SHA-256 and partial clones are not \
                 supported; work in a plain clone",
                folder.display(),
                error.message()
            )),
        }
    }

    /// Makes a repository whose branch is `main`.
    pub fn create(folder: &Path) -> Result<Self> {
        sync_what_libgit2_writes();
        let git = Repository::init_opts(folder, git2::RepositoryInitOptions::new().initial_head("main"));
        Self::new(git.with_context(|| format!("cannot create a repository in {}", folder.display()))?)
    }

    /// Writes files into a repository that has no commits yet, and commits them.
    pub fn commit_first_files(&self, files: &[(&str, &[u8])], message: &str) -> Result<()> {
        let (nothing, mut snapshot) = (Snapshot::default(), Snapshot::default());
        for (path, bytes) in files {
            self.root.dir.write(path, bytes).with_context(|| format!("cannot write {}", self.root.show(path)))?;
            snapshot.set(path, Some(Entry { id: self.store_blob(bytes)?, executable: false }));
        }
        let commit = self.commit_change(None, &nothing, &snapshot, message)?;
        self.move_ref(&refs::branch_ref(&self.head()?.branch), None, commit, "commit (initial): wasmeval")?;
        self.update_index(&nothing, &snapshot, "first")
    }

    fn new(git: Repository) -> Result<Self> {
        let bare = || usage!("{} is a bare repository; work in a clone of it", git.path().display());
        let root = Folder::open(&git.workdir().ok_or_else(bare)?.canonicalize()?)?;
        Ok(Self { git, root, holding: Default::default(), identities: RefCell::default() })
    }

    /// Another handle, which sees the objects that this one holds. One handle cannot serve two threads.
    pub fn reopen(&self) -> Result<Self> {
        let repo = Self::discover(&self.root.path)?.context("the repository is gone")?;
        Ok(Self { holding: self.holding.clone(), ..repo })
    }

    /// Where ledgers live: shared by all worktrees, and out of reach of `git clean` and `reset`.
    pub fn storage(&self) -> PathBuf {
        self.git.commondir().join("wasmeval")
    }

    /// Names this checkout in a way that survives moving the repository.
    pub fn checkout_name(&self) -> String {
        let name = self.git.path().file_name().filter(|_| self.git.is_worktree());
        name.map_or(".".into(), |name| format!("worktrees/{}", name.to_string_lossy()))
    }

    /// The name of a JSON file of which each checkout has its own.
    pub fn file_of_checkout(&self, stem: &str) -> String {
        self.checkout_name().split_once('/').map_or(format!("{stem}.json"), |(_, name)| format!("{stem}-{name}.json"))
    }

    /// Refuses a checkout in which git is in the middle of something.
    pub fn require_calm(&self) -> Result<()> {
        let command = match self.git.state() {
            RepositoryState::Clean => {
                let branch =
                    self.current_branch().map(|branch| self.git.commondir().join(refs::branch_ref(&branch) + ".lock"));
                return branch
                    .iter()
                    .try_for_each(|lock| refs::wait_for_lock(lock))
                    .and_then(|()| self.wait_for_index());
            }
            RepositoryState::Merge => "merge",
            RepositoryState::Revert | RepositoryState::RevertSequence => "revert",
            RepositoryState::CherryPick | RepositoryState::CherryPickSequence => "cherry-pick",
            RepositoryState::Bisect => "bisect",
            RepositoryState::ApplyMailbox => "am",
            _ => "rebase",
        };
        Err(usage!("a `git {command}` is under way in {}; finish or abort it first", self.root.path.display()))
    }

    fn setting(&self, name: &str) -> Option<bool> {
        self.git.config().ok()?.get_bool(name).ok()
    }
}

/// A discard replaces files on the strength of the objects just written, so those must be on disk.
fn sync_what_libgit2_writes() {
    static ENABLE: Once = Once::new();
    ENABLE.call_once(|| {
        libgit2_sys::init();
        // SAFETY: libgit2 is initialised, and this option takes one `int`.
        unsafe { libgit2_sys::git_libgit2_opts(libgit2_sys::GIT_OPT_ENABLE_FSYNC_GITDIR as _, 1) };
    });
}
