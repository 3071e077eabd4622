//! What a mutator answers.

use std::collections::BTreeMap;

/// The next candidate, as edits to the parent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Proposal {
    /// What was changed and why, for the log and the commit.
    pub description: String,
    /// The whole new contents of each changed path, or `None` to delete it.
    pub changes: BTreeMap<String, Option<Vec<u8>>>,
}

impl Proposal {
    /// A proposal that changes nothing yet.
    pub fn new(description: impl Into<String>) -> Self {
        Self { description: description.into(), changes: BTreeMap::new() }
    }

    /// Creates or replaces a file in scope.
    pub fn write(mut self, path: impl Into<String>, contents: impl Into<Vec<u8>>) -> Self {
        self.changes.insert(path.into(), Some(contents.into()));
        self
    }

    /// Deletes a file in scope.
    pub fn delete(mut self, path: impl Into<String>) -> Self {
        self.changes.insert(path.into(), None);
        self
    }
}
