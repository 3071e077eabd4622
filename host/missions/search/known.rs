//! Tracks the trees that a segment has evaluated or is evaluating, so that no tree is evaluated twice.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use evaluation::evaluate::Report;

use crate::git::ObjectId;

/// Where to find the result of a tree that has been seen before.
#[derive(Clone)]
pub enum KnownTree {
    /// The result is in the ledger, at this offset.
    Recorded(u64),
    /// The result is not recorded yet. A worker holds the lock while it evaluates the tree.
    UnderWay(Arc<Mutex<Option<Report>>>),
}

/// The trees that the current segment has seen.
#[derive(Default)]
pub struct KnownTrees(HashMap<ObjectId, KnownTree>);

impl KnownTrees {
    pub fn get(&self, tree: ObjectId) -> Option<KnownTree> {
        self.0.get(&tree).cloned()
    }

    /// Returns what is known of `tree`, and marks a new tree as under way.
    pub fn get_or_begin(&mut self, tree: ObjectId) -> KnownTree {
        self.0.entry(tree).or_insert_with(|| KnownTree::UnderWay(Arc::default())).clone()
    }

    pub fn record(&mut self, tree: ObjectId, offset: u64) {
        self.0.insert(tree, KnownTree::Recorded(offset));
    }
}
