//! Everything but the files in scope that goes into a mission's evaluations.
//!
//! It is read once, so that what a segment pins is exactly what its experiments used.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::build::Builds;
use super::{Mission, Place};
use crate::cancel::Cancel;
use crate::error::usage;
use crate::evaluation::{Data, Evaluation, Host, Report};
use crate::folder::{self, Tally};
use crate::guest::Guest;
use crate::guest::build::Author;
use crate::history::Snapshot;
use crate::sandbox::{self, Limits};
use crate::scope::is_within;
use crate::tree::{Node, Tree};

pub struct Inputs {
    /// Its candidate has only the files that no experiment can change.
    template: Evaluation,
    pub(super) builds: Option<Builds>,
    /// What a segment records, and compares to notice a change.
    pub(super) pinned: Map<String, Value>,
}

impl Inputs {
    pub fn read(mission: &Mission, cancel: &Cancel) -> Result<Self> {
        super::ceilings::admit(mission)?;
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
        let mut evaluator = mission.read_guest(&paths.evaluator)?;
        for path in paths.evaluator_files.iter().filter(|path| is_within(folder::split(&paths.evaluator).0, path)) {
            evaluator.add(
                mission.root(),
                path,
                folder::below(folder::split(&paths.evaluator).0, path).unwrap_or_default(),
            )?;
        }
        evaluator.runner = settings.runner;
        candidate.packages = evaluator.packages.clone();
        let builds = Builds::read(mission, &mut evaluator, &mut candidate, cancel)?;
        let runtimes = evaluator.possible_runtimes().iter().chain(candidate.possible_runtimes());
        let runtimes: Map<_, _> =
            runtimes.map(|runtime| (runtime.name().to_owned(), runtime.version().into())).collect();
        let mut template = Evaluation::new(evaluator, candidate);
        template.data =
            Data(paths.data.as_deref().map(|path| mission.root().read_tree(path)).transpose()?.unwrap_or_default());
        template.params = settings.params.clone();
        template.seed = settings.seed.0;
        template.metric = settings.metric.clone();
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
        Ok(Self {
            template,
            builds,
            pinned: pinned.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
        })
    }

    /// The evaluation of these files in scope, whose paths are those under `/candidate`.
    pub fn evaluation(&self, files: Tree) -> Evaluation {
        let mut evaluation = self.template.clone();
        let fixed = std::mem::replace(&mut evaluation.candidate.files, files);
        for (path, blob) in fixed.files() {
            evaluation.candidate.files.insert(&path, Node::File(blob));
        }
        evaluation
    }

    /// Evaluates, after the mission's builds. With no `author`, the candidate needs none.
    pub fn judge(&self, host: &Host, evaluation: Evaluation, author: Option<Author<'_>>) -> Result<Report> {
        match &self.builds {
            Some(builds) => builds.evaluate(host, evaluation, author),
            None => host.evaluate(&evaluation),
        }
    }

    /// The names of the inputs that are not as `pinned` has them.
    pub(super) fn changed_since(&self, pinned: &Map<String, Value>) -> Vec<&str> {
        self.pinned
            .iter()
            .filter(|(name, value)| pinned.get(*name) != Some(value))
            .map(|(name, _)| name.as_str())
            .collect()
    }
}

impl Mission {
    /// The files in scope as they are on disk, by their paths under `/candidate`.
    pub fn working_files(&self) -> Result<Tree> {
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

    /// Refuses a baseline of no files, which is likely a slip in `scope`.
    pub(super) fn require_start(&self, files: &Snapshot) -> Result<()> {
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
    pub(super) fn read_guest(&self, path: &str) -> Result<Guest> {
        let is_candidate = |path: &str| self.scope().contains(path) || self.paths.candidate.as_deref() == Some(path);
        let is_data = |path: &str| self.paths.data.as_deref().is_some_and(|data| is_within(data, path));
        let is_evaluator = path == self.paths.evaluator;
        let is_withheld =
            |path: &str| is_candidate(path) || (!is_evaluator && (is_data(path) || path == self.paths.evaluator));
        let mut guest = if is_evaluator && self.settings.runner.is_some() && !self.root().is_file(path) {
            Guest { files: self.root().read_tree(path)?, ..Guest::default() }
        } else {
            Guest::read_with_imports(self.root(), path, &is_withheld)?
        };
        self.paths.packages.iter().try_for_each(|package| guest.add_package(self.root(), package))?;
        Ok(guest)
    }
}
