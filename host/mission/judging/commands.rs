//! A mission's shell commands: its evaluator, its checks, and the setup of its worktree.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result};

use super::editable;
use crate::cancel::Cancel;
use crate::error::usage;
use crate::evaluation::{Evaluation, Report, shell};
use crate::folder::{self, Folder};
use crate::mission::setup::judge_files::CHECKS_SCRIPTS;
use crate::mission::setup::settings::Settings;
use crate::mission::{Kind, Mission};
use crate::native::{Job, Runner, Step};

const SETUP_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Commands {
    /// The folder in which they start, from the root.
    pub workplace: String,
    pub evaluator: Option<String>,
    pub checks: Option<String>,
    setup: Option<String>,
}

impl Commands {
    pub fn new(root: &Folder, workplace: &str, settings: &Settings) -> Result<Self, String> {
        let checks = match &settings.checks {
            Some(table) if table.command.is_some() && table.guest.is_some() => {
                return Err("[checks] has both `command` and `guest`; remove one".into());
            }
            Some(table) if table.command.is_some() || table.guest.is_some() => table.command.clone(),
            _ => {
                let script = CHECKS_SCRIPTS.iter().find(|script| root.is_file(&folder::join(workplace, script)));
                script.map(|script| format!("bash {script}"))
            }
        };
        let evaluator = settings.evaluator.command().map(str::to_owned);
        if evaluator.is_some() && (settings.runner.is_some() || !settings.build.is_empty()) {
            return Err("a command as `evaluator` takes no `runner` or [build]; let the command do that work".into());
        }
        let commands = Self { workplace: workplace.to_owned(), evaluator, checks, setup: settings.setup.clone() };
        commands.steps().iter().try_for_each(Step::check)?;
        Ok(commands)
    }

    pub fn steps(&self) -> Vec<Step> {
        let named = [("evaluator", &self.evaluator), ("checks", &self.checks), ("setup", &self.setup)];
        let steps =
            named.into_iter().filter_map(|(name, command)| Some(Step { name: name.into(), command: command.clone()? }));
        steps.filter(|step| !step.command.is_empty()).collect()
    }

    /// Whether measuring needs the files on disk.
    pub fn need_checkout(&self) -> bool {
        self.evaluator.is_some() || self.checks.is_some()
    }
}

/// The commands of a mission whose user has consented to them.
pub struct Shell {
    commands: Commands,
    runner: Runner,
    environment: Vec<(OsString, OsString)>,
    /// The user's checkout, and the folders in it from which Python imports. Those are found when first needed.
    checkout: PathBuf,
    import_folders: OnceLock<Vec<PathBuf>>,
    pub timeout: Duration,
    pub checks_timeout: Duration,
    needs_verdict: bool,
}

impl Shell {
    /// None for a mission that measures without commands.
    pub fn new(mission: &Mission) -> Result<Option<Self>> {
        mission.commands.need_checkout().then(|| Self::with(mission, mission.commands.clone())).transpose()
    }

    /// With another evaluator than the mission's.
    pub fn probing(mission: &Mission, command: &str) -> Result<Self> {
        Self::with(mission, Commands { evaluator: Some(command.to_owned()), ..mission.commands.clone() })
    }

    fn with(mission: &Mission, commands: Commands) -> Result<Self> {
        if commands.evaluator.as_ref().is_some_and(|command| command.trim().is_empty()) {
            let next = if mission.kind == Kind::Session { "give one" } else { "set it in `evaluator`" };
            return Err(usage!("{}: there is no command to measure with; {next}", mission.label()));
        }
        let machine = mission.machine.as_ref().context("this command cannot run the mission's commands")?;
        Ok(Self {
            runner: machine.native.runner(&mission.location(), &commands.steps())?,
            commands,
            environment: machine.environment.clone(),
            checkout: mission.root().path.clone(),
            import_folders: OnceLock::new(),
            timeout: mission.settings.limits.command_timeout(),
            checks_timeout: mission.settings.checks_timeout(),
            needs_verdict: !mission.settings.is_timed(),
        })
    }

    /// None if the evaluator is a guest. `root` is that of a checkout which holds the candidate.
    pub fn evaluate(&self, root: &Path, evaluation: &Evaluation) -> Result<Option<Report>> {
        let Some(command) = &self.commands.evaluator else { return Ok(None) };
        let (folder, metric) = (root.join(&self.commands.workplace), evaluation.metric.as_deref());
        let job = self.job(command, &folder, self.timeout, Some(evaluation));
        shell::evaluate(&self.runner, job, metric, self.needs_verdict, &evaluation.cancel).map(Some)
    }

    pub fn check(&self, root: &Path, evaluation: &Evaluation, report: &mut Report) -> Result<()> {
        let Some(command) = self.commands.checks.as_ref().filter(|_| report.pass) else { return Ok(()) };
        let folder = root.join(&self.commands.workplace);
        let job = self.job(command, &folder, self.checks_timeout, Some(evaluation));
        shell::check(&self.runner, job, report, &evaluation.cancel)
    }

    pub fn set_up(&self, root: &Path, cancel: &Cancel) -> Result<()> {
        let folder = root.join(&self.commands.workplace);
        std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let Some(command) = &self.commands.setup else { return Ok(()) };
        let finished = self.runner.run(self.job(command, &folder, SETUP_TIMEOUT, None), cancel)?;
        let Some(failure) = finished.ending.failure(SETUP_TIMEOUT) else { return Ok(()) };
        let printed = [finished.stdout.text_tail(1000), finished.stderr.text_tail(1000)].join("\n");
        Err(usage!("`setup` {failure} in {}; mend it and start again\n{}", folder.display(), printed.trim()))
    }

    fn job<'a>(&self, command: &'a str, folder: &'a Path, timeout: Duration, of: Option<&Evaluation>) -> Job<'a> {
        let mut variables = self.environment.clone();
        variables.push(("PWD".into(), folder.into()));
        variables.extend(self.python_path(folder).map(|path| ("PYTHONPATH".into(), path)));
        if let Some(Evaluation { seed, params, split, .. }) = of {
            variables.push(("WASMEVAL_SPLIT".into(), split.into()));
            variables.push(("WASMEVAL_SEED".into(), seed.to_string().into()));
            variables.push(("WASMEVAL_PARAMS".into(), serde_json::Value::from(params.clone()).to_string().into()));
        }
        Job { command, folder, variables, prefers_bash: true, access: None, timeout, listeners: [None, None] }
    }

    /// For a command that starts in `folder` of a copy, a path on which the copy comes before the checkout.
    fn python_path(&self, folder: &Path) -> Option<OsString> {
        let workplace = Path::new(&self.commands.workplace);
        let root = folder.ancestors().nth(workplace.components().count()).filter(|root| *root != self.checkout)?;
        let find = || editable::import_folders(&self.checkout, &self.checkout.join(workplace), &self.environment);
        let folders = Some(self.import_folders.get_or_init(find)).filter(|folders| !folders.is_empty())?;
        let own = self.environment.iter().filter(|(name, _)| name == "PYTHONPATH");
        let own = own.flat_map(|(_, path)| std::env::split_paths(path));
        std::env::join_paths(folders.iter().map(|folder| root.join(folder)).chain(own)).ok()
    }
}
