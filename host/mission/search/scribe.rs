//! When a run's experiments go to the disk.
//!
//! A sync takes longer than a fast experiment, so those that follow each other closely share one, as
//! transactions do in a database. Nobody hears of an experiment before its sync.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::history::{Experiment, Record, State};
use crate::mission::experiment::Lab;

/// The longest that an experiment waits for others.
const GROUP_TIME: Duration = Duration::from_millis(100);

/// Sees each experiment once it is recorded.
pub type Observer<'a> = &'a mut dyn FnMut(&Experiment, &State);

pub struct Scribe<'a> {
    observe: Observer<'a>,
    group_time: Duration,
    /// When the experiments that wait, or else the next one, must be committed.
    pub due: Instant,
}

impl<'a> Scribe<'a> {
    pub fn new(lab: &Lab<'_>, observe: Observer<'a>) -> Self {
        // Otherwise this thread measures, and cannot watch the time.
        let only_waits = lab.measures_at_once() && lab.holdout.is_none();
        let group_time = if only_waits { GROUP_TIME } else { Duration::ZERO };
        Self { observe, group_time, due: Instant::now() + group_time }
    }

    pub fn record(&mut self, lab: &mut Lab<'_>, experiment: &Experiment) -> Result<()> {
        lab.journal.add_to_group(experiment.clone())?;
        let was_paid_for = experiment.provenance.spent.is_some();
        if was_paid_for || Instant::now() >= self.due { self.commit(lab) } else { Ok(()) }
    }

    pub fn commit(&mut self, lab: &mut Lab<'_>) -> Result<()> {
        let group = lab.journal.commit_group()?;
        for experiment in group.iter().filter_map(Record::experiment) {
            (self.observe)(experiment, lab.journal.state());
        }
        if !group.is_empty() {
            self.due = Instant::now() + self.group_time;
        }
        Ok(())
    }
}
