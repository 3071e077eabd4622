//! Writes commits. None of this moves a ref.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use evaluation::control::error::usage;
use git2::{ObjectType, Oid};

use super::program::{ask, attempt, git};
use super::snapshot::FileEdit;
use super::{ObjectId, Repo, Snapshot};

/// For a machine on which nobody has told git who they are.
const FALLBACK_IDENTITY: [(&str, &str); 2] = [("NAME", "wasmeval"), ("EMAIL", "wasmeval@localhost")];
const ROLES: [&str; 2] = ["AUTHOR", "COMMITTER"];

/// The author and committer, as of one second. To ask git takes longer than to make a commit.
#[derive(Clone)]
pub(super) struct Identities {
    second: u64,
    /// As they stand in a commit.
    lines: Vec<u8>,
    /// The variables that stand in for an identity that git lacks.
    fallback: Vec<(String, &'static str)>,
}

impl Repo {
    /// A commit for a branch: the first of `parents` with its files `from` turned into `to`, and no other change.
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

    /// An unsigned commit of exactly `tree`.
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

    /// libgit2 cannot sign. The user's own git knows their format, key and program.
    fn commit_signed(&self, tree: ObjectId, parents: &[ObjectId], message: &str) -> Result<ObjectId> {
        self.save_objects()?;
        let mut command = git(&self.root.path);
        command.envs(self.identities()?.fallback).args(["commit-tree", "-S"]);
        command.args(parents.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()])).arg(tree.to_string());
        let id = attempt(&mut command, message.as_bytes())?
            .map_err(|why| usage!("commit.gpgsign is set, but signing failed: {why}; mend that, or unset it"))?;
        Ok(ObjectId(String::from_utf8_lossy(&id).trim().parse::<Oid>()?))
    }

    fn identities(&self) -> Result<Identities> {
        let second = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        if let Some(known) = self.identities.borrow().as_ref().filter(|known| known.second == second) {
            return Ok(known.clone());
        }
        let mut identities = Identities { second, lines: Vec::new(), fallback: Vec::new() };
        for role in ROLES {
            let question = |settings: &[&str]| {
                let mut command = git(&self.root.path);
                command.args(settings).args(["var", &format!("GIT_{role}_IDENT")]);
                command
            };
            // Git may not make an address up from the machine's name. That setting also makes it ignore EMAIL.
            let no_guess = format!("user.useConfigOnly={}", std::env::var_os("EMAIL").is_none());
            let identity = match attempt(&mut question(&["-c", &no_guess]), b"")? {
                Ok(identity) => identity,
                Err(_) => {
                    let fallback = FALLBACK_IDENTITY.map(|(part, value)| (format!("GIT_{role}_{part}"), value));
                    identities.fallback.extend(fallback.clone());
                    ask(question(&[]).envs(fallback), b"")?
                }
            };
            identities.lines.extend([role.to_lowercase().as_bytes(), b" ", &identity].concat());
        }
        self.identities.replace(Some(identities.clone()));
        Ok(identities)
    }
}
