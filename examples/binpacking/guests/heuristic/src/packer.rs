//! Follows a heuristic through an instance, by the fastest method that gives the exact result.

use crate::{Program, ranking::Ranking, scanning::Scanning};

/// Rankings take time and memory in the square of the capacity.
const MAX_RANKED_CAPACITY: u32 = 1000;

/// A row of bins of one capacity, and the heuristic that fills them.
pub struct Packer {
    program: Program,
    capacity: u32,
    method: Method,
}

enum Method {
    Ranking(Ranking),
    Scanning(Scanning),
}

impl Packer {
    /// A packer with no bins yet.
    pub fn new(program: Program) -> Self {
        Self { program, capacity: 0, method: Method::Scanning(Scanning::new(0, 0, 0)) }
    }

    /// Starts an instance with this many empty bins.
    pub fn begin(&mut self, capacity: u32, bins: u32) {
        let lookback = self.program.lookback();
        match &mut self.method {
            Method::Ranking(ranking) if capacity == self.capacity => ranking.restart(bins),
            method if lookback == 0 && capacity <= MAX_RANKED_CAPACITY => {
                *method = Method::Ranking(Ranking::new(capacity, bins, self.program.counts_bins()));
            }
            method => *method = Method::Scanning(Scanning::new(capacity, bins, lookback)),
        }
        self.capacity = capacity;
    }

    /// Places an item and returns the index of its bin, or none if it has no size or fits nowhere.
    pub fn place(&mut self, item: u32) -> Option<u32> {
        if item == 0 || item > self.capacity {
            return None;
        }
        match &mut self.method {
            Method::Ranking(ranking) => ranking.place(&mut self.program, item),
            Method::Scanning(scanning) => scanning.place(&mut self.program, item),
        }
    }
}
