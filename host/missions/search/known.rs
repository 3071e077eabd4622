//! Tracks the trees that a segment has evaluated or is evaluating, so that no tree is evaluated twice.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use evaluation::evaluate::Report;

use crate::git::ObjectId;
use crate::ledger::TreeIndex;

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
pub struct KnownTrees {
    bookmarked: TreeIndex,
    since_bookmark: HashMap<ObjectId, KnownTree>,
}

impl KnownTrees {
    pub fn new(bookmarked: TreeIndex) -> Self {
        Self { bookmarked, since_bookmark: HashMap::new() }
    }

    pub fn get(&self, tree: ObjectId) -> Option<KnownTree> {
        self.since_bookmark.get(&tree).cloned().or_else(|| self.bookmarked.offset(tree).map(KnownTree::Recorded))
    }

    /// Returns what is known of `tree`, and marks a new tree as under way.
    pub fn get_or_begin(&mut self, tree: ObjectId) -> KnownTree {
        let known = self.get(tree);
        known.unwrap_or_else(|| self.since_bookmark.entry(tree).or_insert(KnownTree::UnderWay(Arc::default())).clone())
    }

    pub fn record(&mut self, tree: ObjectId, offset: u64) {
        self.since_bookmark.insert(tree, KnownTree::Recorded(offset));
    }

    /// Returns all trees whose results are in the ledger.
    pub fn recorded(&self) -> TreeIndex {
        self.bookmarked.with(self.since_bookmark.iter().filter_map(|(tree, known)| match known {
            KnownTree::Recorded(offset) => Some((*tree, *offset)),
            KnownTree::UnderWay(_) => None,
        }))
    }
}
