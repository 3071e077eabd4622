//! The steps of an experiment that both dialects share: run, keep and discard. Each step calls `trial` to do the work.

use std::time::Duration;

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::evaluate::{Host, Report};
use evaluation::sandbox::Outcome;
use evaluation::values::text;
use missions::experiment::trial::{self, TrialOptions};
use missions::experiment::{RecordedExperiment, Refusal, RequestedDecision};
use missions::git::ObjectId;
use missions::ledger::{Decision, Experiment};
use missions::mission::Mission;
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::json;

use super::state::{BenchmarkRun, LoggedStatus};
use super::{AgentSession, benchmark, opencode_log, pi_log};
use crate::mcp::Dialect;

/// The longest timeout, which also stands for pi's "no timeout".
const A_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

// The timeout arguments of the tools that run a command.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Timeouts {
    /// For each run of the command. The default is 600.
    pub timeout_seconds: Option<f64>,
    /// For the checks. The default is 300.
    pub checks_timeout_seconds: Option<f64>,
}

/// A finished benchmark run, with its full report.
pub struct BenchmarkResult {
    pub run: BenchmarkRun,
    pub command: String,
    pub report: Report,
    /// Whether wasmeval has kept or discarded the measured files, or would do so.
    pub decision: Decision,
}

impl AgentSession<'_> {
    /// Measures the files without keeping or discarding them, for `run_experiment`.
    pub fn run(&mut self, command: Option<&str>, timeouts: &Timeouts) -> Result<BenchmarkResult> {
        let (command, is_benchmark) = self.choose_command(command)?;
        let result = if is_benchmark {
            self.correct_forgotten_keep()?;
            let measured = self.with_trial("", timeouts, trial::measure)?;
            let run = BenchmarkRun::new(&measured.report, true, measured.reason.clone());
            let (report, decision) = (measured.report.clone(), measured.decision);
            self.follow_segment(&run, &command, decision, measured.tree)?;
            self.warn_of_left_out(&measured.left_out);
            self.state.measured = Some((run.id.clone(), measured));
            BenchmarkResult { run, command, report, decision }
        } else {
            let report = self.probe(&command, timeouts)?;
            let reason = "this is not the segment's command, so its result cannot be kept; to change the benchmark, \
                          call init_experiment";
            BenchmarkResult {
                run: BenchmarkRun::new(&report, false, reason.into()),
                command,
                report,
                decision: Decision::Discard,
            }
        };
        self.state.remember(result.run.clone());
        self.save()?;
        Ok(result)
    }

    /// Measures the files and then keeps or discards them, for `try_experiment`.
    pub fn try_once(
        &mut self,
        description: &str,
        command: Option<&str>,
        timeouts: &Timeouts,
    ) -> Result<BenchmarkResult> {
        let (command, true) = self.choose_command(command)? else {
            return Err(usage!(
                "that is not the segment's command; leave it out, or call init_experiment to change it"
            ));
        };
        self.correct_forgotten_keep()?;
        let recorded = self.with_trial(description, timeouts, trial::run)?;
        self.record_effects(&recorded);
        self.warn_of_left_out(&recorded.left_out);
        let Experiment { result, decision, reason, tree, .. } = recorded.experiment;
        let report = result.ok_or_else(|| usage!("{reason}; edit a file in scope first"))?;
        let run = BenchmarkRun {
            kept: Some(decision != Decision::Discard && report.pass),
            ..BenchmarkRun::new(&report, true, reason)
        };
        self.follow_segment(&run, &command, decision, tree)?;
        if decision == Decision::Keep {
            self.remember_best(&run, tree);
        }
        self.state.measured = None;
        self.state.remember(run.clone());
        self.save()?;
        Ok(BenchmarkResult { run, command, report, decision })
    }

    /// Corrects the log if the latest benchmark run was logged as kept, but its files were edited again before they
    /// were committed.
    fn correct_forgotten_keep(&mut self) -> Result<()> {
        let is_promised = |run: &&BenchmarkRun| {
            run.kept.is_none() && run.logged.as_ref().is_some_and(|it| it.status == LoggedStatus::Keep)
        };
        let (Some(run), Some((_, measured))) = (self.state.measured_run().filter(is_promised), &self.state.measured)
        else {
            return Ok(());
        };
        let (run, tree) = (run.clone(), measured.tree);
        if trial::trees(&self.mission)?.working == tree {
            return Ok(());
        }
        self.state.warn(format!(
            "run {} was logged as `keep` but never given to keep_experiment, so it counts as discarded; \
             `git restore --source {tree} FILE` brings its files back",
            run.id
        ));
        self.state.remember(BenchmarkRun { kept: Some(false), ..run });
        opencode_log::amend(self, &self.head_commit()?)
    }

    /// Runs a command other than the benchmark, and records nothing in the ledger.
    fn probe(&self, command: &str, timeouts: &Timeouts) -> Result<Report> {
        let options = self.trial_options("", timeouts)?;
        trial::probe(&(self.call.options.host)()?, &self.mission, &options, command).map_err(with_consent_advice)
    }

    /// Returns the command to run, and whether it is the segment's benchmark.
    fn choose_command(&mut self, command: Option<&str>) -> Result<(String, bool)> {
        let known = self.state.command.clone();
        let Some(command) = command.filter(|command| !command.trim().is_empty()) else {
            let missing = || usage!("there is no command; give one here or to init_experiment");
            return Ok((known.ok_or_else(missing)?, true));
        };
        if let Some(known) = known.filter(|known| benchmark::is_same_command(known, command)) {
            return Ok((known, true));
        }
        // Until a benchmark run has passed, a different command is treated as a correction of the benchmark.
        if self.state.config.command.is_none() && self.state.segment.is_none() {
            return self.set_benchmark(command).map(|()| (command.to_owned(), true));
        }
        if !benchmark::is_shell_command(self.call, &self.files.folder.path, command)? {
            return Err(usage!("the segment has another benchmark; call init_experiment to change to this one"));
        }
        Ok((command.to_owned(), false))
    }

    /// Fails unless the latest measurement can be kept. Returns its benchmark run, and whether its files are already
    /// the baseline or the last keep.
    pub fn require_keepable(&self, equal_reason: Option<&str>) -> Result<(BenchmarkRun, bool)> {
        let (Some((_, measured)), Some(run)) = (&self.state.measured, self.state.measured_run()) else {
            return Err(usage!("keep is refused: these files were not measured; call run_experiment first"));
        };
        if run.failure.is_some() {
            return Err(usage!("keep is refused: {}. Fix it and run again, or discard it", run.reason));
        }
        let is_base = measured.unchanged || measured.decision == Decision::Baseline || run.kept == Some(true);
        if !is_base {
            let (host, options) = ((self.call.options.host)()?, self.trial_options("", &Timeouts::default())?);
            trial::preview_request(&host, &self.mission, &options, Some(measured), requested_decision(equal_reason))
                .map_err(with_consent_advice)?
                .map_err(refusal_for_agent)?;
        } else if trial::trees(&self.mission)?.working != measured.tree {
            return Err(usage!("keep is refused: the files changed after they were measured; call run_experiment"));
        }
        Ok((run.clone(), is_base))
    }

    /// Commits the files that were measured last. The baseline needs no commit.
    pub fn keep(
        &mut self,
        description: &str,
        note: Option<String>,
        equal_reason: Option<&str>,
    ) -> Result<BenchmarkRun> {
        let (mut run, is_base) = self.require_keepable(equal_reason)?;
        if is_base {
            // These files are already the best, so a luckier score from this measurement does not count as a gain.
            run.score = self.scores()?.best.or(run.score);
        } else {
            let experiment = self.keep_or_discard(description, note, requested_decision(equal_reason))?.experiment;
            self.remember_best(&run, experiment.tree);
        }
        run.kept = Some(true);
        self.state.remember(run.clone());
        self.save()?;
        Ok(run)
    }

    /// Restores the files in scope, and marks the latest benchmark run as discarded.
    pub fn discard(&mut self, description: &str) -> Result<RecordedExperiment> {
        let recorded = self.keep_or_discard(description, None, RequestedDecision::Discard)?;
        let is_base =
            |measured: &trial::PendingMeasurement| measured.unchanged || measured.decision == Decision::Baseline;
        if !self.state.measured.as_ref().is_some_and(|(_, measured)| is_base(measured))
            && let Some(run) = self.state.measured_run().filter(|run| run.kept.is_none())
        {
            self.state.remember(BenchmarkRun { kept: Some(false), ..run.clone() });
        }
        self.save()?;
        Ok(recorded)
    }

    /// Keeps or discards the files in scope, if the keep rules allow it.
    fn keep_or_discard(
        &mut self,
        description: &str,
        note: Option<String>,
        request: RequestedDecision,
    ) -> Result<RecordedExperiment> {
        let is_open = self.state.measured_run().is_some_and(|run| run.kept != Some(true));
        let measured = self.state.measured.as_ref().filter(|_| is_open).map(|(_, measured)| measured);
        let options = TrialOptions { note, ..self.trial_options(description, &Timeouts::default())? };
        let settled = trial::keep_or_discard(&(self.call.options.host)()?, &self.mission, &options, measured, request);
        let recorded = settled.map_err(with_consent_advice)?.map_err(refusal_for_agent)?;
        self.record_effects(&recorded);
        Ok(recorded)
    }

    /// Calls `step` with this session's host, mission and options.
    fn with_trial<T>(
        &mut self,
        description: &str,
        timeouts: &Timeouts,
        step: impl Fn(&Host, &Mission, &TrialOptions) -> Result<Result<T, Refusal>>,
    ) -> Result<T> {
        let host = (self.call.options.host)()?;
        let mut answer = step(&host, &self.mission, &self.trial_options(description, timeouts)?);
        // While nothing has passed there is no score to protect, so the agent may repair the benchmark. That opens a
        // new segment.
        if matches!(answer, Ok(Err(Refusal::InputsChanged { .. })))
            && !self.state.new_segment
            && self.scores()?.best.is_none()
        {
            let options = TrialOptions { new_segment: true, ..self.trial_options(description, timeouts)? };
            answer = step(&host, &self.mission, &options);
        }
        answer.map_err(with_consent_advice)?.map_err(refusal_for_agent)
    }

    fn trial_options(&self, description: &str, timeouts: &Timeouts) -> Result<TrialOptions> {
        let duration = |seconds: Option<f64>| match seconds? {
            ..=0.0 => (self.files.dialect == Dialect::Pi).then_some(A_YEAR),
            seconds => Some(Duration::try_from_secs_f64(seconds).map_or(A_YEAR, |given| given.min(A_YEAR))),
        };
        Ok(TrialOptions {
            reverts_commits: self.call.options.reverts_commits,
            description: description.to_owned(),
            note: None,
            ignores_markers: false,
            new_segment: self.state.new_segment,
            cancel: self.call.cancel.clone(),
            progress: Some(self.call.progress.clone()),
            start: self.first_baseline()?,
            timeout: duration(timeouts.timeout_seconds),
            checks_timeout: duration(timeouts.checks_timeout_seconds),
        })
    }

    /// Returns the files to use as the baseline of a mission that has no experiments yet.
    ///
    /// An agent may edit before it runs anything, so these are the files from when the session began, or HEAD's files
    /// if somebody has committed since.
    fn first_baseline(&self) -> Result<Option<ObjectId>> {
        if self.mission.history()?.state.experiments > 0 {
            return Ok(None);
        }
        let committed = trial::trees(&self.mission)?.committed;
        Ok(Some(if self.state.committed == Some(committed) { self.state.start } else { committed }))
    }

    /// Updates the session if the ledger has started a new segment, and logs any baseline that wasmeval measured before
    /// `run`.
    fn follow_segment(&mut self, run: &BenchmarkRun, command: &str, decision: Decision, tree: ObjectId) -> Result<()> {
        let history = self.mission.history()?;
        let Some(branch_state) = history.state.branches.get(&self.mission.repo()?.head()?.branch) else {
            return Ok(());
        };
        self.state.new_segment = false;
        if self.state.segment == Some(branch_state.segment.number) {
            return Ok(());
        }
        if self.state.segment.take().is_some() {
            self.state.warn(format!("a new segment began, because {}", branch_state.segment.reason));
            (self.state.baseline, self.state.best_run) = (None, None);
            self.start_log_segment()?;
        }
        let baseline = branch_state.baseline.filter(|baseline| baseline.passed);
        if baseline.is_some() || run.failure.is_none() {
            self.state.segment = Some(branch_state.segment.number);
        }
        match baseline {
            Some(_) if decision == Decision::Baseline => {
                self.remember_best(run, tree);
                let repo = self.mission.repo()?;
                if repo.modified()?.iter().any(|path| self.mission.is_in_scope(path)) {
                    self.state.warn("this is a baseline, so its uncommitted edits were not judged".into());
                }
            }
            Some(baseline) => {
                let Experiment { result, reason, .. } = history.experiment_at(baseline.offset)?;
                let report = result.unwrap_or_else(|| Report::blank(Outcome::Ok));
                let run = BenchmarkRun { kept: Some(true), ..BenchmarkRun::new(&report, true, reason) };
                self.state.best_run = self.state.best_run.take().or(Some((run.id.clone(), baseline.tree)));
                let commit = self.head_commit()?;
                self.log_decided_run(
                    &BenchmarkResult { run, command: command.into(), report, decision },
                    "baseline",
                    &commit,
                )?;
            }
            None => {}
        }
        Ok(())
    }

    fn remember_best(&mut self, run: &BenchmarkRun, tree: ObjectId) {
        self.state.baseline = self.state.baseline.or(run.score);
        self.state.best_run = Some((run.id.clone(), tree));
    }

    /// Logs a benchmark run that wasmeval has kept or discarded without a separate call from the agent.
    pub fn log_decided_run(&mut self, result: &BenchmarkResult, description: &str, commit_before: &str) -> Result<()> {
        let status =
            result.run.status(if result.run.kept == Some(true) { LoggedStatus::Keep } else { LoggedStatus::Discard });
        match self.files.dialect {
            Dialect::Opencode => opencode_log::append_decided_run(self, result, status, description, commit_before),
            Dialect::Pi => pi_log::append_decided_run(self, &result.run, status, description),
        }
    }

    /// Records, for the answer, what a keep or a discard did to files and commits.
    fn record_effects(&mut self, recorded: &RecordedExperiment) {
        let RecordedExperiment { experiment, files, left_alone, .. } = recorded;
        self.effects["files"] = json!(files);
        if experiment.decision == Decision::Discard && !files.is_empty() {
            self.effects["restore"] = format!("wasmeval restore {}", experiment.number).into();
        }
        if let Some(undo) = recorded.undo_command() {
            self.state.warn(format!("the change is committed, so it stays in place; `{undo}` undoes it"));
        } else if let (Decision::Discard, Some(revert)) = (experiment.decision, &experiment.effect.advance) {
            self.state.warn(format!("commit {} reverts what was committed since the last keep", revert.to.short()));
        }
        for path in left_alone {
            self.state.warn(format!("{path} was edited meanwhile, and is left as it is"));
        }
    }

    fn warn_of_left_out(&mut self, paths: &[String]) {
        if !paths.is_empty() {
            self.state.warn(format!(
                "git does not track {}, so that is no part of the experiment",
                text::list_first_few(paths)
            ));
        }
    }
}

impl BenchmarkResult {
    /// Returns what the command printed, followed by the reason for its failure if it failed.
    pub fn output(&self) -> String {
        let Report { printed, feedback, message, .. } = &self.report;
        let message = message.as_deref().filter(|_| self.run.failure.is_some()).unwrap_or_default();
        let (evaluator, candidate) = (&printed.evaluator, &printed.candidate);
        let parts = [&candidate.stdout, &candidate.stderr, &evaluator.stdout, &evaluator.stderr, feedback, message];
        parts.map(str::trim_end).into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

fn requested_decision(equal_reason: Option<&str>) -> RequestedDecision {
    equal_reason
        .filter(|reason| !reason.trim().is_empty())
        .map_or(RequestedDecision::Keep, |reason| RequestedDecision::KeepEqual(reason.into()))
}

/// Rewords a refusal for an agent, which has tool arguments instead of command-line flags.
fn refusal_for_agent(refusal: Refusal) -> anyhow::Error {
    match refusal {
        Refusal::NotBetter { may_keep_equal: true, .. } => usage!("{refusal} as `keep_equal_reason`"),
        _ => usage!("{}", refusal.to_string().replace("add --new-segment", "call init_experiment again")),
    }
}

/// Adds to an error about missing consent that the agent must ask its user, and must not grant consent itself.
fn with_consent_advice(error: anyhow::Error) -> anyhow::Error {
    let message = format!("{error:#}");
    if !message.contains("--allow-native") {
        return error;
    }
    usage!(
        "{message}.\nConsent is your user's to give, not yours: ask them to run `wasmeval trust`, or to start this \
         server with --allow-native or WASMEVAL_ALLOW_NATIVE=1"
    )
}
