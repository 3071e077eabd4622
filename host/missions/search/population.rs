//! Keeps a population of attempts on separate islands, so that a search can continue from attempts other than the best.

use std::collections::HashSet;

use evaluation::values::random::Rng;
use serde::{Deserialize, Serialize};

use crate::config::search::SearchTable;
use crate::ledger::{Direction, Experiment, ExperimentEntry};

/// A member is removed after this many children, unless it is the best of its island. Otherwise an island would fill up
/// with the neighbours of one local optimum, and never leave that optimum.
const MAX_CHILDREN: u32 = 16;

/// One proposal in this many starts from the best member of its island.
const BEST_ONE_IN: usize = 4;

/// An attempt that proposals on one island may start from.
#[derive(Clone, Serialize, Deserialize)]
struct IslandMember {
    experiment_entry: ExperimentEntry,
    score: f64,
    /// The attempt's value for each name in `archive`, where it has a value.
    features: Vec<Option<f64>>,
    children: u32,
}

/// The attempts that proposals may start from, divided into islands that evolve mostly apart.
#[derive(Serialize, Deserialize)]
pub struct Population {
    size: usize,
    migration_interval: usize,
    archive: Vec<String>,
    direction: Direction,
    /// The members of each island, sorted with the best first.
    islands: Vec<Vec<IslandMember>>,
    experiments: usize,
}

impl Population {
    pub fn new(table: &SearchTable, direction: Direction) -> Self {
        let SearchTable { islands, size, migration_interval, .. } = *table;
        let (islands, archive) = (vec![Vec::new(); islands], table.archive.clone().unwrap_or_default());
        Self { size, migration_interval, archive, direction, islands, experiments: 0 }
    }

    pub fn island_at(&self, index: u64) -> usize {
        (index % self.islands.len() as u64) as usize
    }

    pub fn members(&self, island: usize) -> Vec<ExperimentEntry> {
        self.islands[island].iter().map(|member| member.experiment_entry).collect()
    }

    pub fn all_members(&self) -> impl Iterator<Item = ExperimentEntry> {
        self.islands.iter().flatten().map(|member| member.experiment_entry)
    }

    /// Picks a parent on `island`: sometimes the best member, and otherwise the better of two random members.
    pub fn choose(&self, island: usize, rng: &mut Rng) -> Option<ExperimentEntry> {
        let members = &self.islands[island];
        let rank = if rng.index(BEST_ONE_IN) == 0 { 0 } else { rng.index(members.len()).min(rng.index(members.len())) };
        members.get(rank).map(|member| member.experiment_entry)
    }

    /// Adds an experiment, and lets the best members migrate when that is due. An experiment without a `score` does not
    /// become a member, and only counts as a child of its parent.
    pub fn add_experiment(&mut self, experiment_entry: ExperimentEntry, score: Option<f64>, experiment: &Experiment) {
        // A baseline, or an attempt that hill climbing found, belongs to every island.
        let own_island = experiment.provenance.island.map(|island| island % self.islands.len());
        let features: Vec<_> = self.archive.iter().map(|name| feature(name, experiment)).collect();
        for island in own_island.map_or(0..self.islands.len(), |own_island| own_island..own_island + 1) {
            let members = &mut self.islands[island];
            if let Some(rank) =
                members.iter().position(|member| Some(member.experiment_entry.number) == experiment.parent)
            {
                members[rank].children += 1;
                if rank > 0 && features.is_empty() && members[rank].children >= MAX_CHILDREN {
                    members.remove(rank);
                }
            }
            if let Some(score) = score {
                self.insert(island, IslandMember { experiment_entry, score, features: features.clone(), children: 0 });
            }
        }
        self.experiments += 1;
        if self.experiments.is_multiple_of(self.migration_interval) && self.islands.len() > 1 {
            let migrants: Vec<_> = self.islands.iter().map(|members| members.first().cloned()).collect();
            for (from, migrant) in migrants.into_iter().enumerate() {
                let to = (from + 1) % self.islands.len();
                migrant.into_iter().for_each(|migrant| self.insert(to, IslandMember { children: 0, ..migrant }));
            }
        }
    }

    /// Inserts a member by rank. It replaces an older member with the same score and features, so that a search can
    /// drift across a plateau.
    fn insert(&mut self, island: usize, member: IslandMember) {
        let (members, dimensions) = (&mut self.islands[island], member.features.len());
        members.retain(|other| (other.score, &other.features) != (member.score, &member.features));
        let rank = members.partition_point(|other| self.direction.gain(other.score, member.score) > 0.0);
        members.insert(rank, member);
        if dimensions > 0 {
            let bins = (self.size as f64).powf(1.0 / dimensions as f64).round().max(2.0);
            keep_best_of_each_cell(members, dimensions, bins);
        }
        members.truncate(self.size);
    }
}

/// Keeps only the best member in each cell of a grid over the features. The grid spans the members' own values, so the
/// user need not give bounds.
fn keep_best_of_each_cell(members: &mut Vec<IslandMember>, dimensions: usize, bins: f64) {
    let span = |dimension: usize| {
        let values = members.iter().filter_map(|member| member.features[dimension]);
        values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
    };
    let (spans, mut taken) = ((0..dimensions).map(span).collect::<Vec<_>>(), HashSet::new());
    let bin = |(value, (low, high)): (&Option<f64>, &(f64, f64))| {
        value.map(|value| (((value - low) / (high - low) * bins) as u32).min(bins as u32 - 1))
    };
    members.retain(|member| taken.insert(member.features.iter().zip(&spans).map(bin).collect::<Vec<_>>()));
}

/// Returns the evaluator's metric called `name`, or else the host's own figure for `fuel`, `memory` or `size`.
pub fn feature(name: &str, experiment: &Experiment) -> Option<f64> {
    let report = experiment.result.as_ref()?;
    report.metrics.get(name).copied().or(match name {
        "fuel" => Some(report.cost.candidate.fuel as f64),
        "memory" => Some(report.cost.candidate.memory as f64),
        "size" => experiment.size.map(|size| size as f64),
        _ => None,
    })
}
