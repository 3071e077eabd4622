//! Writes commits. None of this moves a ref.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use git2::{ObjectType, Oid, Signature};

use super::snapshot::Edit;
use super::{Id, Repo, Snapshot};
use crate::error::usage;

/// For a machine on which nobody has told git who they are.
const FALLBACK_IDENTITY: (&str, &str) = ("wasmeval", "wasmeval@localhost");

/// The author and committer, as of one second. To look them up takes longer than to make a commit.
pub(super) struct Identities {
    second: u64,
    both: [Identity; 2],
}

/// Unlike a `Signature`, it can go to another thread.
#[derive(Clone)]
struct Identity {
    name: Vec<u8>,
    email: Vec<u8>,
    time: git2::Time,
}

impl Repo {
    /// A commit for a branch: `parent` with its files `from` turned into `to`, and no other change.
    pub fn commit_change(&self, parent: Option<Id>, from: &Snapshot, to: &Snapshot, message: &str) -> Result<Id> {
        self.commit_edits(parent, &from.edits_to(to), message)
    }

    pub(super) fn commit_edits(&self, parent: Option<Id>, edits: &[Edit<'_>], message: &str) -> Result<Id> {
        let base = parent.map(|parent| self.tree_of(parent)).transpose()?;
        let tree = self.edit_tree(base, edits)?;
        if self.setting("commit.gpgsign") == Some(true) {
            self.commit_signed(tree, parent, message)
        } else {
            self.commit_tree(tree, parent.as_slice(), message)
        }
    }

    /// An unsigned commit of exactly `tree`.
    pub fn commit_tree(&self, tree: Id, parents: &[Id], message: &str) -> Result<Id> {
        let [author, committer] = self.identities()?;
        let parents: String = parents.iter().map(|parent| format!("parent {parent}\n")).collect();
        let head = format!("tree {tree}\n{parents}").into_bytes();
        let parts = [head, line("author", &author), line("committer", &committer), format!("\n{message}").into()];
        self.write(ObjectType::Commit, &parts.concat())
    }

    pub(super) fn tree_of(&self, commit: Id) -> Result<Id> {
        let bytes = self.read(commit, ObjectType::Commit)?;
        let line = bytes.strip_prefix(b"tree ").and_then(|rest| rest.split(|byte| *byte == b'\n').next());
        let tree = line.and_then(|line| str::from_utf8(line).ok()?.parse().ok());
        tree.map(Id).with_context(|| format!("the commit {commit} is damaged"))
    }

    /// libgit2 cannot sign. The user's own git knows their format, key and program.
    fn commit_signed(&self, tree: Id, parent: Option<Id>, message: &str) -> Result<Id> {
        let [author, committer] = self.identities()?;
        self.save_objects()?;
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(self.git.path()).args(["-c", "core.fsync=loose-object", "commit-tree", "-S"]);
        git.args(parent.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()])).arg(tree.to_string());
        for (role, identity) in [("AUTHOR", &author), ("COMMITTER", &committer)] {
            git.env(format!("GIT_{role}_NAME"), &*String::from_utf8_lossy(&identity.name));
            git.env(format!("GIT_{role}_EMAIL"), &*String::from_utf8_lossy(&identity.email));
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

    fn identities(&self) -> Result<[Identity; 2]> {
        let second = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        if let Some(known) = self.identities.borrow().as_ref().filter(|known| known.second == second) {
            return Ok(known.both.clone());
        }
        let fallback = |_| Signature::now(FALLBACK_IDENTITY.0, FALLBACK_IDENTITY.1);
        let both = [self.git.author_from_env().or_else(fallback)?, self.git.committer_from_env().or_else(fallback)?]
            .map(|it| Identity { name: it.name_bytes().into(), email: it.email_bytes().into(), time: it.when() });
        self.identities.replace(Some(Identities { second, both: both.clone() }));
        Ok(both)
    }
}

fn line(role: &str, Identity { name, email, time }: &Identity) -> Vec<u8> {
    let minutes = time.offset_minutes().abs();
    let when = format!("> {} {}{:02}{:02}\n", time.seconds(), time.sign(), minutes / 60, minutes % 60);
    [role.as_bytes(), b" ", name, b" <", email, when.as_bytes()].concat()
}
