//! Writes commits. None of this moves a ref.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use git2::{Oid, Signature};

use super::snapshot::Edit;
use super::{Id, Repo, Snapshot};
use crate::error::usage;

/// For a machine on which nobody has told git who they are.
const FALLBACK_IDENTITY: (&str, &str) = ("wasmeval", "wasmeval@localhost");

impl Repo {
    /// A commit for a branch: `parent` with its files `from` turned into `to`, and no other change.
    pub fn commit_change(&self, parent: Option<Id>, from: &Snapshot, to: &Snapshot, message: &str) -> Result<Id> {
        self.commit_edits(parent, &from.edits_to(to), message)
    }

    pub(super) fn commit_edits(&self, parent: Option<Id>, edits: &[Edit<'_>], message: &str) -> Result<Id> {
        let base = parent.map(|parent| self.git.find_commit(parent.0)).transpose()?.map(|commit| commit.tree_id());
        let tree = self.edit_tree(base, edits)?;
        if self.setting("commit.gpgsign") == Some(true) {
            self.commit_signed(tree, parent, message)
        } else {
            self.commit_tree(tree, parent.as_slice(), message)
        }
    }

    /// An unsigned commit of exactly `tree`.
    pub fn commit_tree(&self, tree: Id, parents: &[Id], message: &str) -> Result<Id> {
        let (author, committer) = self.identities()?;
        let parents = parents.iter().map(|parent| self.git.find_commit(parent.0)).collect::<Result<Vec<_>, _>>()?;
        let parents: Vec<_> = parents.iter().collect();
        self.written(self.git.commit(None, &author, &committer, message, &self.git.find_tree(tree.0)?, &parents)?)
    }

    /// libgit2 cannot sign. The user's own git knows their format, key and program.
    fn commit_signed(&self, tree: Id, parent: Option<Id>, message: &str) -> Result<Id> {
        let (author, committer) = self.identities()?;
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(self.git.path()).args(["-c", "core.fsync=loose-object", "commit-tree", "-S"]);
        git.args(parent.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()])).arg(tree.to_string());
        for (role, identity) in [("AUTHOR", &author), ("COMMITTER", &committer)] {
            git.env(format!("GIT_{role}_NAME"), &*String::from_utf8_lossy(identity.name_bytes()));
            git.env(format!("GIT_{role}_EMAIL"), &*String::from_utf8_lossy(identity.email_bytes()));
        }
        let cannot_sign =
            |why: &str| usage!("commit.gpgsign is set, but signing failed: {}; mend that, or unset it", why.trim());
        let spawned = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| cannot_sign(&format!("cannot run git ({error})")))?;
        // If git has stopped reading, its own error says more than a broken pipe would.
        let _ = child.stdin.take().context("git has no standard input")?.write_all(message.as_bytes());
        let output = child.wait_with_output()?;
        if !output.status.success() {
            return Err(cannot_sign(&String::from_utf8_lossy(&output.stderr)));
        }
        Ok(Id(String::from_utf8_lossy(&output.stdout).trim().parse::<Oid>()?))
    }

    fn identities(&self) -> Result<(Signature<'static>, Signature<'static>)> {
        let fallback = |_| Signature::now(FALLBACK_IDENTITY.0, FALLBACK_IDENTITY.1);
        Ok((self.git.author_from_env().or_else(fallback)?, self.git.committer_from_env().or_else(fallback)?))
    }
}
