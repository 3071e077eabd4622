//! The search: which attempt each proposal starts from, and the workers that propose and evaluate.
//!
//! A proposal sees exactly the experiments that lie a fixed number before it, and proposals are judged
//! in order. So a run's decisions depend on its seed and its number of jobs, and never on timing.

mod known;
mod memory;
pub mod mutators;
mod opening;
mod population;
mod prompts;
pub mod run;
mod scribe;
mod worker;

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result};

pub use population::SearchTable;

use super::experiment::{Attempt, Lab};
use super::judging::measuring::Measurement;
use super::setup::settings::Settings;
use crate::cancel::Cancel;
use crate::error::{ErrorKind, usage};
use crate::history::{Bookmark, Experiment, History, Mark, Place, Provenance, Run};
use crate::mutator::{Brief, Mutator};
use crate::sandbox::RandomKey;
use crate::sync::{lock, receive};
use crate::text;
use known::{Known, KnownTrees};
use memory::Memory;
use worker::{Task, Tried, Workshop};

pub struct Search<'a> {
    workshop: &'a Workshop<'a>,
    run: &'a Run,
    goal: Arc<str>,
    memory: Memory,
    /// What `memory` depends on besides the ledger, and where it was last bookmarked.
    key: String,
    bookmarked: Place,
    /// Recorded experiments that the next proposal is too early to see.
    unseen: VecDeque<(Mark, Experiment)>,
    /// How many of the segment's experiments came before the run's baseline.
    earlier: u64,
    /// The iterations that were asked for last, and taken last.
    asked: u64,
    taken: u64,
    tasks: Sender<Task>,
    results: Receiver<(u64, Result<Tried>)>,
    arrived: BTreeMap<u64, Result<Tried>>,
    /// What ends the run, once the proposals that were paid for are recorded.
    failure: Option<anyhow::Error>,
}

/// Refuses an archive over a metric that a passing experiment lacks, which is likely a slip.
pub fn require_features(settings: &Settings, passed: &Experiment) -> Result<()> {
    let is_missing = |name: &&String| *name != "size" && population::feature(name, passed).is_none();
    let Some(name) = settings.search.archive.iter().flatten().find(is_missing) else { return Ok(()) };
    let metrics = passed.result.iter().flat_map(|report| report.metrics.keys()).map(String::as_str);
    let known = text::one_line(&metrics.chain(["size", "fuel", "memory"]).collect::<Vec<_>>().join(", "), 300);
    Err(usage!("`archive` in [search] names `{name}`, which the evaluator does not report; choose from {known}"))
}

/// Gives `work` a search that goes on from the ledger. If that fails, `cancel` stops the workers.
pub fn with_search<T>(
    lab: &mut Lab<'_>,
    mutator: &dyn Mutator,
    cancel: &Cancel,
    work: impl FnOnce(&mut Lab<'_>, &mut Search<'_>) -> Result<T>,
) -> Result<T> {
    let state = lab.journal.state().latest_run.clone().context("the run is not in the ledger")?;
    let (run, done) = (&state.run, state.iteration.unwrap_or(0));
    let line = lab.line(&run.branch).context("the run has no baseline")?;
    let workshop = &Workshop::new(lab, line, mutator, cancel)?;
    let ((tasks, queue), (finished, results)) = (mpsc::channel(), mpsc::channel());
    let settings = &lab.mission.settings;
    let mut search = Search {
        workshop,
        run,
        goal: lab.mission.goal()?.into(),
        memory: Memory::new(settings),
        key: format!("{} {:?} {:?}", line.segment.number, settings.direction(), settings.search),
        bookmarked: Place::default(),
        unseen: VecDeque::new(),
        earlier: line.experiments.saturating_sub(done + 1),
        asked: done,
        taken: done,
        tasks,
        results,
        arrived: BTreeMap::new(),
        failure: None,
    };
    search.recall(lab.journal.history(), line.segment.number)?;
    let queue = &Mutex::new(queue);
    std::thread::scope(move |scope| {
        for finished in std::iter::repeat_n(finished, run.jobs) {
            let repo = lab.mission.repo()?.reopen()?;
            scope.spawn(move || workshop.serve(&repo, queue, &finished));
        }
        work(lab, &mut search).inspect_err(|_| cancel.cancel())
    })
}

impl Search<'_> {
    /// How many proposals may be under way. With more than there are workers, one slow one idles no other.
    fn window(&self) -> u64 {
        2 * self.run.jobs as u64 - 1
    }

    /// Takes in the segment so far.
    fn recall(&mut self, history: &History, segment: u64) -> Result<()> {
        if let Some(Bookmark { place, notes, trees, .. }) = history.bookmark(&self.key) {
            (self.bookmarked, self.memory, *lock(&self.workshop.known)) = (place, notes, KnownTrees::new(trees));
        }
        history.replay_segment(segment, &self.bookmarked.clone(), |mark, experiment| self.note(mark, experiment))?;
        self.bookmark(history);
        Ok(())
    }

    /// For a run that is over and on the disk, so that no proposal is too early for anything.
    pub fn finish(&mut self, history: &History) {
        for (mark, experiment) in self.unseen.drain(..) {
            self.memory.take_in(mark, &experiment);
        }
        self.bookmark(history);
    }

    fn bookmark(&mut self, history: &History) {
        if self.unseen.is_empty() && history.is_far_past(&self.bookmarked) {
            self.memory.forget_former_parents();
            self.bookmarked = history.set_bookmark(&self.key, &self.memory, lock(&self.workshop.known).recorded());
        }
    }

    /// Takes in an experiment that is in the ledger.
    pub fn note(&mut self, mark: Mark, experiment: Experiment) {
        if experiment.result.is_some() && experiment.provenance.repeats.is_none() {
            lock(&self.workshop.known).record(mark.tree, mark.offset);
        }
        self.unseen.push_back((mark, experiment));
        self.catch_up();
    }

    fn catch_up(&mut self) {
        let (run, latest) = (self.run, (self.asked + 1).saturating_sub(self.window()));
        let is_visible = |(_, it): &mut (Mark, Experiment)| it.run != run.id || it.iteration <= latest;
        while let Some((mark, experiment)) = self.unseen.pop_front_if(is_visible) {
            self.memory.take_in(mark, &experiment);
        }
    }

    /// Asks for as many proposals as may be under way.
    pub fn ask(&mut self, lab: &Lab<'_>) -> Result<()> {
        while self.asked - self.taken < self.window()
            && !self.workshop.has_failed.load(Ordering::Relaxed)
            && self.run.max_iterations.is_none_or(|most| self.asked < most)
        {
            self.catch_up();
            self.asked += 1;
            let (settings, index) = (&lab.mission.settings, self.earlier + self.asked);
            let key = |purpose| RandomKey { seed: settings.seed.0, purpose, index }.as_seed();
            let plan = self.memory.plan(index, key("selection"), self.workshop.mutator.others_wanted())?;
            let brief = Brief {
                seed: key("proposal"),
                goal: self.goal.clone(),
                direction: settings.direction(),
                iteration: self.asked,
                parent: self.memory.past(lab, plan.parent)?,
                others: plan.others.iter().map(|other| self.memory.past(lab, *other)).collect::<Result<_>>()?,
                recent: self.memory.recent(lab)?,
                dead_ends: self.memory.dead_ends(lab, plan.parent)?,
                cancel: self.workshop.cancel.clone(),
            };
            let task =
                Task { brief, parent: plan.parent, island: plan.island, metric: lab.pinned_metric(&self.run.branch) };
            self.tasks.send(task).ok().context("the search has no workers")?;
        }
        Ok(())
    }

    /// Waits until [`Search::take`] need not. False if `deadline` came first.
    pub fn is_ready_by(&mut self, deadline: Instant) -> bool {
        while self.taken < self.asked && !self.arrived.contains_key(&(self.taken + 1)) {
            let Some(result) = receive(&self.results, Some(deadline)) else {
                return false;
            };
            self.arrived.extend([result]);
        }
        // After an error, `take` waits for all the others.
        self.failure.is_none() && self.arrived.get(&(self.taken + 1)).is_none_or(Result::is_ok)
    }

    fn next_tried(&mut self) -> Result<Option<Tried>> {
        while self.taken < self.asked {
            let Some(tried) = self.arrived.remove(&(self.taken + 1)) else {
                self.arrived.extend([self.results.recv().context("the search has no workers")?]);
                continue;
            };
            self.taken += 1;
            match tried {
                Ok(tried) => return Ok(Some(tried)),
                Err(error) if self.workshop.cancel.is_cancelled() => return Err(error),
                // A proposal that was not begun only follows from another's error.
                Err(error)
                    if self.failure.as_ref().is_none_or(|known| ErrorKind::of(known) == ErrorKind::Cancelled) =>
                {
                    self.failure = Some(error)
                }
                Err(_) => {}
            }
        }
        self.failure.take().map_or(Ok(None), Err)
    }

    /// The attempt that is to be recorded as `iteration`, measured. None if no more were asked for.
    pub fn take(&mut self, lab: &mut Lab<'_>, iteration: u64) -> Result<Option<Attempt>> {
        let Some(Tried { proposal, parent, island, snapshot, tree, report }) = self.next_tried()? else {
            return Ok(None);
        };
        if let Some(exchange) = &proposal.exchange {
            lab.journal.history().store_exchange(&self.run.id, iteration, exchange)?;
        }
        let mut provenance = Provenance { island, spent: proposal.spent, repeats: None };
        let known = lock(&self.workshop.known).get(tree);
        let result = match (proposal.edits, known, report) {
            (Err(reason), ..) => Err(reason),
            (_, Some(Known::Recorded(offset)), _) => {
                let Experiment { number, result, samples, .. } = lab.journal.history().experiment_at(offset)?;
                provenance.repeats = Some(number);
                Ok(Measurement { report: result.context("an experiment has lost its result")?, samples })
            }
            (.., Some(report)) => {
                if lab.line(&self.run.branch).is_none_or(|line| line.best().is_none()) {
                    lab.inputs.require_direction(&lab.mission.settings, &report)?;
                }
                Ok(report.into())
            }
            _ => Ok(lab.measure(&snapshot, Some(&self.run.branch))?),
        };
        let attempt = Attempt::new(proposal.description, snapshot, Some(parent), result);
        Ok(Some(Attempt { provenance, ..attempt }))
    }
}
