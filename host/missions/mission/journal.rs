//! Writes a record to the ledger, applies it to git, the checkout and the run folders, and then marks it as done.
//!
//! Recovery after a crash repeats the same steps, so every experiment exercises the recovery code. A fast search takes
//! these steps once for a whole group of experiments.

use anyhow::{Context, Result};
use evaluation::control::error::{ErrorKind, usage};
use evaluation::files::folder;
use evaluation::values::time::Time;

use super::Mission;
use crate::config::settings;
use crate::git::{EffectResult, Repo};
use crate::ledger::{BranchState, Experiment, History, LedgerState, LedgerWriter, Record};
use crate::view::{MissionDescription, RunFolders};

const LEFT_UNFINISHED: &str = "the step is recorded, and the next wasmeval command will finish it";

/// Write access to a mission's ledger. The journal holds the mission's lock for as long as it lives.
pub struct Journal<'a> {
    pub mission: &'a Mission,
    writer: LedgerWriter,
    description: MissionDescription,
    /// The experiments that already count in the ledger's state, but are not on the disk yet.
    group: Vec<Record>,
}

/// Reads a mission's history. Takes the lock only if something needs repair and no other process holds the lock.
pub fn read(mission: &Mission) -> Result<History> {
    let history = History::read(mission.repo()?, &mission.name)?;
    require_own_ledger(mission, &history.state)?;
    let is_up_to_date = history.state.unfinished.is_empty() && mission.run_folders()?.are_complete(&history)?;
    if is_up_to_date || history.is_busy() {
        return Ok(history);
    }
    match Journal::open(mission, "a recovery") {
        Ok(journal) => Ok(journal.writer.history),
        Err(error) if ErrorKind::of(&error) == ErrorKind::Busy => Ok(history),
        Err(error) => Err(error),
    }
}

/// Fails if the ledger belongs to a mission of the same name in another folder. A mission that has only moved keeps its
/// history.
fn require_own_ledger(mission: &Mission, state: &LedgerState) -> Result<()> {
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
    /// Takes the mission's lock, and finishes any work that a crash interrupted.
    pub fn open(mission: &'a Mission, purpose: &str) -> Result<Self> {
        let writer = LedgerWriter::open(mission.repo()?, &mission.name, purpose)?;
        require_own_ledger(mission, &writer.history.state)?;
        mission.run_folders()?.require_unobstructed()?;
        let description = MissionDescription {
            goal: mission.goal()?,
            evaluator: mission.settings.evaluator.text().to_owned(),
            policy: mission.settings.keep_rules().policy.name(),
        };
        let mut journal = Self { mission, writer, description, group: Vec::new() };
        let unfinished = journal.history().unfinished()?;
        if !unfinished.is_empty() {
            journal
                .finish_all(mission.repo()?, &unfinished, true)
                .context("cannot finish the work that was interrupted")?;
        } else if !mission.run_folders()?.are_complete(journal.history())? {
            mission.run_folders()?.rebuild(journal.history(), &journal.description, None)?;
        }
        Ok(journal)
    }

    pub fn history(&self) -> &History {
        &self.writer.history
    }

    /// Returns the state of a branch, if its current segment has a baseline.
    pub fn branch(&self, branch: &str) -> Option<&BranchState> {
        self.state().branches.get(branch).filter(|state| state.base.is_some())
    }

    pub fn state(&self) -> &LedgerState {
        &self.writer.history.state
    }

    /// Writes `record` and carries it out. Returns the files that were not restored because someone had edited them.
    pub fn write(&mut self, record: &Record) -> Result<Vec<String>> {
        self.write_intent(record)?;
        if self.state().unfinished.is_empty() {
            return Ok(Vec::new());
        }
        self.finish(record).context(LEFT_UNFINISHED)
    }

    /// Adds an experiment of a run to the pending group. The caller must not report the experiment before
    /// [`Journal::commit_group`] has made it durable.
    pub fn add_to_group(&mut self, experiment: Experiment) -> Result<()> {
        let record = Record::Experiment(Box::new(experiment));
        self.writer.push(&record)?;
        self.group.push(record);
        Ok(())
    }

    pub fn last_of_group(&self) -> Option<&Experiment> {
        self.group.last()?.experiment()
    }

    /// Syncs the group's git objects and then its records, and carries the records out. Returns the records.
    pub fn commit_group(&mut self) -> Result<Vec<Record>> {
        let group = std::mem::take(&mut self.group);
        if !group.is_empty() {
            // This uses a fresh handle, because a handle keeps every pack open that it has read, even after a repack.
            let repo = self.mission.repo()?.reopen()?;
            repo.save_objects()?;
            self.writer.flush()?;
            self.finish_all(&repo, &group, false).context(LEFT_UNFINISHED)?;
        }
        Ok(group)
    }

    /// Writes a record without carrying it out. [`Journal::finish`] does that, or the next command after a crash.
    pub fn write_intent(&mut self, record: &Record) -> Result<()> {
        self.writer.record_mission_folder(&self.mission.folder)?;
        self.writer.append(record)
    }

    /// Returns an id for a run folder that has not been used before.
    pub fn new_id(&self, time: Time) -> String {
        let id = format!("{}-{}", self.mission.name, time.compact());
        match self.state().latest_id.as_ref().and_then(|latest| latest.strip_prefix(&id)) {
            Some(suffix) => format!("{id}-{}", suffix.trim_start_matches('-').parse().unwrap_or(1u64) + 1),
            None => id,
        }
    }

    /// Carries out a record that is already in the ledger, and marks it as done.
    pub fn finish(&mut self, record: &Record) -> Result<Vec<String>> {
        self.finish_all(self.mission.repo()?, std::slice::from_ref(record), false)
    }

    fn finish_all(&mut self, repo: &Repo, records: &[Record], after_crash: bool) -> Result<Vec<String>> {
        let name = &self.mission.name;
        let outcome = match records {
            [Record::Apply(apply)] => repo.apply_effect(&apply.effect, name, "wasmeval: apply")?,
            [Record::FileSwap(swap)] => {
                repo.keep_alive(&swap.attempt_ref, swap.attempt)?;
                repo.end_file_swap(&swap.effect, name)?;
                EffectResult::default()
            }
            _ => apply_effect(repo, name, &records.iter().filter_map(Record::experiment).collect::<Vec<_>>())?,
        };
        let views = RunFolders::new(repo, name, self.mission.settings.run_folders);
        // Appending to a run folder is the only step that is not safe to repeat, so recovery rebuilds those instead.
        if after_crash || views.add(records, self.state(), &self.description).is_err() {
            views.rebuild(self.history(), &self.description, records.first().and_then(Record::run))?;
        }
        self.writer.append(&Record::Done { commit: outcome.commit })?;
        Ok(outcome.left_alone)
    }
}

/// Applies one experiment, or a group of a run's experiments, to git and the checkout.
fn apply_effect(repo: &Repo, mission: &str, experiments: &[&Experiment]) -> Result<EffectResult> {
    let label = |experiment: &Experiment| format!("wasmeval: {} {}", experiment.decision.name(), experiment.number);
    let mut outcome = EffectResult::default();
    let Some(last) = experiments.last() else { return Ok(outcome) };
    // One ref is enough, because the earlier attempts of a run are ancestors of the last attempt.
    repo.keep_alive(&last.attempt_ref, last.attempt)?;
    if experiments.len() > 1 {
        let last_keep = experiments.iter().rfind(|it| it.effect.advance.is_some()).unwrap_or(last);
        if repo.fast_forward(&experiments.iter().map(|it| &it.effect).collect::<Vec<_>>(), &label(last_keep))? {
            return Ok(outcome);
        }
    }
    for experiment in experiments {
        let next = repo.apply_effect(&experiment.effect, mission, &label(experiment))?;
        outcome = EffectResult { commit: next.commit.or(outcome.commit), ..next };
    }
    Ok(outcome)
}
