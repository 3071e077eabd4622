//! Everything but the files in scope that goes into a mission's evaluations.
//!
//! It is read once, so that what a segment pins is exactly what its experiments used.

use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::build::Builds;
use super::commands::Shell;
use super::stages::Stage;
use crate::cancel::Cancel;
use crate::error::usage;
use crate::evaluation::{Checks, Data, Evaluation, Host, Report};
use crate::folder::{self, Tally, is_within};
use crate::guest::build::Author;
use crate::guest::{Guest, Runner, openevolve};
use crate::history::Snapshot;
use crate::mission::setup::paths::Paths;
use crate::mission::setup::protect::{self, Protected};
use crate::mission::setup::settings::WALL_TIME;
use crate::mission::{Mission, Place};
use crate::sandbox::{self, Limits, Outcome};
use crate::tree::{Node, Tree};

pub struct Inputs {
    /// Its candidate has only the files that no experiment can change.
    template: Evaluation,
    pub(in crate::mission) builds: Option<Builds>,
    /// Checks that run in the sandbox.
    checks: Option<(Guest, Limits)>,
    stages: Vec<Stage>,
    is_timed: bool,
    pub(in crate::mission) protected: Protected,
    /// What a segment records, and compares to notice a change.
    pub(in crate::mission) pinned: Map<String, Value>,
}

impl Inputs {
    pub fn read(mission: &Mission, cancel: &Cancel) -> Result<Self> {
        crate::mission::setup::ceilings::admit(mission)?;
        let Mission { settings, paths, .. } = mission;
        let mut candidate = Guest::default();
        if let Some(path) = &paths.candidate {
            let entry = folder::below(&paths.mount, path).unwrap_or_default();
            candidate.entry = Some(entry.to_owned());
            if !paths.scope.contains(path) {
                candidate.files.insert(entry, Node::File(mission.root().read(path)?));
            }
        }
        for path in &paths.candidate_files {
            candidate.add(mission.root(), path, folder::below(&paths.mount, path).unwrap_or_default())?;
        }
        // Where a fixed folder holds files in scope, the experiment's own count.
        let fixed = candidate.files.files().into_iter();
        candidate.files = fixed.filter(|(path, _)| !paths.scope.contains(&folder::join(&paths.mount, path))).collect();
        let mut evaluator = Guest::default();
        if let Some(entry) = &paths.evaluator {
            let home = folder::split(entry).0;
            evaluator = mission.read_guest(entry)?;
            for path in paths.evaluator_files.iter().filter(|path| is_within(home, path)) {
                evaluator.add(mission.root(), path, folder::below(home, path).unwrap_or_default())?;
            }
        }
        let checks = paths.checks.as_deref().map(|path| mission.read_guest(path)).transpose()?;
        let checks =
            checks.map(|guest| (guest, Limits { timeout: settings.checks_timeout(), ..settings.limits.evaluator() }));
        evaluator.runner = settings.runner;
        candidate.packages = evaluator.packages.clone();
        let builds = Builds::read(mission, &mut evaluator, &mut candidate, cancel)?;
        let runtimes = evaluator.possible_runtimes().iter().chain(candidate.possible_runtimes());
        let mut runtimes: Map<_, _> =
            runtimes.map(|runtime| (runtime.name().to_owned(), runtime.version().into())).collect();
        if evaluator.runner == Some(Runner::OpenEvolve) {
            runtimes.insert("openevolve".into(), openevolve::files("").digest().to_string().into());
        }
        let mut template = Evaluation::new(evaluator, candidate);
        template.data =
            Data(paths.data.as_deref().map(|path| mission.root().read_tree(path)).transpose()?.unwrap_or_default());
        template.params = settings.params.clone();
        template.seed = settings.seed.0;
        template.metric = settings.metric.clone().filter(|_| !settings.is_timed());
        template.limits = settings.limits.evaluator();
        template.candidate_limits = settings.limits.candidate();
        template.cancel = cancel.clone();

        let guest = |guest: &Guest| json!({"entry": guest.entry, "runner": guest.runner, "sha256": guest.files.digest().to_string()});
        let limits = |limits: Limits| json!({"fuel": limits.fuel, "memory": limits.memory, "timeout": limits.timeout.as_secs_f64()});
        let keep = settings.keep();
        let pinned = [
            ("evaluator", guest(&template.evaluator)),
            ("candidate", guest(&template.candidate)),
            ("data", template.data.0.digest().to_string().into()),
            ("scope", json!({"mount": paths.mount, "globs": settings.scope})),
            ("params", template.params.clone().into()),
            ("seed", json!(settings.seed)),
            ("metric", json!(settings.metric)),
            ("direction", keep.direction.name().into()),
            ("keep", json!({"policy": keep.policy.name(), "min_gain": keep.min_gain.to_string()})),
            ("limits", json!({"evaluator": limits(template.limits), "candidate": limits(template.candidate_limits)})),
            ("packages", template.evaluator.packages.digest().to_string().into()),
            ("runtimes", runtimes.into()),
            ("build", builds.as_ref().map(Builds::pinned).into()),
            ("engine", sandbox::identity().into()),
        ];
        let mut pinned: Map<_, _> = pinned.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        if let Some(command) = &mission.commands.evaluator {
            pinned["evaluator"] = json!({"command": command});
            // None of these can change what a command measures.
            pinned.retain(|name, _| checks.is_some() || !matches!(name.as_str(), "limits" | "runtimes" | "engine"));
        }
        if let Some(noise) = keep.noise {
            pinned["keep"]["noise"] = json!(noise);
        }
        let protected = Protected::read(mission)?;
        let stages = Stage::read_all(mission)?;
        let further = [
            ("stages", (!stages.is_empty()).then(|| stages.iter().map(Stage::pinned).collect())),
            (
                "checks",
                checks.as_ref().map(|(checks, _)| guest(checks)).or(mission.commands.checks.clone().map(Value::from)),
            ),
            (protect::INPUT, protected.pinned()),
        ];
        pinned.extend(further.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
        Ok(Self { template, builds, checks, stages, is_timed: settings.is_timed(), protected, pinned })
    }

    /// The evaluation of these files in scope, whose paths are those under `/candidate`.
    pub fn evaluation(&self, files: Tree) -> Evaluation {
        let mut evaluation = self.template.clone();
        evaluation.candidate.files = files.overlaid(&self.template.candidate.files);
        evaluation
    }

    /// Evaluates, after the mission's builds and stages, and then runs its checks.
    pub fn judge(&self, host: &Host, mut evaluation: Evaluation, mut round: Round<'_>) -> Result<Report> {
        let mut native = std::collections::BTreeMap::new();
        for stage in self.stages.iter().take(if round.skips_checks { 0 } else { usize::MAX }) {
            let mut staged = stage.of(&evaluation);
            let mut report = self.evaluate(host, &mut staged, round)?;
            native.append(&mut report.native);
            if let Some(stopped) = stage.stops(&report) {
                return Ok(Report { native, ..stopped });
            }
            // What the first stage has built serves the rest.
            (evaluation.candidate, round.author) = (staged.candidate, None);
        }
        let mut report = self.evaluate(host, &mut evaluation, round)?;
        report.native.append(&mut native);
        if round.skips_checks {
            return Ok(report);
        } else if let Some((shell, root)) = round.shell {
            shell.check(root, &evaluation, &mut report)?;
        }
        if let Some((guest, limits)) = self.checks.as_ref().filter(|_| report.pass) {
            (evaluation.evaluator, evaluation.limits, evaluation.metric) = (guest.clone(), *limits, None);
            evaluation.candidate_limits.timeout = limits.timeout;
            let Report { pass, outcome, seconds, message, feedback, .. } = host.evaluate(&evaluation)?;
            let output = message.unwrap_or(feedback);
            report.add_checks(Checks { pass, timed_out: outcome == Outcome::Timeout, seconds, output });
        }
        Ok(report)
    }

    fn evaluate(&self, host: &Host, evaluation: &mut Evaluation, round: Round<'_>) -> Result<Report> {
        let by_command = round.shell.map(|(shell, root)| shell.evaluate(root, evaluation)).transpose()?.flatten();
        let mut report = match (by_command, &self.builds) {
            (Some(report), _) => report,
            (None, Some(builds)) => builds.evaluate(host, evaluation, round.author)?,
            (None, None) => host.evaluate(evaluation)?,
        };
        if self.is_timed && report.pass {
            report.score = Some(*report.metrics.entry(WALL_TIME.into()).or_insert(report.seconds));
        }
        Ok(report)
    }

    /// The names of the inputs that are not as `pinned` has them.
    pub(in crate::mission) fn changed_since<'a>(&'a self, pinned: &'a Map<String, Value>) -> Vec<&'a str> {
        let names = self.pinned.keys().chain(pinned.keys().filter(|name| !self.pinned.contains_key(*name)));
        names.filter(|name| pinned.get(*name) != self.pinned.get(*name)).map(String::as_str).collect()
    }
}

/// How one evaluation is done.
#[derive(Clone, Copy, Default)]
pub struct Round<'a> {
    /// With none, the candidate needs no build.
    pub author: Option<Author<'a>>,
    /// The mission's commands, and the root of a checkout that holds the candidate.
    pub shell: Option<(&'a Shell, &'a Path)>,
    /// Also the stages.
    pub skips_checks: bool,
}

impl<'a> Round<'a> {
    /// Of an experiment with this baseline, with no command but builds.
    pub fn of_experiment(baseline: &'a Tree) -> Self {
        Self { author: Some(Author::Experiment { baseline }), ..Self::default() }
    }
}

impl Mission {
    /// Evaluates the files as they are on disk, and records nothing. `amend` may change the
    /// evaluation, and says whether the candidate is still the mission's.
    pub fn evaluate(
        &self,
        host: &Host,
        cancel: &Cancel,
        amend: impl FnOnce(Evaluation) -> Result<(Evaluation, bool)>,
    ) -> Result<Report> {
        let (inputs, shell) = (Inputs::read(self, cancel)?, Shell::new(self)?);
        let files = if self.has_guests() { self.working_files()? } else { Tree::default() };
        let (evaluation, is_own) = amend(inputs.evaluation(files))?;
        if shell.is_some() && !is_own {
            return Err(usage!("{} runs commands on the checkout, so it takes no --candidate", self.label()));
        }
        let shell = shell.as_ref().map(|shell| (shell, self.root().path.as_path()));
        inputs.judge(
            host,
            evaluation,
            Round { author: is_own.then_some(Author::Unrecorded), shell, skips_checks: false },
        )
    }

    /// Whether anything reads the files in scope from the sandbox.
    pub(in crate::mission) fn has_guests(&self) -> bool {
        self.paths.evaluator.is_some() || self.paths.checks.is_some()
    }

    /// The files in scope as they are on disk, by their paths under `/candidate`.
    pub(in crate::mission) fn working_files(&self) -> Result<Tree> {
        let files = match &self.place {
            Place::Repo(repo) => {
                repo.read_working_files(self.scope(), &[&repo.committed(repo.head_commit()?, self.scope())?])?
            }
            Place::Folder(root) => {
                let mut tally = Tally::default();
                let paths = self.scope().find(root, &|_| false)?.into_iter();
                paths
                    .map(|path| root.read_counted(&path, &mut tally).map(|blob| (path, blob)))
                    .collect::<Result<_>>()?
            }
        };
        self.require_files(|wanted| files.iter().any(|(path, _)| path == wanted))?;
        Ok(files
            .into_iter()
            .filter_map(|(path, blob)| Some((folder::below(&self.paths.mount, &path)?.to_owned(), blob)))
            .collect())
    }

    /// Refuses a scope that could have no baseline.
    pub fn require_scope(&self) -> Result<()> {
        self.require_start(&self.repo()?.snapshot_working_files(self.scope(), &[])?)
    }

    /// Refuses a baseline of no files, which is likely a slip in `scope`.
    pub(in crate::mission) fn require_start(&self, files: &Snapshot) -> Result<()> {
        self.require_files(|path| files.get(path).is_some())?;
        if files.0.is_empty() {
            return Err(usage!(
                "the `scope` of {} matches no file; mend it, or create a file to start from",
                self.name
            ));
        }
        Ok(())
    }

    /// Refuses to start from files that lack the candidate, which is likely a slip in the settings.
    fn require_files(&self, exists: impl Fn(&str) -> bool) -> Result<()> {
        match &self.paths.candidate {
            Some(path) if self.scope().contains(path) && !exists(path) => {
                Err(usage!("the candidate {} is not a file; create it, or mend `candidate`", self.root().show(path)))
            }
            _ => Ok(()),
        }
    }

    /// An evaluator or a mutator. Nothing that an experiment can change becomes part of it.
    pub(in crate::mission) fn read_guest(&self, path: &str) -> Result<Guest> {
        let is_candidate = |path: &str| self.scope().contains(path) || self.paths.candidate.as_deref() == Some(path);
        let is_data = |path: &str| {
            self.paths.stage_data.iter().chain([&self.paths.data]).flatten().any(|data| is_within(data, path))
        };
        let Paths { evaluator, checks, holdout_evaluator, holdout_data, .. } = &self.paths;
        let is_holdout = |other: &str| {
            other != path && holdout_data.iter().chain(holdout_evaluator).any(|held| is_within(held, other))
        };
        let is_judge = |path: &str| [evaluator, checks, holdout_evaluator].iter().any(|it| it.as_deref() == Some(path));
        let (judges, is_evaluator) =
            (is_judge(path), [evaluator, holdout_evaluator].iter().any(|it| it.as_deref() == Some(path)));
        let is_withheld =
            |path: &str| is_candidate(path) || is_holdout(path) || (!judges && (is_data(path) || is_judge(path)));
        let mut guest = if is_evaluator && self.settings.runner.is_some() && !self.root().is_file(path) {
            Guest { files: self.root().read_tree(path)?, ..Guest::default() }
        } else {
            Guest::read_with_imports(self.root(), path, &is_withheld)?
        };
        self.paths.packages.iter().try_for_each(|package| guest.add_package(self.root(), package))?;
        Ok(guest)
    }
}
