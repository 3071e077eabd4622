//! `verify`: evaluates recorded experiments again, and compares the record with git and with that.
//!
//! Nothing in a record is trusted. Evaluations use the mission's own inputs and limits, and only
//! where those are what the record says that they were.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;

use super::judging::holdout;
use super::judging::inputs::Round;
use super::judging::measuring::averaged;
use super::judging::policy::Best;
use super::{Inputs, Mission};
use crate::cancel::Cancel;
use crate::error::{ErrorKind, usage};
use crate::evaluation::{Host, Report, in_order};
use crate::history::{Decision, Experiment, History, HoldoutAnswer, Keeps, Record, Samples, Segment};
use crate::sandbox::Outcome;
use crate::seed::Seed;
use crate::text;
use crate::tree::Tree;

/// These change no evaluation, only what is decided about it.
const POLICY_INPUTS: [&str; 2] = ["direction", "keep"];

/// Another version of wasmeval may have others of these.
const HOST_INPUTS: [&str; 2] = ["engine", "runtimes"];

pub struct Selection {
    /// Discards too.
    pub all: bool,
    /// If there are any, just these.
    pub numbers: Vec<u64>,
    pub jobs: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Same,
    NotComparable,
    Differs,
}

#[derive(Debug, Serialize)]
pub struct Checked {
    pub experiment: u64,
    pub finding: Finding,
    /// What differs or could not be compared, and why.
    pub notes: Vec<String>,
}

impl Checked {
    fn note(&mut self, finding: Finding, note: String) {
        self.finding = self.finding.max(finding);
        self.notes.push(note);
    }
}

/// An experiment whose record has been compared with git.
struct Pending {
    checked: Checked,
    again: Option<Again>,
}

/// What to evaluate again.
struct Again {
    recorded: Report,
    samples: Option<Samples>,
    files: Tree,
    /// The files of the segment's baseline.
    baseline: Tree,
}

/// What is known of a segment, as its experiments go by.
struct Walk {
    segment: Segment,
    best: Best,
    baseline: Option<Experiment>,
}

pub struct Verifier<'a> {
    mission: &'a Mission,
    host: &'a Host,
    /// None where the mission's builds may not run.
    inputs: Option<Inputs>,
    keeps: HashMap<String, Option<Keeps>>,
}

impl<'a> Verifier<'a> {
    pub fn new(host: &'a Host, mission: &'a Mission, cancel: &Cancel) -> Result<Self> {
        let inputs = if mission.may_run_native_steps() { Some(Inputs::read(mission, cancel)?) } else { None };
        Ok(Self { mission, host, inputs, keeps: HashMap::new() })
    }

    /// Tells `observe` of each selected experiment, in order.
    pub fn verify(
        &mut self,
        history: &History,
        selection: &Selection,
        observe: &mut (dyn FnMut(Checked) + Send),
    ) -> Result<()> {
        if let Some(number) = selection.numbers.iter().find(|number| **number >= history.state.experiments) {
            return Err(usage!("there is no experiment {number}; `wasmeval log --all` lists them"));
        }
        let latest = history.state.latest_line().map(|line| line.segment.number);
        let (mut walks, mut pending) = (HashMap::new(), Vec::new());
        history.replay(|record| {
            match record {
                Record::Segment(segment) => {
                    drop(walks.insert(segment.number, Walk { segment, best: Best::NothingPassed, baseline: None }))
                }
                Record::Experiment(experiment) => {
                    let Some(walk) = walks.get_mut(&experiment.segment) else { return Ok(()) };
                    walk.baseline.get_or_insert_with(|| (*experiment).clone());
                    let is_wanted = selection.all || experiment.decision != Decision::Discard;
                    if if selection.numbers.is_empty() {
                        is_wanted
                    } else {
                        selection.numbers.contains(&experiment.number)
                    } {
                        pending.push(self.compare_record(&experiment, walk, Some(experiment.segment) == latest)?);
                    }
                    walk.take_in(&experiment);
                }
                _ => {}
            }
            // A few for each worker at a time, so that memory does not grow with the history.
            if pending.len() >= 8 * selection.jobs {
                self.evaluate_again(std::mem::take(&mut pending), selection.jobs, observe)?;
            }
            Ok(())
        })?;
        self.evaluate_again(pending, selection.jobs, observe)
    }

    fn compare_record(&mut self, experiment: &Experiment, walk: &Walk, is_latest: bool) -> Result<Pending> {
        let mut checked = Checked { experiment: experiment.number, finding: Finding::Same, notes: Vec::new() };
        let repo = self.mission.repo()?;
        if !repo.has(experiment.tree) {
            checked.note(Finding::NotComparable, "its files are no longer in this repository".into());
            return Ok(Pending { checked, again: None });
        }
        if experiment.decision == Decision::Keep {
            self.compare_commit(experiment, &walk.segment, &mut checked)?;
        }
        let Some(inputs) = &self.inputs else {
            checked.note(
                Finding::NotComparable,
                "it has a native step; `wasmeval trust` or --allow-native lets that run".into(),
            );
            return Ok(Pending { checked, again: None });
        };
        let mut changed = inputs.changed_since(&walk.segment.inputs);
        // Whoever verifies need not have it.
        changed.retain(|input| *input != holdout::INPUT);
        if !changed.iter().any(|input| POLICY_INPUTS.contains(input)) {
            self.compare_decision(experiment, walk, &mut checked);
        }
        let (of_host, of_mission): (Vec<&str>, Vec<&str>) = changed
            .into_iter()
            .filter(|input| !POLICY_INPUTS.contains(input))
            .partition(|input| HOST_INPUTS.contains(input));
        let mut again = None;
        match &experiment.result {
            None => {}
            Some(_) if !of_mission.is_empty() => {
                let then = experiment
                    .effect
                    .head
                    .map_or(String::new(), |head| format!("; try a checkout of {}", head.short()));
                let finding = if is_latest { Finding::Differs } else { Finding::NotComparable };
                checked.note(
                    finding,
                    format!("it was scored with another {} than the mission has now{then}", of_mission.join(", ")),
                );
            }
            Some(_) if !of_host.is_empty() => {
                checked.note(
                    Finding::NotComparable,
                    format!("it was scored with another {}; use that version of wasmeval", of_host.join(", ")),
                );
            }
            Some(_) if self.mission.settings.is_noisy() => {
                checked
                    .note(Finding::NotComparable, "a shell command or a clock scored it, which need not repeat".into());
            }
            Some(report) if experiment.samples.is_none() && self.mission.settings.keep().noise.is_some() => {
                checked.note(
                    Finding::NotComparable,
                    format!("it ended with {} on a seed of its own", report.outcome.name()),
                );
            }
            Some(report) if depends_on_wall_time(report) => {
                checked.note(
                    Finding::NotComparable,
                    "it ended by a wall-clock timeout, which depends on the machine".into(),
                );
            }
            Some(report) => {
                let files = |experiment: &Experiment| {
                    repo.contents(&repo.snapshot(experiment.tree)?, &self.mission.paths.mount)
                };
                let baseline = walk.baseline.as_ref().filter(|_| inputs.builds.is_some()).map(files).transpose();
                match files(experiment).and_then(|files| Ok((files, baseline?.unwrap_or_default()))) {
                    Ok((files, baseline)) => {
                        again = Some(Again {
                            recorded: report.clone(),
                            samples: experiment.samples.clone(),
                            files,
                            baseline,
                        })
                    }
                    Err(error) => checked.note(Finding::Differs, format!("its files cannot be read: {error}")),
                }
            }
        }
        Ok(Pending { checked, again })
    }

    fn compare_decision(&self, experiment: &Experiment, walk: &Walk, checked: &mut Checked) {
        let (keep, samples) = (self.mission.settings.keep(), experiment.samples.as_ref());
        let expected = match &experiment.result {
            // A run measures the best again as it starts. Anything else cannot skip the policy.
            _ if experiment.iteration == 0 && experiment.parent.is_none() => Decision::Baseline,
            None => Decision::Discard,
            _ if experiment.provenance.repeats.is_some() => Decision::Discard,
            _ if walk.segment.inputs.contains_key(holdout::INPUT)
                && experiment.holdout != Some(HoldoutAnswer::Passed) =>
            {
                Decision::Discard
            }
            Some(report) if experiment.equal_because.is_some() && keep.is_as_good(walk.best, report, samples) => {
                Decision::Keep
            }
            Some(_) if experiment.given_up => Decision::Discard,
            Some(report) => keep.decide(walk.best, report, samples).0,
        };
        if expected != experiment.decision {
            checked.note(
                Finding::Differs,
                format!("it is a {}, but the policy makes it a {}", experiment.decision.name(), expected.name()),
            );
        }
    }

    fn compare_commit(&mut self, experiment: &Experiment, segment: &Segment, checked: &mut Checked) -> Result<()> {
        let (repo, branch) = (self.mission.repo()?, &segment.branch);
        if !self.keeps.contains_key(branch) {
            self.keeps.insert(branch.to_owned(), repo.keeps_on(branch, &self.mission.name)?);
        }
        let branch_shown = text::one_line(branch, 80);
        let (Some(keeps), Some(recorded)) = (&self.keeps[branch], experiment.commit()) else {
            checked.notes.push(format!("its commit was not checked, since this clone has no branch {branch_shown}"));
            return Ok(());
        };
        let Some(claim) = keeps.claims.get(&experiment.number) else {
            let finding = if repo.has(recorded) { Finding::Differs } else { Finding::Same };
            checked.note(finding, format!("its commit {} is not on {branch_shown}", recorded.short()));
            return Ok(());
        };
        let commit = claim.commit.short();
        let (scored, held) =
            (repo.snapshot(experiment.tree)?, repo.committed(Some(claim.commit), self.mission.scope())?);
        let has_same_scope =
            self.inputs.as_ref().is_none_or(|inputs| !inputs.changed_since(&segment.inputs).contains(&"scope"));
        if has_same_scope && held != scored {
            checked.note(Finding::Differs, format!("its commit {commit} does not hold the files that were scored"));
        } else if claim.score != experiment.score().map(text::number) {
            checked.note(Finding::Differs, format!("its commit {commit} claims another score"));
        } else if !keeps.commits.contains(&recorded) && claim.parent == experiment.effect.head {
            checked.note(Finding::Differs, format!("its commit {} was amended to {commit}", recorded.short()));
        }
        Ok(())
    }

    fn evaluate_again(
        &self,
        pending: Vec<Pending>,
        jobs: usize,
        observe: &mut (dyn FnMut(Checked) + Send),
    ) -> Result<()> {
        let (host, inputs) = (self.host, self.inputs.as_ref());
        let finish = |Pending { mut checked, again }| {
            if let (Some(again), Some(inputs)) = (again, inputs) {
                match again.evaluate(host, inputs) {
                    Err(error) if ErrorKind::of(&error) == ErrorKind::Usage => {
                        checked.note(Finding::NotComparable, error.to_string())
                    }
                    now => compare_reports(&again.recorded, &now?, &mut checked),
                }
            }
            anyhow::Ok(checked)
        };
        in_order(jobs, pending.into_iter(), finish, |checked| checked.map(&mut *observe))
    }
}

impl Again {
    fn evaluate(&self, host: &Host, inputs: &Inputs) -> Result<Report> {
        let on_seed = |seed: Option<&Seed>| {
            let mut evaluation = inputs.evaluation(self.files.clone());
            evaluation.seed = seed.map_or(evaluation.seed, |seed| seed.0);
            inputs.judge(host, evaluation, Round::of_experiment(&self.baseline))
        };
        let mut now = match self.samples.as_ref().filter(|samples| !samples.seeds.is_empty()) {
            Some(samples) => {
                let reports = samples.seeds.iter().map(|seed| on_seed(Some(seed))).collect::<Result<Vec<_>>>()?;
                let scores = reports.iter().filter_map(|report| report.score).collect();
                averaged(reports, Samples { scores, ..Samples::default() }).report
            }
            None => on_seed(None)?,
        };
        // Checks outside the sandbox are taken as they were recorded.
        if self.recorded.native.contains_key("checks") {
            now.pass &= self.recorded.checks.as_ref().is_some_and(|checks| checks.pass);
        }
        Ok(now)
    }
}

impl Walk {
    fn take_in(&mut self, experiment: &Experiment) {
        let is_first_pass = experiment.decision == Decision::Baseline && matches!(self.best, Best::NothingPassed);
        if experiment.passed() && (is_first_pass || experiment.decision == Decision::Keep) {
            self.best = experiment.score().map_or(Best::Unscored, Best::Score);
        }
    }
}

fn depends_on_wall_time(report: &Report) -> bool {
    let says = |phrase| report.message.as_deref().is_some_and(|message| message.contains(phrase));
    report.outcome == Outcome::Timeout || (report.outcome == Outcome::InvalidGuest && says("did not compile within"))
}

fn compare_reports(recorded: &Report, now: &Report, checked: &mut Checked) {
    if depends_on_wall_time(now) {
        return checked.note(Finding::NotComparable, "it ends by a wall-clock timeout on this machine".into());
    }
    let verdict = |report: &Report| {
        let score = report.score.map_or("none".into(), text::number);
        [
            ("outcome", report.outcome.name().to_owned()),
            ("pass", report.pass.to_string()),
            ("score", score),
            ("metrics", format!("{:?}", report.metrics)),
        ]
    };
    let fuel = |report: &Report| {
        [
            ("the evaluator's fuel", text::grouped(report.cost.evaluator.fuel)),
            ("the candidate's fuel", text::grouped(report.cost.candidate.fuel)),
        ]
    };
    let facts = |report| verdict(report).into_iter().chain(fuel(report));
    let differences = facts(recorded).zip(facts(now)).filter(|(then, now)| then != now);
    for ((name, then), (_, found)) in differences {
        let note = format!("{name} is {}, not {} as recorded", text::one_line(&found, 200), text::one_line(&then, 200));
        // Another compiler gives other code, which may still be right.
        if now.native.is_empty() || matches!(name, "outcome" | "pass") {
            checked.note(Finding::Differs, note);
        } else {
            checked
                .note(Finding::NotComparable, format!("{note}, but a native step built it, perhaps with other tools"));
        }
    }
}
