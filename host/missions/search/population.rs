//! A population on islands that lets a search go on from attempts other than the best.

use std::collections::HashSet;

use evaluation::values::random::Rng;

use crate::config::search::SearchTable;
use crate::ledger::{Direction, Experiment, ExperimentRef};

/// A member makes room after this many children, unless it is its island's best. Otherwise an island
/// would fill with the neighbours of one local optimum, and stay there.
const RETIREMENT: u32 = 16;

/// One proposal in this many starts from its island's best.
const BEST_ONE_IN: usize = 4;

#[derive(Clone)]
struct IslandMember {
    mark: ExperimentRef,
    score: f64,
    /// A figure for each name in `archive`, if it has one.
    features: Vec<Option<f64>>,
    children: u32,
}

pub struct Population {
    size: usize,
    migration_interval: usize,
    archive: Vec<String>,
    direction: Direction,
    /// Each has its best first.
    islands: Vec<Vec<IslandMember>>,
    experiments: usize,
}

impl Population {
    pub fn new(table: &SearchTable, direction: Direction) -> Self {
        let SearchTable { islands, size, migration_interval, .. } = *table;
        let (islands, archive) = (vec![Vec::new(); islands], table.archive.clone().unwrap_or_default());
        Self { size, migration_interval, archive, direction, islands, experiments: 0 }
    }

    pub fn everyone(&self) -> impl Iterator<Item = ExperimentRef> {
        self.islands.iter().flatten().map(|member| member.mark)
    }

    pub fn island_at(&self, index: u64) -> usize {
        (index % self.islands.len() as u64) as usize
    }

    pub fn members(&self, island: usize) -> Vec<ExperimentRef> {
        self.islands[island].iter().map(|member| member.mark).collect()
    }

    /// The best, or else the better of two.
    pub fn choose(&self, island: usize, rng: &mut Rng) -> Option<ExperimentRef> {
        let members = &self.islands[island];
        let rank = if rng.index(BEST_ONE_IN) == 0 { 0 } else { rng.index(members.len()).min(rng.index(members.len())) };
        members.get(rank).map(|member| member.mark)
    }

    /// Without a `score`, the experiment only counts as a child.
    pub fn take_in(&mut self, mark: ExperimentRef, score: Option<f64>, experiment: &Experiment) {
        // A baseline, and whatever was found by hill climbing, belongs to every island.
        let home = experiment.provenance.island.map(|island| island % self.islands.len());
        let features: Vec<_> = self.archive.iter().map(|name| feature(name, experiment)).collect();
        for island in home.map_or(0..self.islands.len(), |home| home..home + 1) {
            let members = &mut self.islands[island];
            if let Some(rank) = members.iter().position(|member| Some(member.mark.number) == experiment.parent) {
                members[rank].children += 1;
                if rank > 0 && features.is_empty() && members[rank].children >= RETIREMENT {
                    members.remove(rank);
                }
            }
            if let Some(score) = score {
                self.admit(island, IslandMember { mark, score, features: features.clone(), children: 0 });
            }
        }
        self.experiments += 1;
        if self.experiments.is_multiple_of(self.migration_interval) && self.islands.len() > 1 {
            let migrants: Vec<_> = self.islands.iter().map(|members| members.first().cloned()).collect();
            for (from, migrant) in migrants.into_iter().enumerate() {
                let to = (from + 1) % self.islands.len();
                migrant.into_iter().for_each(|migrant| self.admit(to, IslandMember { children: 0, ..migrant }));
            }
        }
    }

    /// Of two that are alike the newer stays, so that a search can drift across a plateau.
    fn admit(&mut self, island: usize, member: IslandMember) {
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

/// The grid spans the members' own figures, so it needs no bounds from the user.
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

/// The evaluator's metric of that name, or else a figure of the host's.
pub fn feature(name: &str, experiment: &Experiment) -> Option<f64> {
    let report = experiment.result.as_ref()?;
    report.metrics.get(name).copied().or(match name {
        "fuel" => Some(report.cost.candidate.fuel as f64),
        "memory" => Some(report.cost.candidate.memory as f64),
        "size" => experiment.size.map(|size| size as f64),
        _ => None,
    })
}
