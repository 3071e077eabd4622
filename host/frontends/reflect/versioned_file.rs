//! Keeps the versions of one file as experiments, in a mission and a repository of its own.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use evaluation::control::error::usage;
use evaluation::files::stored::{read_if_there, write_record};
use evaluation::values::time::Time;
use missions::experiment::trial::{self, TrialOptions};
use missions::experiment::{Refusal, RequestedDecision};
use missions::git::{ObjectId, Repo};
use missions::ledger::{Decision, Experiment, Record};
use missions::mission::{Environment, Mission};
use serde::Serialize;

use super::{AgentMemory, ReflectContext};

/// A file whose every change is judged and recorded. The version that was kept last is called live.
pub struct VersionedFile {
    pub mission: Mission,
    pub path: PathBuf,
    file_name: &'static str,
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
    pub fn find(memory: &AgentMemory, name: &str, file_name: &'static str) -> Result<Option<Self>> {
        let folder = memory.path(name);
        if !folder.exists() {
            return Ok(None);
        }
        let environment = Environment { machine: None, user_settings: memory.user_settings.clone() };
        let mission = Mission::find(&folder, None, &environment)?;
        Ok(Some(Self { mission, path: folder.join(file_name), file_name }))
    }

    /// Opens the file, and first creates its repository with the `initial` contents if there is none. It also brings
    /// the `judge_files` up to date. The first of those must be the mission's settings.
    pub fn open(
        context: ReflectContext<'_>,
        name: &str,
        (file_name, initial): (&'static str, &str),
        judge_files: &[(&str, &[u8])],
    ) -> Result<Self> {
        let folder = context.memory.path(name);
        if !folder.exists() {
            let draft = tempfile::tempdir_in(&context.memory.folder)?;
            Repo::create(draft.path())?.commit_first_files(&[(file_name, initial.as_bytes())], "Start\n")?;
            // Commit signing is turned off, because a daemon cannot answer a prompt for a passphrase.
            let config = draft.path().join(".git/config");
            fs::write(&config, fs::read_to_string(&config)? + "[commit]\ngpgsign = false\n[core]\nautocrlf = false\n")?;
            write_record(&draft.path().join(judge_files[0].0), judge_files[0].1)?;
            fs::rename(draft.keep(), &folder).with_context(|| format!("cannot create {}", folder.display()))?;
        }
        for (path, contents) in judge_files {
            if read_if_there(&folder.join(path))?.as_deref() != Some(contents) {
                write_record(&folder.join(path), contents)?;
            }
        }
        let versioned = Self::find(context.memory, name, file_name)?.context("its folder has gone")?;
        if versioned.live_tree()?.is_none() {
            versioned.force(context, initial, "The original")?;
        }
        Ok(versioned)
    }

    /// Returns the contents on disk if they differ from the live version. That happens after an edit by hand, or after
    /// a crash before a proposal was judged. A missing file is restored.
    pub fn unjudged_edit(&self) -> Result<Option<Vec<u8>>> {
        let (found, live) = (read_if_there(&self.path)?, self.live()?);
        if found.is_none() {
            write_record(&self.path, &live)?;
        }
        Ok(found.filter(|found| *found != live))
    }

    fn live_tree(&self) -> Result<Option<ObjectId>> {
        Ok(self.mission.history()?.state.latest_branch_state().and_then(|branch| branch.base).map(|base| base.tree))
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
        Ok(repo
            .blob(repo.snapshot(tree)?.get(self.file_name).context("a version lacks its file")?.id)?
            .bytes()
            .to_vec())
    }

    /// Makes `contents` live if they pass and score no worse. Otherwise the inner error says why they were discarded.
    pub fn propose(
        &self,
        context: ReflectContext<'_>,
        contents: &[u8],
        description: &str,
    ) -> Result<Result<(), String>> {
        write_record(&self.path, contents)?;
        if contents == self.live()? {
            return Ok(Ok(()));
        }
        let (host, mission, options) = (context.host, &self.mission, self.trial_options(context, description)?);
        let measured = match trial::measure(host, mission, &options)? {
            // Only wasmeval or the user can change the evaluator, so a change is legitimate and starts a new segment.
            Err(Refusal::InputsChanged { .. }) => {
                trial::measure(host, mission, &TrialOptions { new_segment: true, ..options.clone() })?
            }
            measured => measured,
        };
        let measured = measured.map_err(Refusal::into_error)?;
        let keep_or_discard = |request| trial::keep_or_discard(host, mission, &options, Some(&measured), request);
        if keep_or_discard(RequestedDecision::KeepEqual("it is no worse".into()))?.is_ok() {
            return Ok(Ok(()));
        }
        keep_or_discard(RequestedDecision::Discard)?.map_err(Refusal::into_error)?;
        Ok(Err(measured.reason))
    }

    /// Records the contents on disk as a discarded attempt, and restores the live version.
    pub fn reject(&self, context: ReflectContext<'_>, description: &str) -> Result<()> {
        trial::keep_or_discard(
            context.host,
            &self.mission,
            &self.trial_options(context, description)?,
            None,
            RequestedDecision::Discard,
        )?
        .map(drop)
        .map_err(Refusal::into_error)
    }

    /// Makes `contents` live regardless of the evaluator's verdict, for changes that the user asked for.
    pub fn force(&self, context: ReflectContext<'_>, contents: &str, description: &str) -> Result<()> {
        write_record(&self.path, contents.as_bytes())?;
        let start = Some(trial::trees(&self.mission)?.working);
        let options = TrialOptions { new_segment: true, start, ..self.trial_options(context, description)? };
        trial::run(context.host, &self.mission, &options)?.map(drop).map_err(Refusal::into_error)
    }

    fn trial_options(&self, context: ReflectContext<'_>, description: &str) -> Result<TrialOptions> {
        Ok(TrialOptions {
            start: self.live_tree()?,
            description: description.to_owned(),
            cancel: context.cancel.clone(),
            ignores_markers: true,
            ..TrialOptions::default()
        })
    }
}
