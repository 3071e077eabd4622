//! Run folders, in the layout of oh-my-claudecode:
//!
//! ```text
//! .wasmeval/<mission>/mission.md
//!                     evaluator.json
//!                     runs/<run>/run.json
//!                                decision-log.md
//!                                evaluations/iteration-0000.json
//! ```

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use cap_std::fs::{Dir, OpenOptions};
use evaluation::control::error::usage;
use evaluation::evaluate::Printed;
use evaluation::files::folder;
use evaluation::files::stored::{self, FileRole};
use evaluation::sandbox::Outcome;
use serde_json::{Map, Value, json};

use super::{decision_log, experiment_json};
use crate::git::Repo;
use crate::ledger::{Experiment, History, LedgerState, Record};
use crate::other_logs::OWN_LOG_TITLE;

const EVALUATIONS: &str = "evaluations";
const LOG: &str = "decision-log.md";

/// What the folders say about the mission itself.
pub struct MissionDescription {
    pub goal: String,
    pub evaluator: String,
    pub policy: &'static str,
}

/// Whose place the folders have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunFolderLayout {
    #[default]
    Wasmeval,
    Omc,
}

pub struct RunFolders<'a> {
    repo: &'a Repo,
    root: &'static str,
    /// From the root of the checkout.
    path: String,
}

impl<'a> RunFolders<'a> {
    pub fn new(repo: &'a Repo, mission: &str, layout: RunFolderLayout) -> Self {
        let root = if layout == RunFolderLayout::Omc { ".omc/autoresearch" } else { ".wasmeval" };
        Self { repo, root, path: format!("{root}/{mission}") }
    }

    pub fn decision_log(&self, run: &str) -> PathBuf {
        self.repo.root.path.join(self.in_run(run, LOG))
    }

    /// A quick look, whose cost does not grow with the experiments: there is a folder for each run,
    /// and the latest experiment is in its own.
    pub fn are_whole(&self, history: &History) -> Result<bool> {
        let dir = &self.repo.root.dir;
        let Some(offset) = history.state.latest_line().and_then(|line| line.latest.as_ref()) else {
            return Ok(true);
        };
        let latest = history.experiment_at(*offset)?;
        let folders = dir.read_dir(format!("{}/runs", self.path)).map_or(0, Iterator::count);
        let files =
            [self.evaluation_path(&latest), self.in_run(&latest.run, LOG), format!("{}/evaluator.json", self.path)];
        Ok(folders as u64 >= history.state.run_folders && files.iter().all(|file| dir.is_file(file)))
    }

    /// Shows more records of one run. `state` already holds them.
    pub fn add(&self, records: &[Record], state: &LedgerState, subject: &MissionDescription) -> Result<()> {
        let Some((first, run)) = records.first().and_then(|first| Some((first, first.run()?))) else { return Ok(()) };
        let opens_folder = match first {
            Record::Experiment(experiment) => {
                experiment.iteration == 0 && state.latest_run.as_ref().is_none_or(|latest| latest.run.id != run)
            }
            _ => matches!(first, Record::Run(_)),
        };
        if opens_folder {
            self.create(run, subject)?;
        }
        self.write_records(records, run, state, subject)
    }

    /// Writes anew the folder `stale`, and any that has lost a file.
    pub fn rebuild(&self, history: &History, subject: &MissionDescription, stale: Option<&str>) -> Result<()> {
        let dir = &self.repo.root.dir;
        let mut is_lost: HashMap<String, bool> = HashMap::new();
        history.replay(|record| {
            if let Some(run) = record.run() {
                let lost = is_lost
                    .entry(run.to_owned())
                    .or_insert_with(|| stale == Some(run) || !dir.is_file(self.in_run(run, LOG)));
                *lost |=
                    matches!(&record, Record::Experiment(experiment) if !dir.is_file(self.evaluation_path(experiment)));
            }
            Ok(())
        })?;
        self.describe(subject)?;
        for (run, _) in is_lost.iter().filter(|(_, is_lost)| **is_lost) {
            // Whatever stops this, the folder is left without its last evaluation, and so is lost.
            let _ = dir.remove_dir_all(self.in_run(run, EVALUATIONS));
            self.create(run, subject)?;
        }
        let mut state = LedgerState::default();
        history.replay(|record| {
            state.apply(0, &record).map_err(anyhow::Error::msg)?;
            match record.run().filter(|run| is_lost.get(*run) == Some(&true)) {
                Some(run) => self.write_records(std::slice::from_ref(&record), run, &state, subject),
                None => Ok(()),
            }
        })
    }

    fn describe(&self, subject: &MissionDescription) -> Result<()> {
        self.make_folder(&format!("{}/runs", self.path))?;
        self.replace(&format!("{}/.gitignore", self.root), "*\n")?;
        self.replace(&format!("{}/mission.md", self.path), &subject.goal)?;
        let evaluator = json!({"command": subject.evaluator, "format": "json", "keep_policy": subject.policy});
        self.replace(&format!("{}/evaluator.json", self.path), &format!("{evaluator:#}\n"))
    }

    fn create(&self, run: &str, subject: &MissionDescription) -> Result<()> {
        self.describe(subject)?;
        self.make_folder(&self.in_run(run, EVALUATIONS))?;
        self.replace(&self.in_run(run, LOG), OWN_LOG_TITLE)
    }

    fn write_records(
        &self,
        records: &[Record],
        run: &str,
        state: &LedgerState,
        subject: &MissionDescription,
    ) -> Result<()> {
        let (root, path) = (&self.repo.root, self.in_run(run, EVALUATIONS));
        let write_evaluations = || {
            let write = || {
                let folder = root.real_path(&path)?;
                records.iter().filter_map(Record::experiment).try_for_each(|experiment| {
                    let contents = format!("{:#}\n", evaluation(experiment, subject));
                    stored::replace(&folder.join(evaluation_name(experiment)), contents.as_bytes(), FileRole::Derived)
                })
            };
            write().with_context(|| format!("cannot write to {}", root.show(&path)))
        };
        if records.len() == 1 {
            // An evaluation's file shows that the rest is there.
            return self.write_log(records, run, state).and_then(|()| write_evaluations());
        }
        std::thread::scope(|scope| {
            let evaluations = scope.spawn(write_evaluations);
            self.write_log(records, run, state)?;
            evaluations.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn write_log(&self, records: &[Record], run: &str, state: &LedgerState) -> Result<()> {
        // The trees are gone only if somebody has deleted the refs, and then the log does without.
        let diff = |experiment: &Experiment| self.repo.diff(experiment.parent_tree?, experiment.tree).ok();
        let entry =
            |record: &Record| decision_log::entry(record, &record.experiment().and_then(diff).unwrap_or_default());
        let entries: String = records.iter().map(entry).collect();
        self.at(&self.in_run(run, LOG), |dir, path| {
            if dir.symlink_metadata(path)?.is_symlink() {
                return Err(io::Error::other("it is a link"));
            }
            dir.open_with(path, OpenOptions::new().append(true))?.write_all(entries.as_bytes())
        })?;
        if let Some(latest) = state.latest_run.as_ref().filter(|latest| latest.run.id == run) {
            self.replace(&self.in_run(run, "run.json"), &format!("{:#}\n", json!(latest)))?;
        }
        Ok(())
    }

    /// Refuses a checkout in which the folders could not be written.
    pub fn require_room(&self) -> Result<()> {
        self.require_folders(&format!("{}/runs", self.path))
    }

    /// A cloned repository could bring a link here, to have its owner's files overwritten.
    fn require_folders(&self, path: &str) -> Result<()> {
        let dir = &self.repo.root.dir;
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
        if let Some(link) = folders.find(|folder| dir.symlink_metadata(folder).is_ok_and(|found| !found.is_dir())) {
            return Err(usage!("{} is in the way of the run folders; remove it", self.repo.root.show(link)));
        }
        Ok(())
    }

    fn make_folder(&self, path: &str) -> Result<()> {
        self.require_folders(path)?;
        self.at(path, |dir, path| dir.create_dir_all(path))
    }

    fn replace(&self, path: &str, contents: &str) -> Result<()> {
        let (parent, name) = folder::split(path);
        self.at(path, |_, _| {
            stored::replace(&self.repo.root.real_path(parent)?.join(name), contents.as_bytes(), FileRole::Derived)
        })
    }

    fn at(&self, path: &str, write: impl FnOnce(&Dir, &str) -> io::Result<()>) -> Result<()> {
        write(&self.repo.root.dir, path).with_context(|| format!("cannot write {}", self.repo.root.show(path)))
    }

    fn in_run(&self, run: &str, name: &str) -> String {
        format!("{}/runs/{run}/{name}", self.path)
    }

    fn evaluation_path(&self, experiment: &Experiment) -> String {
        self.in_run(&experiment.run, &format!("{EVALUATIONS}/{}", evaluation_name(experiment)))
    }
}

fn evaluation_name(experiment: &Experiment) -> String {
    format!("iteration-{:04}.json", experiment.iteration)
}

/// The fields that oh-my-claudecode writes, then our own.
fn evaluation(experiment: &Experiment, subject: &MissionDescription) -> Value {
    let mut fields = Map::from_iter([
        ("command".to_owned(), json!(subject.evaluator)),
        ("ran_at".to_owned(), json!(experiment.time)),
        ("status".to_owned(), json!(decision_log::evaluator_status(experiment))),
    ]);
    fields.extend(experiment_json(experiment));
    if experiment.failed() {
        fields.shift_remove("pass");
    }
    if let Some(report) = experiment.result.as_ref().filter(|report| report.native.contains_key("evaluator")) {
        let Printed { stdout, stderr, .. } = &report.printed.evaluator;
        fields.shift_remove("printed");
        fields.extend([("stdout".to_owned(), json!(stdout)), ("stderr".to_owned(), json!(stderr))]);
        fields.entry("exit_code").or_insert(Value::Null);
        if report.outcome == Outcome::InvalidVerdict {
            fields.insert("parse_error".into(), json!(report.message));
        }
    }
    fields.into()
}
