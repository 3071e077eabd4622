//! `[build]` and `[build.evaluator]`: their settings, and their place before each evaluation.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cancel::Cancel;
use crate::error::usage;
use crate::evaluation::{Evaluation, Host, Party, Report};
use crate::folder::{self, is_within};
use crate::guest::Guest;
use crate::guest::build::{Author, Builder, Built, Recipe};
use crate::mission::setup::syntax;
use crate::mission::{Mission, Place};
use crate::native::Step;
use crate::sandbox::Outcome;
use crate::sync::lock;
use crate::tree::{Node, Tree};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// A build as it is written. `[build]` may hold nothing but `evaluator`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    command: Option<String>,
    output: Option<String>,
    #[serde(deserialize_with = "syntax::time")]
    timeout: Option<Duration>,
    evaluator: Option<Box<Table>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Table")]
pub struct BuildSettings {
    pub candidate: Option<OneBuild>,
    pub evaluator: Option<OneBuild>,
}

#[derive(Debug)]
pub struct OneBuild {
    pub step: Step,
    output: String,
    timeout: Duration,
}

impl BuildSettings {
    pub fn is_empty(&self) -> bool {
        self.candidate.is_none() && self.evaluator.is_none()
    }

    pub fn timeouts(&self) -> impl Iterator<Item = Duration> {
        self.candidate.iter().chain(&self.evaluator).map(|build| build.timeout)
    }
}

impl TryFrom<Table> for BuildSettings {
    type Error = String;

    fn try_from(mut table: Table) -> Result<Self, String> {
        let evaluator = table.evaluator.take().map(|table| OneBuild::new("build.evaluator", *table)).transpose()?;
        let is_only_a_parent = matches!(table, Table { command: None, output: None, timeout: None, .. });
        let candidate =
            if is_only_a_parent && evaluator.is_some() { None } else { Some(OneBuild::new("build", table)?) };
        Ok(Self { candidate, evaluator })
    }
}

impl OneBuild {
    fn new(name: &str, table: Table) -> Result<Self, String> {
        let Table { command, output, timeout, evaluator: None } = table else {
            return Err(format!("[{name}] cannot hold `evaluator`; remove that"));
        };
        let command = command.filter(|command| !command.trim().is_empty());
        let command =
            command.ok_or_else(|| format!("[{name}] has no `command`; add the one that compiles the guest"))?;
        let output =
            output.ok_or_else(|| format!("[{name}] has no `output`; name the file that its command writes"))?;
        let step = Step { name: name.to_owned(), command };
        step.check()?;
        Ok(Self { step, output, timeout: timeout.unwrap_or(DEFAULT_TIMEOUT) })
    }

    fn recipe(&self, mission: &Mission, fixed: Tree) -> Result<Recipe> {
        let Self { step, output, timeout } = self;
        let refusal = |fault: &str| usage!("{}: in the `output` of [{}], {fault}", mission.label(), step.name);
        let output = folder::normalize(&mission.folder, output).map_err(|fault| refusal(&fault))?;
        if is_within(&output, &mission.folder) {
            return Err(refusal("a folder is named; name the file that the command writes"));
        }
        Ok(Recipe { step: step.clone(), folder: mission.folder.clone(), output, fixed, timeout: *timeout })
    }
}

impl Mission {
    /// Every command that measuring runs outside the sandbox.
    pub fn native_steps(&self) -> Vec<Step> {
        let BuildSettings { candidate, evaluator } = &self.settings.build;
        candidate.iter().chain(evaluator).map(|build| build.step.clone()).chain(self.commands.steps()).collect()
    }

    /// Whether the user has consented to all of those.
    pub(in crate::mission) fn may_run_native_steps(&self) -> bool {
        let steps = self.native_steps();
        steps.is_empty()
            || self.machine.as_ref().is_some_and(|machine| machine.native.runner(&self.location(), &steps).is_ok())
    }

    /// Its folder on this machine, without links.
    pub fn location(&self) -> PathBuf {
        self.root().path.join(&self.folder).components().collect()
    }

    /// The checkout and, if that is a linked worktree, the repository that it belongs to.
    fn private_folders(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.root().path.clone()];
        if let Place::Repo(repo) = &self.place {
            let storage = repo.storage();
            let git = storage.parent();
            let main_checkout = git.filter(|git| git.ends_with(".git")).and_then(Path::parent);
            folders.extend(git.into_iter().chain(main_checkout).map(Path::to_owned));
        }
        folders
    }
}

/// The builds of a mission whose user has consented to them.
pub struct Builds {
    builder: Builder,
    mount: String,
    candidate: Option<Recipe>,
    evaluator: Option<Recipe>,
    built_evaluator: Mutex<Option<Built>>,
}

impl Builds {
    /// None for a mission without builds. A guest that is built gets its output as its entry.
    pub fn read(
        mission: &Mission,
        evaluator: &mut Guest,
        candidate: &mut Guest,
        cancel: &Cancel,
    ) -> Result<Option<Self>> {
        let (steps, Mission { settings, paths, .. }) = (mission.native_steps(), mission);
        if settings.build.is_empty() {
            return Ok(None);
        }
        let recipe = |build: &Option<OneBuild>, guest: &mut Guest, fixed: &dyn Fn(&Guest) -> Result<Tree>| {
            let recipe = build.as_ref().map(|build| build.recipe(mission, fixed(guest)?)).transpose()?;
            if let Some(recipe) = &recipe {
                guest.entry = Some(folder::split(&recipe.output).1.to_owned());
            }
            anyhow::Ok(recipe)
        };
        let candidate = recipe(&settings.build.candidate, candidate, &|guest| Ok(placed(&paths.mount, &guest.files)))?;
        let evaluator = recipe(&settings.build.evaluator, evaluator, &|_| {
            let mut sources = Guest::default();
            for path in paths.evaluator_files.iter().chain(&paths.evaluator) {
                sources.add(mission.root(), path, path)?;
            }
            Ok(sources.files)
        })?;
        let machine = mission.machine.as_ref().context("this command cannot run the mission's builds")?;
        let builder = Builder::new(machine, mission.location(), &steps, &mission.private_folders(), cancel)?;
        Ok(Some(Self { builder, mount: paths.mount.clone(), candidate, evaluator, built_evaluator: Mutex::default() }))
    }

    /// Changes when a compiler is installed, removed or upgraded.
    pub fn compilers(&self) -> String {
        self.builder.compilers().to_string()
    }

    /// What a segment pins of them.
    pub fn pinned(&self) -> Value {
        let pin = |Recipe { step, output, fixed, .. }: &Recipe| {
            (
                step.name.clone(),
                json!({"command": step.command, "output": output, "sha256": fixed.digest().to_string()}),
            )
        };
        Value::Object(self.candidate.iter().chain(&self.evaluator).map(pin).collect())
    }

    /// Builds the guests into `evaluation`, and evaluates that. With no `author`, the candidate is taken as it is.
    pub fn evaluate(&self, host: &Host, evaluation: &mut Evaluation, author: Option<Author<'_>>) -> Result<Report> {
        let mut native = BTreeMap::new();
        let mut install = |party, guest: &mut Guest, recipe: &Recipe, built: Built| {
            native.insert(recipe.step.name.clone(), built.confinement);
            match built.output {
                Ok(output) => guest.files.insert(folder::split(&recipe.output).1, Node::File(output)),
                Err(failure) => {
                    let report = Report::failed(party, Outcome::BuildFailed.because(failure.message));
                    return Some(Report { feedback: failure.diagnostics, ..report });
                }
            }
            None
        };
        let mut failed = None;
        if let Some(recipe) = &self.evaluator {
            failed = install(Party::Evaluator, &mut evaluation.evaluator, recipe, self.build_evaluator(recipe)?);
        }
        if let (Some(recipe), Some(author), None) = (&self.candidate, author, &failed) {
            let built = self.build_candidate(recipe, &evaluation.candidate.files, author)?;
            failed = install(Party::Candidate, &mut evaluation.candidate, recipe, built);
        }
        let report = failed.map_or_else(|| host.evaluate(evaluation), Ok)?;
        Ok(Report { native, ..report })
    }

    fn build_evaluator(&self, recipe: &Recipe) -> Result<Built> {
        // Held while building, so that workers wait for one build.
        let mut built = lock(&self.built_evaluator);
        match &*built {
            Some(built) => Ok(built.clone()),
            None => Ok(built.insert(self.builder.build(recipe, &Tree::default(), Author::Mission)?).clone()),
        }
    }

    fn build_candidate(&self, recipe: &Recipe, files: &Tree, author: Author<'_>) -> Result<Built> {
        let files = placed(&self.mount, files);
        match author {
            Author::Experiment { baseline } => {
                self.builder.build(recipe, &files, Author::Experiment { baseline: &placed(&self.mount, baseline) })
            }
            _ => self.builder.build(recipe, &files, author),
        }
    }
}

/// Files of the candidate, by their paths from the root.
fn placed(mount: &str, files: &Tree) -> Tree {
    if mount.is_empty() { files.clone() } else { Tree::default().with_folder(mount, files.clone()) }
}
