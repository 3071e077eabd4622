//! Writes commit objects. Nothing in this file moves a ref.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use evaluation::control::error::usage;
use git2::{ObjectType, Oid};

use super::program::{git, run, try_run};
use super::snapshot::FileEdit;
use super::{ObjectId, Repo, Snapshot};

/// The author and committer to use when the user has not configured an identity in git.
const FALLBACK_IDENTITY: [(&str, &str); 2] = [("NAME", "wasmeval"), ("EMAIL", "wasmeval@localhost")];
const ROLES: [&str; 2] = ["AUTHOR", "COMMITTER"];

/// The author and committer of new commits. They are cached, because asking git takes longer than making a commit.
#[derive(Clone)]
pub(super) struct Identities {
    /// The Unix time at which git was asked. `lines` holds a timestamp, so the cache is valid only for this second.
    second: u64,
    /// The `author` and `committer` lines, exactly as they appear in a commit.
    lines: Vec<u8>,
    /// The environment variables that supply an identity if git has none.
    fallback: Vec<(String, &'static str)>,
}

impl Repo {
    /// Writes a commit for a branch. Its tree is that of the first parent, with only the differences between `from` and
    /// `to` applied. The commit is signed if `commit.gpgsign` is set.
    pub fn commit_change(
        &self,
        parents: &[ObjectId],
        from: &Snapshot,
        to: &Snapshot,
        message: &str,
    ) -> Result<ObjectId> {
        self.commit_edits(parents, &from.edits_to(to), message)
    }

    pub(super) fn commit_edits(&self, parents: &[ObjectId], edits: &[FileEdit<'_>], message: &str) -> Result<ObjectId> {
        let base = parents.first().map(|parent| self.tree_of(*parent)).transpose()?;
        let tree = self.edit_tree(base, edits)?;
        if self.config.flag("commit.gpgsign") == Some(true) {
            self.commit_signed(tree, parents, message)
        } else {
            self.commit_tree(tree, parents, message)
        }
    }

    /// Writes an unsigned commit of exactly `tree`.
    pub fn commit_tree(&self, tree: ObjectId, parents: &[ObjectId], message: &str) -> Result<ObjectId> {
        let parents: String = parents.iter().map(|parent| format!("parent {parent}\n")).collect();
        let head = format!("tree {tree}\n{parents}").into_bytes();
        let parts = [head, self.identities()?.lines, format!("\n{message}").into()];
        self.write(ObjectType::Commit, &parts.concat())
    }

    pub(super) fn tree_of(&self, commit: ObjectId) -> Result<ObjectId> {
        let bytes = self.read(commit, ObjectType::Commit)?;
        let line = bytes.strip_prefix(b"tree ").and_then(|rest| rest.split(|byte| *byte == b'\n').next());
        let tree = line.and_then(|line| str::from_utf8(line).ok()?.parse().ok());
        tree.map(ObjectId).with_context(|| format!("the commit {commit} is damaged"))
    }

    /// Writes a signed commit by running git. libgit2 cannot sign, and git knows the user's key and signing program.
    fn commit_signed(&self, tree: ObjectId, parents: &[ObjectId], message: &str) -> Result<ObjectId> {
        self.save_objects()?;
        let mut command = git(&self.root.path);
        command.envs(self.identities()?.fallback).args(["commit-tree", "-S"]);
        command.args(parents.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()])).arg(tree.to_string());
        let id = try_run(&mut command, message.as_bytes())?
            .map_err(|why| usage!("commit.gpgsign is set, but signing failed: {why}; mend that, or unset it"))?;
        Ok(ObjectId(String::from_utf8_lossy(&id).trim().parse::<Oid>()?))
    }

    fn identities(&self) -> Result<Identities> {
        let second = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        if let Some(cached) = self.identities.borrow().as_ref().filter(|cached| cached.second == second) {
            return Ok(cached.clone());
        }
        let mut identities = Identities { second, lines: Vec::new(), fallback: Vec::new() };
        for role in ROLES {
            let git_var = |settings: &[&str]| {
                let mut command = git(&self.root.path);
                command.args(settings).args(["var", &format!("GIT_{role}_IDENT")]);
                command
            };
            // Stop git from guessing an address from the host name. The setting also makes git ignore EMAIL, so it is
            // turned on only when that variable is unset.
            let no_guess = format!("user.useConfigOnly={}", std::env::var_os("EMAIL").is_none());
            let identity = match try_run(&mut git_var(&["-c", &no_guess]), b"")? {
                Ok(identity) => identity,
                Err(_) => {
                    let fallback = FALLBACK_IDENTITY.map(|(part, value)| (format!("GIT_{role}_{part}"), value));
                    identities.fallback.extend(fallback.clone());
                    run(git_var(&[]).envs(fallback), b"")?
                }
            };
            identities.lines.extend([role.to_lowercase().as_bytes(), b" ", &identity].concat());
        }
        self.identities.replace(Some(identities.clone()));
        Ok(identities)
    }
}
