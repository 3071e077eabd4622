//! The trees that a segment has evaluated, or is evaluating, and so does not evaluate again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use evaluation::evaluate::Report;

use crate::git::ObjectId;

#[derive(Clone)]
pub enum KnownTree {
    /// At this offset of the ledger.
    Recorded(u64),
    /// Its lock is held while a worker evaluates it.
    UnderWay(Arc<Mutex<Option<Report>>>),
}

#[derive(Default)]
pub struct KnownTrees(HashMap<ObjectId, KnownTree>);

impl KnownTrees {
    pub fn get(&self, tree: ObjectId) -> Option<KnownTree> {
        self.0.get(&tree).cloned()
    }

    /// A tree that is new is under way from now on.
    pub fn get_or_begin(&mut self, tree: ObjectId) -> KnownTree {
        self.0.entry(tree).or_insert_with(|| KnownTree::UnderWay(Arc::default())).clone()
    }

    pub fn record(&mut self, tree: ObjectId, offset: u64) {
        self.0.insert(tree, KnownTree::Recorded(offset));
    }
}
