//! Packs by scoring the offered bins in order, which is exact for every heuristic.

use crate::Program;
use std::{collections::BTreeMap, ops::Range};

pub struct Scanning {
    capacity: u32,
    lookback: usize,
    /// The bins before `untouched` that are not full, in order.
    open: Vec<Bin>,
    untouched: Range<u32>,
    /// How many used bins have each free space.
    census: BTreeMap<u32, usize>,
    /// The positions in `open` and the free spaces of the current offer.
    offered: Vec<usize>,
    offered_free: Vec<u32>,
}

struct Bin {
    index: u32,
    free: u32,
}

impl Scanning {
    pub fn new(capacity: u32, bins: u32, lookback: usize) -> Self {
        Self {
            capacity,
            lookback,
            open: Vec::new(),
            untouched: 0..bins,
            census: BTreeMap::new(),
            offered: Vec::new(),
            offered_free: Vec::new(),
        }
    }

    pub fn place(&mut self, program: &mut Program, item: u32) -> Option<u32> {
        self.open_empty_bins();
        self.offered.clear();
        self.offered_free.clear();
        for (position, bin) in self.open.iter().enumerate() {
            if bin.free >= item {
                self.offered.push(position);
                self.offered_free.push(bin.free);
            }
        }
        let bins = |free| self.census.get(&free).copied().unwrap_or(0);
        let priorities = program.priorities(self.capacity, item, &self.offered_free, bins);
        let (&position, _) =
            (self.offered.iter().zip(priorities)).reduce(|best, next| if next.1 > best.1 { next } else { best })?;
        let bin = &mut self.open[position];
        let index = bin.index;
        self.census.entry(bin.free).and_modify(|count| *count -= 1);
        bin.free -= item;
        *self.census.entry(bin.free).or_default() += 1;
        if bin.free == 0 {
            self.open.remove(position);
        }
        Some(index)
    }

    /// Ends `open` with `lookback + 1` empty bins. Later ones would tie with the last, and lose.
    fn open_empty_bins(&mut self) {
        let free = self.capacity;
        let trailing = self.open.iter().rev().take_while(|bin| bin.free == free).count();
        let missing = (self.lookback + 1).saturating_sub(trailing);
        let indices = self.untouched.by_ref().take(missing);
        self.open.extend(indices.map(|index| Bin { index, free }));
    }
}
