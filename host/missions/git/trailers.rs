//! Reads back the trailers of the commits that kept experiments.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::{ObjectId, Repo};

/// A commit whose trailers say that it kept an experiment, with the score that they claim.
pub struct KeepTrailers {
    pub commit: ObjectId,
    pub parent: Option<ObjectId>,
    pub score: Option<String>,
}

/// The commits in a branch's history that kept experiments of one mission.
#[derive(Default)]
pub struct KeepsOnBranch {
    pub commits: HashSet<ObjectId>,
    /// For each experiment's number, the latest commit that claims to have kept it.
    pub claims: HashMap<u64, KeepTrailers>,
}

impl Repo {
    /// Finds the mission's keeps on `branch`. Returns `None` if neither this clone nor `origin` has the branch.
    pub fn keeps_on(&self, branch: &str, mission: &str) -> Result<Option<KeepsOnBranch>> {
        let names = [format!("refs/heads/{branch}"), format!("refs/remotes/origin/{branch}")];
        let tips =
            names.iter().filter(|_| Self::is_branch_name(branch)).find_map(|name| self.resolve(name).transpose());
        let Some(tip) = tips.transpose()? else { return Ok(None) };
        let (mut walk, mut keeps) = (self.git.revwalk()?, KeepsOnBranch::default());
        walk.push(tip.0)?;
        for id in walk {
            let commit = self.git.find_commit(id?)?;
            let message = String::from_utf8_lossy(commit.message_bytes());
            let trailer = |name: &str| {
                message
                    .lines()
                    .rev()
                    .find_map(|line| line.strip_prefix("Wasmeval-")?.strip_prefix(name)?.strip_prefix(": "))
            };
            let is_keep = trailer("Mission") == Some(mission) && trailer("Decision") == Some("keep");
            if let Some(number) = trailer("Experiment").and_then(|number| number.parse().ok()).filter(|_| is_keep) {
                let (id, parent) = (ObjectId(commit.id()), commit.parent_ids().next().map(ObjectId));
                keeps.commits.insert(id);
                keeps.claims.entry(number).or_insert(KeepTrailers {
                    commit: id,
                    parent,
                    score: trailer("Score").map(str::to_owned),
                });
            }
        }
        Ok(Some(keeps))
    }

    /// Returns whether the object is in the repository on disk.
    pub fn has(&self, object: ObjectId) -> bool {
        self.git.odb().is_ok_and(|objects| objects.exists(object.0))
    }
}
