//! When a run's experiments go to the disk.
//!
//! A sync takes longer than a fast experiment, so those that follow each other closely share one, as
//! transactions do in a database. Nobody hears of an experiment before its sync.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::ledger::{Experiment, LedgerState, Record};
use crate::measure::Measurer;
use crate::mission::journal::Journal;

/// The longest that an experiment waits for others.
const GROUP_TIME: Duration = Duration::from_millis(100);

/// Sees each experiment once it is recorded.
pub type RunObserver<'a> = &'a mut dyn FnMut(&Experiment, &LedgerState);

pub struct GroupCommit<'a> {
    observe: RunObserver<'a>,
    group_time: Duration,
    /// When the experiments that wait, or else the next one, must be committed.
    pub due: Instant,
}

impl<'a> GroupCommit<'a> {
    pub fn new(measurer: &Measurer<'_>, observe: RunObserver<'a>) -> Self {
        // Otherwise this thread measures, and cannot watch the time.
        let only_waits = measurer.measures_at_once() && !measurer.has_holdout();
        let group_time = if only_waits { GROUP_TIME } else { Duration::ZERO };
        Self { observe, group_time, due: Instant::now() + group_time }
    }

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
