//! Decides when a run's experiments are written to the disk.
//!
//! A sync takes longer than a fast experiment, so experiments that follow each other closely share one sync, as
//! transactions do in a database. No experiment is reported before it has been synced.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::ledger::{Experiment, LedgerState, Record};
use crate::measure::Measurer;
use crate::mission::journal::Journal;

/// The longest time that an experiment waits for others to share its sync.
const GROUP_TIME: Duration = Duration::from_millis(100);

/// A callback that is told of each experiment once the experiment is on the disk.
pub type RunObserver<'a> = &'a mut dyn FnMut(&Experiment, &LedgerState);

/// Collects a run's experiments into groups, and commits each group with one sync.
pub struct GroupCommit<'a> {
    observe: RunObserver<'a>,
    group_time: Duration,
    /// The time by which the waiting experiments must be committed. If none waits, it applies to the next experiment.
    pub due: Instant,
}

impl<'a> GroupCommit<'a> {
    pub fn new(measurer: &Measurer<'_>, observe: RunObserver<'a>) -> Self {
        // Writes are grouped only if the workers do all the evaluating. Otherwise this thread evaluates too, and would
        // miss the deadline.
        let workers_evaluate = measurer.can_evaluate_in_parallel() && !measurer.has_holdout();
        let group_time = if workers_evaluate { GROUP_TIME } else { Duration::ZERO };
        Self { observe, group_time, due: Instant::now() + group_time }
    }

    /// Adds an experiment to the group. Commits the group if it is due, or if the experiment cost a call to a model.
    pub fn record(&mut self, journal: &mut Journal<'_>, experiment: &Experiment) -> Result<()> {
        journal.add_to_group(experiment.clone())?;
        let was_paid_for = experiment.provenance.spent.is_some();
        if was_paid_for || Instant::now() >= self.due { self.commit(journal) } else { Ok(()) }
    }

    pub fn commit(&mut self, journal: &mut Journal<'_>) -> Result<()> {
        let group = journal.commit_group()?;
        for experiment in group.iter().filter_map(Record::experiment) {
            (self.observe)(experiment, journal.state());
        }
        if !group.is_empty() {
            self.due = Instant::now() + self.group_time;
        }
        Ok(())
    }
}
