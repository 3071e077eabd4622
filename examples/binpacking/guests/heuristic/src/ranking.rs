//! Packs by ranking each amount of free space once for each item size.
//!
//! This is exact when bins with the same free space tie. A heuristic that counts bins is asked anew for
//! each item, but still only once for each amount.

use crate::Program;
use std::{cmp::Reverse, collections::BinaryHeap, ops::Range};

pub struct Ranking {
    capacity: u32,
    counts_bins: bool,
    /// By item size: the free spaces that hold it and their priorities, the best first.
    rankings: Vec<Vec<(u32, f64)>>,
    /// By free space: the used bins that have it, the lowest index on top.
    used: Vec<BinaryHeap<Reverse<u32>>>,
    /// Empty bins tie, so they are always taken in order.
    empty: Range<u32>,
}

impl Ranking {
    pub fn new(capacity: u32, bins: u32, counts_bins: bool) -> Self {
        Self {
            capacity,
            counts_bins,
            rankings: vec![Vec::new(); capacity as usize + 1],
            used: vec![BinaryHeap::new(); capacity as usize],
            empty: 0..bins,
        }
    }

    /// Empties the bins and keeps the rankings.
    pub fn restart(&mut self, bins: u32) {
        self.used.iter_mut().for_each(BinaryHeap::clear);
        self.empty = 0..bins;
    }

    /// The item's size must be from 1 to the capacity.
    pub fn place(&mut self, program: &mut Program, item: u32) -> Option<u32> {
        let (bin, free) = if self.counts_bins {
            self.choose_anew(program, item)?
        } else {
            if self.rankings[item as usize].is_empty() {
                self.rankings[item as usize] = rank(program, self.capacity, item);
            }
            self.choose(&self.rankings[item as usize])?
        };
        if free == self.capacity {
            self.empty.next();
        } else {
            self.used[free as usize].pop();
        }
        if free > item {
            self.used[(free - item) as usize].push(Reverse(bin));
        }
        Some(bin)
    }

    /// The winning bin and its free space.
    fn choose(&self, ranking: &[(u32, f64)]) -> Option<(u32, u32)> {
        let has_bin = |&(free, _): &(u32, f64)| self.first_bin(free).is_some();
        let contenders = &ranking[ranking.iter().position(has_bin)?..];
        let tied = contenders.iter().take_while(|(_, priority)| *priority == contenders[0].1);
        tied.filter_map(|&(free, _)| Some((self.first_bin(free)?, free))).min()
    }

    fn choose_anew(&self, program: &mut Program, item: u32) -> Option<(u32, u32)> {
        let mut spaces = Vec::with_capacity(self.used.len());
        spaces.extend((item..=self.capacity).filter(|&free| self.first_bin(free).is_some()));
        let priorities = program.priorities(self.capacity, item, &spaces, |free| self.used[free as usize].len());
        let best = priorities.iter().copied().reduce(f64::max)?;
        let tied = spaces.iter().zip(priorities).filter(|&(_, &priority)| priority == best);
        tied.filter_map(|(&free, _)| Some((self.first_bin(free)?, free))).min()
    }

    fn first_bin(&self, free: u32) -> Option<u32> {
        match self.used.get(free as usize) {
            Some(bins) => bins.peek().map(|&Reverse(bin)| bin),
            None => self.empty.clone().next(),
        }
    }
}

fn rank(program: &mut Program, capacity: u32, item: u32) -> Vec<(u32, f64)> {
    let spaces: Vec<u32> = (item..=capacity).collect();
    let priorities = program.priorities(capacity, item, &spaces, |_| 0).iter().copied();
    let mut ranking: Vec<_> = spaces.into_iter().zip(priorities).collect();
    ranking.sort_unstable_by(|(_, a), (_, b)| b.total_cmp(a));
    ranking
}
