//! What a mission has done: its ledger, and the git objects and refs that the ledger names.
//!
//! The ledger is the truth. A record is written and synced before git or any file is touched, and
//! a `done` record follows. So whoever finds a record without one can finish its work.

mod bookmark;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzzing;
mod git;
mod ledger;
mod lock;
mod private;
mod record;
mod state;
mod transfer;

use std::path::PathBuf;

use anyhow::{Context, Result};

pub use bookmark::{Bookmark, Place, TreeIndex};
pub use git::{Carried, Diff, Entry, Head, Id, Item, Keeps, Listing, NotFetched, Repo, Revisions, Snapshot, Staged};
pub use ledger::Damage;
pub use private::Consultation;
pub use record::{
    Advance, Apply, Decision, Direction, Effect, End, Experiment, HoldoutAnswer, Loan, Provenance, Record, Run, RunEnd,
    Samples, Segment, Spent, Transition,
};
pub use state::{Line, Mark, RunState, State};

use crate::error::usage;
use ledger::Ledger;
use lock::Lock;

/// A mission's history as it stood when it was opened.
pub struct History {
    folder: PathBuf,
    ledger: Ledger,
    pub state: State,
}

impl History {
    /// Reads without taking the lock, and changes nothing.
    pub fn read(repo: &Repo, mission: &str) -> Result<Self> {
        Self::read_folder(repo.storage().join(mission))
    }

    fn read_folder(folder: PathBuf) -> Result<Self> {
        let (ledger, state) = state::load(&folder)?;
        Ok(Self { folder, ledger, state })
    }

    /// Calls `visit` with every record, checking each on the way.
    pub fn replay(&self, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        self.ledger.replay(&ledger::End::default(), |_, record| visit(record))
    }

    pub fn experiment_at(&self, offset: u64) -> Result<Experiment> {
        match self.ledger.record_at(offset)? {
            Record::Experiment(experiment) => Ok(*experiment),
            _ => anyhow::bail!("{} changed while it was read; try again", self.ledger.path.display()),
        }
    }

    pub fn experiment(&self, number: u64) -> Result<Experiment> {
        let mut found = None;
        self.replay(|record| {
            match record {
                Record::Experiment(experiment) if experiment.number == number => found = Some(*experiment),
                _ => {}
            }
            Ok(())
        })?;
        found.ok_or_else(|| match self.state.experiments {
            0 => usage!("there are no experiments yet; `wasmeval try` or `wasmeval run` makes the first"),
            count => usage!("there is no experiment {number}; they run from 0 to {}", count - 1),
        })
    }

    /// The records whose work a crash interrupted.
    pub fn unfinished(&self) -> Result<Vec<Record>> {
        self.state.unfinished.iter().map(|offset| self.ledger.record_at(*offset)).collect()
    }

    /// Whether some process is working on the mission now.
    pub fn is_busy(&self) -> bool {
        Lock::is_held(&self.folder)
    }

    /// The file whose presence asks the run with this id to stop.
    pub fn cancel_request(&self, run: &str) -> PathBuf {
        self.folder.join(format!("cancel-{run}"))
    }
}

/// The right to add to a mission's history. There is one at a time, and it dies with its process.
pub struct Writer {
    pub history: History,
    /// Losing a `done` only means that finished work is checked again.
    needs_sync: bool,
    _lock: Lock,
}

impl Writer {
    /// `purpose` is shown to whoever finds the mission busy.
    pub fn open(repo: &Repo, mission: &str, purpose: &str) -> Result<Self> {
        let storage = repo.storage().join(mission);
        std::fs::create_dir_all(&storage).with_context(|| format!("cannot create {}", storage.display()))?;
        let lock = Lock::take(&storage, mission, purpose)?;
        let mut writer = Self { history: History::read(repo, mission)?, needs_sync: false, _lock: lock };
        writer.history.ledger.open_for_writing()?;
        Ok(writer)
    }

    /// Records the format's version and the mission's folder, unless the ledger has them.
    pub fn name_folder(&mut self, folder: &str) -> Result<()> {
        if self.history.state.folder.as_deref() == Some(folder) {
            return Ok(());
        }
        self.append(&Record::Ledger { version: ledger::VERSION, mission: folder.to_owned() })
    }

    /// Once this returns, the record survives a crash or a power cut.
    pub fn append(&mut self, record: &Record) -> Result<()> {
        self.push(record)?;
        self.flush()
    }

    /// Takes a record into the state. It is only in memory until [`Writer::flush`].
    pub fn push(&mut self, record: &Record) -> Result<()> {
        let offset = self.history.ledger.push(record)?;
        self.needs_sync |= !matches!(record, Record::Done { .. });
        self.history.state.apply(offset, record).map_err(anyhow::Error::msg)
    }

    pub fn flush(&mut self) -> Result<()> {
        let History { ledger, state, folder } = &mut self.history;
        ledger.flush(std::mem::take(&mut self.needs_sync))?;
        if state.unfinished.is_empty() {
            state::save(folder, ledger, state);
        }
        Ok(())
    }
}
