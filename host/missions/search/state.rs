//! Remembers what a search needs from its segment. The state follows from the ledger alone, so a resumed run has the
//! same state.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use anyhow::{Context, Result};
use evaluation::values::random::Rng;
use serde::{Deserialize, Serialize};

use super::population::Population;
use crate::config::search::SearchStrategy;
use crate::config::settings::Settings;
use crate::ledger::{Decision, Direction, Experiment, ExperimentEntry, HoldoutAnswer};
use crate::mission::journal::Journal;
use crate::mutator::{ExperimentSummary, PastAttempt};

const MAX_RECENT: usize = 20;
const MAX_DEAD_ENDS: usize = 10;
const MAX_TOP_ATTEMPTS: usize = 32;

/// The caches of data from the ledger and from git are cleared when they exceed one of these limits.
const MAX_CACHED: usize = 512;
const MAX_CACHED_BYTES: usize = 64 << 20;

/// The experiments of a segment from which a search picks parents, and which it shows to the mutator.
#[derive(Serialize, Deserialize)]
pub struct SearchState {
    direction: Direction,
    /// The last keep, or else the baseline.
    base: Option<ExperimentEntry>,
    population: Option<Population>,
    /// The best attempts with distinct scores, sorted with the best first.
    top_attempts: Vec<ExperimentEntry>,
    /// The score of each attempt that may be a parent, by experiment number.
    scores: HashMap<u64, f64>,
    /// The ledger offsets of the latest experiments.
    recent: VecDeque<u64>,
    /// The ledger offsets of the latest attempts that did not beat their parent, by the parent's number.
    dead_ends: HashMap<u64, VecDeque<u64>>,
    /// A cache of summaries, by ledger offset.
    #[serde(skip)]
    summaries: HashMap<u64, Arc<ExperimentSummary>>,
    /// A cache of attempts with their files, by ledger offset.
    #[serde(skip)]
    past_attempts: HashMap<u64, PastAttempt>,
    #[serde(skip)]
    cached_bytes: usize,
}

/// The attempts that one proposal starts from.
pub struct ProposalPlan {
    pub parent: ExperimentEntry,
    pub island: Option<usize>,
    /// Further good attempts that the mutator may draw on.
    pub others: Vec<ExperimentEntry>,
}

impl SearchState {
    pub fn new(settings: &Settings) -> Self {
        let (direction, search) = (settings.direction(), &settings.search);
        Self {
            direction,
            base: None,
            population: (search.strategy == SearchStrategy::Population).then(|| Population::new(search, direction)),
            top_attempts: Vec::new(),
            scores: HashMap::new(),
            recent: VecDeque::new(),
            dead_ends: HashMap::new(),
            summaries: HashMap::new(),
            past_attempts: HashMap::new(),
            cached_bytes: 0,
        }
    }

    /// Drops what is known of attempts that can never be a parent again, to keep the bookmark small.
    pub fn forget_former_parents(&mut self) {
        let members = self.population.iter().flat_map(Population::all_members);
        let parents: HashSet<u64> = members.chain(self.base).map(|parent| parent.number).collect();
        self.scores.retain(|number, _| parents.contains(number));
        self.dead_ends.retain(|number, _| parents.contains(number));
    }

    pub fn add_experiment(&mut self, experiment_entry: ExperimentEntry, experiment: &Experiment) {
        let is_start = experiment.decision == Decision::Baseline && self.base.is_none_or(|base| !base.passed);
        if is_start || experiment.decision == Decision::Keep {
            self.base = Some(experiment_entry);
        }
        self.cache_summary(experiment_entry.offset, experiment);
        push_bounded(&mut self.recent, experiment_entry.offset, MAX_RECENT);
        // An attempt that the holdout refused must not become a parent, or the search would go on to memorise its data.
        let may_be_parent =
            experiment.provenance.repeats.is_none() && experiment.holdout != Some(HoldoutAnswer::Refused);
        let score = experiment_entry.score.filter(|_| experiment_entry.passed && may_be_parent);
        if let Some(parent) = experiment.parent {
            let gains = |score| self.scores.get(&parent).is_none_or(|before| self.direction.gain(score, *before) > 0.0);
            if !score.is_some_and(gains) {
                push_bounded(self.dead_ends.entry(parent).or_default(), experiment_entry.offset, MAX_DEAD_ENDS);
            }
        }
        if let Some(score) = score {
            self.scores.insert(experiment_entry.number, score);
            let rank =
                self.top_attempts.partition_point(|it| self.direction.gain(it.score.unwrap_or(score), score) > 0.0);
            if self.top_attempts.get(rank).is_none_or(|next| next.score != experiment_entry.score) {
                self.top_attempts.insert(rank, experiment_entry);
                self.top_attempts.truncate(MAX_TOP_ATTEMPTS);
            }
        }
        if let Some(population) = &mut self.population {
            population.add_experiment(experiment_entry, score, experiment);
        }
    }

    /// Plans the proposal for the segment's experiment at `index`. Half of the other attempts are the best available,
    /// and the rest are drawn at random.
    pub fn plan(&self, index: u64, seed: u128, others_wanted: usize) -> Result<ProposalPlan> {
        let (mut rng, base) = (Rng::from_u64(seed as u64), self.base.context("the run has no baseline")?);
        let island = self.population.as_ref().map(|population| (population, population.island_at(index)));
        let parent = island.and_then(|(population, island)| population.choose(island, &mut rng)).unwrap_or(base);

        let mut pool = island.map_or_else(Vec::new, |(population, island)| population.members(island));
        pool.extend(&self.top_attempts);
        let mut others: Vec<ExperimentEntry> = Vec::new();
        while others.len() < others_wanted {
            pool.retain(|it| it.score != others.last().unwrap_or(&parent).score);
            let at = if others.len() < others_wanted.div_ceil(2) { 0 } else { rng.index(pool.len()) };
            let Some(other) = pool.get(at) else { break };
            others.push(*other);
        }
        others.sort_by(|a, b| self.direction.gain(b.score.unwrap_or(0.0), a.score.unwrap_or(0.0)).total_cmp(&0.0));
        Ok(ProposalPlan { parent, island: island.map(|(_, island)| island), others })
    }

    pub fn recent(&mut self, journal: &Journal<'_>) -> Result<Vec<Arc<ExperimentSummary>>> {
        self.recent.clone().into_iter().map(|offset| self.summary(journal, offset)).collect()
    }

    pub fn dead_ends(&mut self, journal: &Journal<'_>, parent: ExperimentEntry) -> Result<Vec<Arc<ExperimentSummary>>> {
        let offsets = self.dead_ends.get(&parent.number).cloned().unwrap_or_default();
        offsets.into_iter().map(|offset| self.summary(journal, offset)).collect()
    }

    pub fn past_attempt(&mut self, journal: &Journal<'_>, experiment_entry: ExperimentEntry) -> Result<PastAttempt> {
        if let Some(past) = self.past_attempts.get(&experiment_entry.offset) {
            return Ok(past.clone());
        } else if self.past_attempts.len() >= MAX_CACHED || self.cached_bytes > MAX_CACHED_BYTES {
            (self.past_attempts, self.cached_bytes) = (HashMap::new(), 0);
        }
        let repo = journal.mission.repo()?;
        let files = repo.contents(&repo.snapshot(experiment_entry.tree)?, &journal.mission.paths.mount)?;
        self.cached_bytes += files.files().iter().map(|(_, blob)| blob.bytes().len()).sum::<usize>();
        let past = PastAttempt { summary: self.summary(journal, experiment_entry.offset)?, files };
        self.past_attempts.insert(experiment_entry.offset, past.clone());
        Ok(past)
    }

    fn summary(&mut self, journal: &Journal<'_>, offset: u64) -> Result<Arc<ExperimentSummary>> {
        match self.summaries.get(&offset) {
            Some(summary) => Ok(summary.clone()),
            None => Ok(self.cache_summary(offset, &journal.history().experiment_at(offset)?)),
        }
    }

    fn cache_summary(&mut self, offset: u64, experiment: &Experiment) -> Arc<ExperimentSummary> {
        if self.summaries.len() >= MAX_CACHED {
            self.summaries.clear();
        }
        let summary = Arc::new(ExperimentSummary::from(experiment));
        self.summaries.insert(offset, summary.clone());
        summary
    }
}

fn push_bounded(latest: &mut VecDeque<u64>, offset: u64, most: usize) {
    if latest.len() == most {
        latest.pop_front();
    }
    latest.push_back(offset);
}
