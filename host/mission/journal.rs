//! Writes a record, does what it says to git, files and views, and notes that this is done.
//!
//! Recovery is the same steps again, so it is tested by every experiment.

use anyhow::{Context, Result};

use super::Mission;
use super::setup::settings;
use crate::error::{ErrorKind, usage};
use crate::folder;
use crate::history::{History, Record, State, Writer};
use crate::time::Time;
use crate::view::Subject;

pub struct Journal<'a> {
    pub mission: &'a Mission,
    writer: Writer,
    subject: Subject,
}

/// Reads a history. The lock is taken only if there is something to mend and nobody is at work.
pub fn read(mission: &Mission) -> Result<History> {
    let history = History::read(mission.repo()?, &mission.name)?;
    require_own(mission, &history.state)?;
    let is_whole = history.state.unfinished.is_none() && mission.run_folders()?.are_whole(&history)?;
    if is_whole || history.is_busy() {
        return Ok(history);
    }
    match Journal::open(mission, "a recovery") {
        Ok(journal) => Ok(journal.writer.history),
        Err(error) if ErrorKind::of(&error) == ErrorKind::Busy => Ok(history),
        Err(error) => Err(error),
    }
}

/// Two folders can have one name. A mission that has only moved keeps its history.
fn require_own(mission: &Mission, state: &State) -> Result<()> {
    let other = state.folder.as_deref().filter(|folder| *folder != mission.folder);
    match other.map(|folder| folder::join(folder, settings::FILE)) {
        Some(file) if mission.root().is_file(&file) => Err(usage!(
            "the name `{}` is taken by {}; set another `name` in this mission",
            mission.name,
            mission.root().show(&file)
        )),
        _ => Ok(()),
    }
}

impl<'a> Journal<'a> {
    /// Takes the mission's lock, and finishes what a crash left.
    pub fn open(mission: &'a Mission, purpose: &str) -> Result<Self> {
        let writer = Writer::open(mission.repo()?, &mission.name, purpose)?;
        require_own(mission, &writer.history.state)?;
        mission.run_folders()?.require_room()?;
        let subject = Subject {
            goal: mission.goal()?,
            evaluator: mission.settings.evaluator.text().to_owned(),
            policy: mission.settings.keep().policy.name(),
        };
        let mut journal = Self { mission, writer, subject };
        if let Some(record) = journal.history().unfinished()? {
            journal.finish(&record, true).context("cannot finish the work that was interrupted")?;
        } else if !mission.run_folders()?.are_whole(journal.history())? {
            mission.run_folders()?.rebuild(journal.history(), &journal.subject, None)?;
        }
        Ok(journal)
    }

    pub fn history(&self) -> &History {
        &self.writer.history
    }

    pub fn state(&self) -> &State {
        &self.writer.history.state
    }

    /// Returns the files that were to be restored but had been edited meanwhile.
    pub fn write(&mut self, record: &Record) -> Result<Vec<String>> {
        self.intend(record)?;
        if self.state().unfinished.is_none() {
            return Ok(Vec::new());
        }
        self.finish(record, false).context("the step is recorded, and the next wasmeval command will finish it")
    }

    /// Writes a record whose work waits for [`Journal::finish`], or for the next command after a crash.
    pub fn intend(&mut self, record: &Record) -> Result<()> {
        self.writer.name_folder(&self.mission.folder)?;
        self.writer.append(record)
    }

    /// An id for a run folder that no other has had.
    pub fn new_id(&self, time: Time) -> String {
        let id = format!("{}-{}", self.mission.name, time.compact());
        match self.state().latest_id.as_ref().and_then(|latest| latest.strip_prefix(&id)) {
            Some(suffix) => format!("{id}-{}", suffix.trim_start_matches('-').parse().unwrap_or(1u64) + 1),
            None => id,
        }
    }

    pub fn finish(&mut self, record: &Record, after_crash: bool) -> Result<Vec<String>> {
        let (repo, name) = (self.mission.repo()?, &self.mission.name);
        let carried = match record {
            Record::Experiment(experiment) => {
                repo.keep_alive(&experiment.attempt_ref, experiment.attempt)?;
                let label = format!("wasmeval: {} {}", experiment.decision.name(), experiment.number);
                repo.carry_out(&experiment.effect, name, &label)?
            }
            Record::Apply(apply) => repo.carry_out(&apply.effect, name, "wasmeval: apply")?,
            Record::Loan(loan) => {
                repo.keep_alive(&loan.attempt_ref, loan.attempt)?;
                repo.carry_out(&loan.effect, name, "wasmeval: loan")?
            }
            _ => Default::default(),
        };
        let views = self.mission.run_folders()?;
        // Appending to a view is the one step that cannot be repeated.
        if after_crash || views.add(record, self.state(), &self.subject).is_err() {
            views.rebuild(self.history(), &self.subject, record.run())?;
        }
        self.writer.append(&Record::Done { commit: carried.commit })?;
        Ok(carried.left_alone)
    }
}
