//! What a search remembers of its segment. It follows from the ledger alone, so a resumed run has the same.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::population::{Dice, Population, Strategy};
use crate::history::{Decision, Direction, Experiment, HoldoutAnswer, Mark};
use crate::mission::experiment::Lab;
use crate::mission::setup::settings::Settings;
use crate::mutator::{Past, Told};

const RECENT: usize = 20;
const DEAD_ENDS: usize = 10;
const STRONG: usize = 32;

/// What was read from the ledger and from git is forgotten when it passes one of these.
const MAX_CACHED: usize = 512;
const MAX_CACHED_BYTES: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
pub struct Memory {
    direction: Direction,
    /// The last keep, or else the baseline.
    base: Option<Mark>,
    population: Option<Population>,
    /// The best attempts with distinct scores, the best first.
    strong: Vec<Mark>,
    scores: HashMap<u64, f64>,
    /// Offsets in the ledger. Dead ends are by the number of their parent.
    recent: VecDeque<u64>,
    dead_ends: HashMap<u64, VecDeque<u64>>,
    #[serde(skip)]
    told: HashMap<u64, Arc<Told>>,
    #[serde(skip)]
    pasts: HashMap<u64, Past>,
    #[serde(skip)]
    cached_bytes: usize,
}

/// What one proposal starts from.
pub struct Plan {
    pub parent: Mark,
    pub island: Option<usize>,
    pub others: Vec<Mark>,
}

impl Memory {
    pub fn new(settings: &Settings) -> Self {
        let (direction, search) = (settings.direction(), &settings.search);
        Self {
            direction,
            base: None,
            population: (search.strategy == Strategy::Population).then(|| Population::new(search, direction)),
            strong: Vec::new(),
            scores: HashMap::new(),
            recent: VecDeque::new(),
            dead_ends: HashMap::new(),
            told: HashMap::new(),
            pasts: HashMap::new(),
            cached_bytes: 0,
        }
    }

    pub fn take_in(&mut self, mark: Mark, experiment: &Experiment) {
        let is_start = experiment.decision == Decision::Baseline && self.base.is_none_or(|base| !base.passed);
        if is_start || experiment.decision == Decision::Keep {
            self.base = Some(mark);
        }
        self.remember(mark.offset, experiment);
        push_bounded(&mut self.recent, mark.offset, RECENT);
        // What the holdout refused must not breed, or a search would go on to memorise its data.
        let is_sound = experiment.provenance.repeats.is_none() && experiment.holdout != Some(HoldoutAnswer::Refused);
        let score = mark.score.filter(|_| mark.passed && is_sound);
        if let Some(parent) = experiment.parent {
            let gains = |score| self.scores.get(&parent).is_none_or(|before| self.direction.gain(score, *before) > 0.0);
            if !score.is_some_and(gains) {
                push_bounded(self.dead_ends.entry(parent).or_default(), mark.offset, DEAD_ENDS);
            }
        }
        if let Some(score) = score {
            self.scores.insert(mark.number, score);
            let rank = self.strong.partition_point(|it| self.direction.gain(it.score.unwrap_or(score), score) > 0.0);
            if self.strong.get(rank).is_none_or(|next| next.score != mark.score) {
                self.strong.insert(rank, mark);
                self.strong.truncate(STRONG);
            }
        }
        if let Some(population) = &mut self.population {
            population.take_in(mark, score, experiment);
        }
    }

    /// An attempt that is no longer the base or a member is never a parent again.
    pub fn forget_former_parents(&mut self) {
        let members = self.population.iter().flat_map(Population::everyone);
        let parents: HashSet<u64> = members.chain(self.base).map(|mark| mark.number).collect();
        self.scores.retain(|number, _| parents.contains(number));
        self.dead_ends.retain(|number, _| parents.contains(number));
    }

    /// For the segment's experiment at `index`. Half of the others are the strongest, and the rest are drawn.
    pub fn plan(&self, index: u64, seed: u128, others_wanted: usize) -> Result<Plan> {
        let (mut dice, base) = (Dice::new(seed), self.base.context("the run has no baseline")?);
        let island = self.population.as_ref().map(|population| (population, population.island_at(index)));
        let parent = island.and_then(|(population, island)| population.choose(island, &mut dice)).unwrap_or(base);

        let mut pool = island.map_or_else(Vec::new, |(population, island)| population.members(island));
        pool.extend(&self.strong);
        let mut others: Vec<Mark> = Vec::new();
        while others.len() < others_wanted {
            pool.retain(|it| it.score != others.last().unwrap_or(&parent).score);
            let at = if others.len() < others_wanted.div_ceil(2) { 0 } else { dice.below(pool.len()) };
            let Some(other) = pool.get(at) else { break };
            others.push(*other);
        }
        others.sort_by(|a, b| self.direction.gain(b.score.unwrap_or(0.0), a.score.unwrap_or(0.0)).total_cmp(&0.0));
        Ok(Plan { parent, island: island.map(|(_, island)| island), others })
    }

    pub fn recent(&mut self, lab: &Lab<'_>) -> Result<Vec<Arc<Told>>> {
        self.recent.clone().into_iter().map(|offset| self.told(lab, offset)).collect()
    }

    pub fn dead_ends(&mut self, lab: &Lab<'_>, parent: Mark) -> Result<Vec<Arc<Told>>> {
        let offsets = self.dead_ends.get(&parent.number).cloned().unwrap_or_default();
        offsets.into_iter().map(|offset| self.told(lab, offset)).collect()
    }

    pub fn past(&mut self, lab: &Lab<'_>, mark: Mark) -> Result<Past> {
        if let Some(past) = self.pasts.get(&mark.offset) {
            return Ok(past.clone());
        } else if self.pasts.len() >= MAX_CACHED || self.cached_bytes > MAX_CACHED_BYTES {
            (self.pasts, self.cached_bytes) = (HashMap::new(), 0);
        }
        let repo = lab.mission.repo()?;
        let files = repo.contents(&repo.snapshot(mark.tree)?, &lab.mission.paths.mount)?;
        self.cached_bytes += files.files().iter().map(|(_, blob)| blob.bytes().len()).sum::<usize>();
        let past = Past { told: self.told(lab, mark.offset)?, files };
        self.pasts.insert(mark.offset, past.clone());
        Ok(past)
    }

    fn told(&mut self, lab: &Lab<'_>, offset: u64) -> Result<Arc<Told>> {
        match self.told.get(&offset) {
            Some(told) => Ok(told.clone()),
            None => Ok(self.remember(offset, &lab.journal.history().experiment_at(offset)?)),
        }
    }

    fn remember(&mut self, offset: u64, experiment: &Experiment) -> Arc<Told> {
        if self.told.len() >= MAX_CACHED {
            self.told.clear();
        }
        let told = Arc::new(Told::from(experiment));
        self.told.insert(offset, told.clone());
        told
    }
}

fn push_bounded(latest: &mut VecDeque<u64>, offset: u64, most: usize) {
    if latest.len() == most {
        latest.pop_front();
    }
    latest.push_back(offset);
}
