//! Sets up the linked worktree, on a detached HEAD, in which a run executes its commands.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use evaluation::files::stored;
use git2::Repository;
use git2::build::CheckoutBuilder;

use super::{ObjectId, Repo};

impl Repo {
    /// Makes `folder` a checkout of `commit`. Of the files that were there before, only those that git ignores remain.
    pub fn worktree(&self, name: &str, folder: &Path, commit: ObjectId) -> Result<Self> {
        let check_out = || -> Result<Self> {
            // libgit2 can only add a worktree that has a branch, so git's own files are written here.
            let git_dir = self.git.commondir().join("worktrees").join(name);
            fs::create_dir_all(&git_dir)?;
            stored::create_private_folder(folder)?;
            let (git_dir, link) = (git_dir.canonicalize()?, folder.canonicalize()?.join(".git"));
            fs::write(git_dir.join("commondir"), "../..\n")?;
            fs::write(git_dir.join("gitdir"), [link.as_os_str().as_bytes(), b"\n"].concat())?;
            fs::write(git_dir.join("HEAD"), format!("{commit}\n"))?;
            fs::write(&link, [b"gitdir: ", git_dir.as_os_str().as_bytes(), b"\n"].concat())?;
            // Only the holder of the mission's lock works here, so a lock file was left by a crash.
            let _ = fs::remove_file(git_dir.join("index.lock"));
            let git = Repository::open(folder)?;
            let _settings = self.config.apply_to(&git)?;
            git.checkout_head(Some(CheckoutBuilder::new().force()))?;
            // Untracked files are removed in a second pass, once the commit's ignore rules are checked out.
            git.checkout_head(Some(CheckoutBuilder::new().force().remove_untracked(true)))?;
            Self::new(Repository::open(folder)?)
        };
        let worktree = check_out().map_err(|error| self.explain(error));
        worktree.with_context(|| format!("cannot set up the worktree {}", folder.display()))
    }
}
