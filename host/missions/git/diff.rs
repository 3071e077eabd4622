//! Computes the diff between two trees, for people to read.

use anyhow::Result;
use git2::{DiffOptions, Patch};

use super::{ObjectId, Repo};

/// Larger files are reported as changed, without their lines.
const MAX_FILE_BYTES: i64 = 1 << 20;

/// The changes between two trees.
#[derive(Debug, Default)]
pub struct Diff {
    /// Each changed path, with the numbers of lines added and removed.
    pub files: Vec<(String, usize, usize)>,
    /// The changes in git's unified diff format.
    pub patch: String,
}

impl Repo {
    pub fn diff(&self, from: ObjectId, to: ObjectId) -> Result<Diff> {
        let (from, to) = (self.git.find_tree(from.0)?, self.git.find_tree(to.0)?);
        let changes =
            self.git.diff_tree_to_tree(Some(&from), Some(&to), Some(DiffOptions::new().max_size(MAX_FILE_BYTES)))?;
        let mut diff = Diff::default();
        for (index, delta) in changes.deltas().enumerate() {
            let path = String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default()).into_owned();
            let (mut added, mut removed) = (0, 0);
            if let Some(mut patch) = Patch::from_diff(&changes, index).map_err(|error| self.explain(error))? {
                (_, added, removed) = patch.line_stats()?;
                diff.patch.push_str(&String::from_utf8_lossy(&patch.to_buf()?));
            }
            diff.files.push((path, added, removed));
        }
        Ok(diff)
    }
}
