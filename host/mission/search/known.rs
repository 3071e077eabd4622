//! The trees that a segment has evaluated, or is evaluating, and so does not evaluate again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::evaluation::Report;
use crate::history::{Id, TreeIndex};

#[derive(Clone)]
pub enum Known {
    /// At this offset of the ledger.
    Recorded(u64),
    /// Its lock is held while a worker evaluates it.
    UnderWay(Arc<Mutex<Option<Report>>>),
}

#[derive(Default)]
pub struct KnownTrees {
    bookmarked: TreeIndex,
    since: HashMap<Id, Known>,
}

impl KnownTrees {
    pub fn new(bookmarked: TreeIndex) -> Self {
        Self { bookmarked, since: HashMap::new() }
    }

    pub fn get(&self, tree: Id) -> Option<Known> {
        self.since.get(&tree).cloned().or_else(|| self.bookmarked.offset(tree).map(Known::Recorded))
    }

    /// A tree that is new is under way from now on.
    pub fn get_or_begin(&mut self, tree: Id) -> Known {
        self.get(tree).unwrap_or_else(|| self.since.entry(tree).or_insert(Known::UnderWay(Arc::default())).clone())
    }

    pub fn record(&mut self, tree: Id, offset: u64) {
        self.since.insert(tree, Known::Recorded(offset));
    }

    pub fn recorded(&self) -> TreeIndex {
        self.bookmarked.with(self.since.iter().filter_map(|(tree, known)| match known {
            Known::Recorded(offset) => Some((*tree, *offset)),
            Known::UnderWay(_) => None,
        }))
    }
}
