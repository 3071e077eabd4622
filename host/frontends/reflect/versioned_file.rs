//! Keeps the versions of one file as experiments, in a mission and a repository of its own.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use evaluation::control::error::usage;
use evaluation::values::time::Time;
use missions::experiment::trial::TrialOptions;
use missions::experiment::{Refusal, RequestedDecision, trial};
use missions::git::{ObjectId, Repo};
use missions::ledger::{Decision, Experiment, Record};
use missions::mission::{Environment, Mission};
use serde::Serialize;

use super::{AgentMemory, ReflectContext, read_if_there, write_record};

/// A file whose every change is judged and recorded. The version that was kept last is called live.
pub struct VersionedFile {
    pub mission: Mission,
    pub path: PathBuf,
    file: &'static str,
}

/// A version of the file that is or once was live. Versions are numbered from 0.
#[derive(Clone, Serialize)]
pub struct FileVersion {
    pub number: usize,
    pub time: Time,
    pub description: String,
    #[serde(skip)]
    tree: ObjectId,
}

impl VersionedFile {
    /// Opens the file in the memory's folder `name`. Returns `None` if that folder has not been set up.
    pub fn find(memory: &AgentMemory, name: &str, file: &'static str) -> Result<Option<Self>> {
        let folder = memory.path(name);
        if !folder.exists() {
            return Ok(None);
        }
        let environment = Environment { machine: None, user_settings: memory.user_settings.clone() };
        let mission = Mission::find(&folder, None, &environment)?;
        Ok(Some(Self { mission, path: folder.join(file), file }))
    }

    /// Opens the file, and first creates its repository with the `initial` contents if there is none. It also brings
    /// the `judge_files` up to date. The first of those must be the mission's settings.
    pub fn open(
        means: ReflectContext<'_>,
        name: &str,
        (file, first): (&'static str, &str),
        judge: &[(&str, &[u8])],
    ) -> Result<Self> {
        let folder = means.memory.path(name);
        if !folder.exists() {
            let draft = tempfile::tempdir_in(&means.memory.folder)?;
            Repo::create(draft.path())?.commit_first_files(&[(file, first.as_bytes())], "Start\n")?;
            // Commit signing is turned off, because a daemon cannot answer a prompt for a passphrase.
            let config = draft.path().join(".git/config");
            fs::write(&config, fs::read_to_string(&config)? + "[commit]\ngpgsign = false\n[core]\nautocrlf = false\n")?;
            write_record(&draft.path().join(judge[0].0), judge[0].1)?;
            fs::rename(draft.keep(), &folder).with_context(|| format!("cannot create {}", folder.display()))?;
        }
        for (path, contents) in judge {
            if read_if_there(&folder.join(path))?.as_deref() != Some(contents) {
                write_record(&folder.join(path), contents)?;
            }
        }
        let shelf = Self::find(means.memory, name, file)?.context("its folder has gone")?;
        if shelf.live_tree()?.is_none() {
            shelf.impose(means, first, "The original")?;
        }
        Ok(shelf)
    }

    /// Returns the contents on disk if they differ from the live version. That happens after an edit by hand, or after
    /// a crash before a proposal was judged. A missing file is restored.
    pub fn edit(&self) -> Result<Option<Vec<u8>>> {
        let (found, live) = (read_if_there(&self.path)?, self.live()?);
        if found.is_none() {
            write_record(&self.path, &live)?;
        }
        Ok(found.filter(|found| *found != live))
    }

    fn live_tree(&self) -> Result<Option<ObjectId>> {
        Ok(self.mission.history()?.state.latest_line().and_then(|line| line.base).map(|base| base.tree))
    }

    /// Returns the contents of the live version.
    pub fn live(&self) -> Result<Vec<u8>> {
        self.contents(self.live_tree()?.context("nothing is recorded yet")?)
    }

    pub fn versions(&self) -> Result<Vec<FileVersion>> {
        let mut versions: Vec<FileVersion> = Vec::new();
        self.mission.history()?.replay(|record| {
            let Record::Experiment(experiment) = record else { return Ok(()) };
            let Experiment { time, description, tree, decision, .. } = *experiment;
            if decision != Decision::Discard && versions.last().is_none_or(|last| last.tree != tree) {
                versions.push(FileVersion { number: versions.len(), time, description, tree });
            }
            Ok(())
        })?;
        Ok(versions)
    }

    pub fn version(&self, number: usize) -> Result<Vec<u8>> {
        let versions = self.versions()?;
        let missing = || usage!("there is no version {number}; they run from 0 to {}", versions.len().max(1) - 1);
        self.read(versions.get(number).ok_or_else(missing)?)
    }

    pub fn read(&self, version: &FileVersion) -> Result<Vec<u8>> {
        self.contents(version.tree)
    }

    fn contents(&self, tree: ObjectId) -> Result<Vec<u8>> {
        let repo = self.mission.repo()?;
        Ok(repo.blob(repo.snapshot(tree)?.get(self.file).context("a version lacks its file")?.id)?.bytes().to_vec())
    }

    /// Makes `contents` live if they pass and score no worse. Otherwise the inner error says why they were discarded.
    pub fn propose(&self, means: ReflectContext<'_>, contents: &[u8], description: &str) -> Result<Result<(), String>> {
        write_record(&self.path, contents)?;
        if contents == self.live()? {
            return Ok(Ok(()));
        }
        let (host, mission, trial) = (means.host, &self.mission, self.trial(means, description)?);
        let measured = match trial::measure(host, mission, &trial)? {
            // Only wasmeval or the user can change the evaluator, so a change is legitimate and starts a new segment.
            Err(Refusal::InputsChanged { .. }) => {
                trial::measure(host, mission, &TrialOptions { new_segment: true, ..trial.clone() })?
            }
            measured => measured,
        };
        let measured = measured.map_err(Refusal::into_error)?;
        let settle = |request| trial::settle(host, mission, &trial, Some(&measured), request);
        if settle(RequestedDecision::KeepEqual("it is no worse".into()))?.is_ok() {
            return Ok(Ok(()));
        }
        settle(RequestedDecision::Discard)?.map_err(Refusal::into_error)?;
        Ok(Err(measured.reason))
    }

    /// Records the contents on disk as a discarded attempt, and restores the live version.
    pub fn reject(&self, means: ReflectContext<'_>, description: &str) -> Result<()> {
        trial::settle(means.host, &self.mission, &self.trial(means, description)?, None, RequestedDecision::Discard)?
            .map(drop)
            .map_err(Refusal::into_error)
    }

    /// Makes `contents` live regardless of the evaluator's verdict, for changes that the user asked for.
    pub fn impose(&self, means: ReflectContext<'_>, contents: &str, description: &str) -> Result<()> {
        write_record(&self.path, contents.as_bytes())?;
        let start = Some(trial::trees(&self.mission)?.working);
        let trial = TrialOptions { new_segment: true, start, ..self.trial(means, description)? };
        trial::run(means.host, &self.mission, &trial)?.map(drop).map_err(Refusal::into_error)
    }

    fn trial(&self, means: ReflectContext<'_>, description: &str) -> Result<TrialOptions> {
        Ok(TrialOptions {
            start: self.live_tree()?,
            description: description.to_owned(),
            cancel: means.cancel.clone(),
            ignores_markers: true,
            ..TrialOptions::default()
        })
    }
}
