//! A linked worktree of our own, on no branch, in which a run's commands work.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use git2::Repository;
use git2::build::CheckoutBuilder;

use super::{ObjectId, Repo};

impl Repo {
    /// Makes `folder` a checkout of `commit`. Of what it held, only the files that git ignores last.
    pub fn worktree(&self, name: &str, folder: &Path, commit: ObjectId) -> Result<Self> {
        let check_out = || -> Result<Self> {
            // libgit2 can only add a worktree that has a branch, so git's own files are written here.
            let private = self.git.commondir().join("worktrees").join(name);
            fs::create_dir_all(&private)?;
            evaluation::files::stored::create_private(folder)?;
            let (private, link) = (private.canonicalize()?, folder.canonicalize()?.join(".git"));
            fs::write(private.join("commondir"), "../..\n")?;
            fs::write(private.join("gitdir"), [link.as_os_str().as_bytes(), b"\n"].concat())?;
            fs::write(private.join("HEAD"), format!("{commit}\n"))?;
            fs::write(&link, [b"gitdir: ", private.as_os_str().as_bytes(), b"\n"].concat())?;
            // Only the holder of the mission's lock works here, so a lock is from a crash.
            let _ = fs::remove_file(private.join("index.lock"));
            let git = Repository::open(folder)?;
            let _settings = self.config.lend_to(&git)?;
            git.checkout_head(Some(CheckoutBuilder::new().force()))?;
            // Apart, so that the ignore rules are in place.
            git.checkout_head(Some(CheckoutBuilder::new().force().remove_untracked(true)))?;
            Self::new(Repository::open(folder)?)
        };
        let worktree = check_out().map_err(|error| self.explain(error));
        worktree.with_context(|| format!("cannot set up the worktree {}", folder.display()))
    }
}
