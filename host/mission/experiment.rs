//! The one path of an experiment, from a measured snapshot to the ledger.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::journal::Journal;
use super::judging::bench::Bench;
use super::judging::holdout::{self, Holdout};
use super::judging::measuring::Measurement;
use super::judging::noise;
use super::judging::policy::{Best, significant, why_not_a_pass};
use super::setup::{left_out, protect};
use super::{Inputs, Mission, message};
use crate::cancel::Cancel;
use crate::error::usage;
use crate::evaluation::Host;
use crate::history::{
    Advance, Decision, Effect, Experiment, Head, HoldoutAnswer, Id, Line, Mark, Provenance, Record, Segment, Snapshot,
    Transition,
};
use crate::text;
use crate::time::Time;
use crate::tree::Tree;

const MAX_DESCRIPTION: usize = 4096;

/// A mission with its lock held and its inputs read.
pub struct Lab<'a> {
    pub mission: &'a Mission,
    pub host: &'a Host,
    pub journal: Journal<'a>,
    pub inputs: Arc<Inputs>,
    pub holdout: Option<Holdout>,
    /// Where its commands measure, if it has any.
    pub bench: Option<Bench<'a>>,
    pub progress: Option<Progress>,
    /// A line for commit messages, below the subject.
    pub note: Option<String>,
}

/// Hears of each step of a long measurement.
pub type Progress = Arc<dyn Fn(&str) + Send + Sync>;

/// What an agent asks for, once it has seen the measurement.
#[derive(Clone, Debug)]
pub enum Wish {
    Keep,
    /// Also if it only equals the best, for this reason.
    KeepEqual(String),
    Discard,
}

/// Files in scope that are ready to be judged.
pub struct Attempt {
    pub description: String,
    pub snapshot: Snapshot,
    /// None for a baseline.
    pub parent: Option<Mark>,
    /// The report, or why there was nothing to evaluate.
    pub result: Result<Measurement, String>,
    /// With none, the policy alone decides.
    pub wish: Option<Wish>,
    pub provenance: Provenance,
}

impl Attempt {
    pub fn new(
        description: String,
        snapshot: Snapshot,
        parent: Option<Mark>,
        result: Result<Measurement, String>,
    ) -> Self {
        Self { description, snapshot, parent, result, wish: None, provenance: Provenance::default() }
    }
}

/// What becomes of an attempt, and why.
pub struct Ruling {
    pub decision: Decision,
    pub reason: String,
    equal_because: Option<String>,
    holdout: Option<HoldoutAnswer>,
}

/// Where an attempt came from, which decides what becomes of it.
pub struct Site {
    pub head: Head,
    /// The files in scope at `head`.
    pub committed: Snapshot,
    pub origin: Origin,
}

pub enum Origin {
    /// The user's checkout. `was_committed` says that somebody has committed the attempt.
    Checkout { staged: Snapshot, was_committed: bool },
    /// A run, which touches no checkout. If its branch is missing, that is made from `fork`.
    Run { id: String, iteration: u64, fork: Option<Id> },
}

pub struct Recorded {
    pub experiment: Experiment,
    /// Files that were edited during the evaluation, and so were not restored.
    pub left_alone: Vec<String>,
}

impl<'a> Lab<'a> {
    pub fn open(host: &'a Host, mission: &'a Mission, purpose: &str, cancel: &Cancel) -> Result<Self> {
        let names_nothing = mission.settings.scope.as_ref().map_or(mission.settings.candidate.is_none(), Vec::is_empty);
        if names_nothing && mission.left_out.is_none() {
            return Err(usage!("the mission {} lets nothing change; set `candidate` or `scope`", mission.name));
        }
        let journal = Journal::open(mission, purpose)?;
        if let Some(paths) = &mission.left_out {
            left_out::add(mission.repo()?, &mission.name, paths)?;
        }
        let (mut inputs, holdout) = (Inputs::read(mission, cancel)?, Holdout::read(mission)?);
        inputs.pinned.extend(holdout.as_ref().map(|holdout| (holdout::INPUT.to_owned(), holdout.pinned())));
        Ok(Self { mission, host, journal, inputs: inputs.into(), holdout, bench: None, progress: None, note: None })
    }

    pub fn line(&self, branch: &str) -> Option<&Line> {
        self.journal.state().lines.get(branch).filter(|line| line.base.is_some())
    }

    /// Why `branch` needs a new segment, if it does. Changed inputs are an error unless one is asked
    /// for, since whoever is being judged may have changed them.
    pub fn reason_for_segment(&self, branch: &str, asked: bool) -> Result<Option<String>> {
        let Some(line) = self.line(branch) else {
            return Ok(Some(format!("the first measurement on {branch}")));
        };
        let name = |input: &str| match line.segment.inputs.get(input).and_then(|pinned| pinned.as_object()) {
            Some(pinned) if input == protect::INPUT => {
                let paths: Vec<_> = self.inputs.protected.changed_since(pinned).map(String::as_str).collect();
                format!("{input} ({})", text::one_line(&paths.join(", "), 300))
            }
            _ => input.to_owned(),
        };
        let changed = self.inputs.changed_since(&line.segment.inputs).into_iter().map(name);
        let changed = changed.collect::<Vec<_>>().join(" and ");
        match (changed.is_empty(), asked) {
            (true, false) => Ok(None),
            (true, true) => Ok(Some("a new segment was asked for".into())),
            (false, true) => Ok(Some(format!("a new segment, after a change of {changed}"))),
            (false, false) => Err(usage!(
                "the mission's {changed} changed since the baseline on {branch}, so scores cannot be compared. \
                 Undo that, or add --new-segment to measure a new baseline"
            )),
        }
    }

    pub fn open_segment(&mut self, branch: &str, reason: String) -> Result<()> {
        let time = Time::now();
        let segment = Segment {
            number: self.journal.state().segments,
            time,
            branch: branch.to_owned(),
            folder: self.journal.new_id(time),
            reason,
            direction: self.mission.settings.direction,
            inputs: self.inputs.pinned.clone(),
        };
        self.journal.write(&Record::Segment(segment)).map(drop)
    }

    /// The files of the baseline, if there is one and the mission has builds that start from it.
    pub fn baseline_to_build(&self, line: Option<&Line>) -> Result<Option<Tree>> {
        let (repo, baseline) = (self.mission.repo()?, line.and_then(|line| line.baseline));
        let baseline = baseline.filter(|_| self.inputs.builds.is_some());
        baseline.map(|baseline| repo.contents(&repo.snapshot(baseline.tree)?, &self.mission.paths.mount)).transpose()
    }

    /// Decides, records, and then keeps or discards.
    pub fn conclude(&mut self, attempt: Attempt, site: &Site) -> Result<Recorded> {
        let experiment = self.prepare(attempt, site)?;
        let left_alone = self.journal.write(&Record::Experiment(Box::new(experiment.clone())))?;
        Ok(Recorded { experiment, left_alone })
    }

    /// Decides, and makes the record with the git objects that it names.
    pub fn prepare(&mut self, attempt: Attempt, site: &Site) -> Result<Experiment> {
        let Ruling { decision, reason, equal_because, holdout } = self.rule(&site.head.branch, &attempt)?;
        let (repo, state) = (self.mission.repo()?, self.journal.state());
        let line = state.lines.get(&site.head.branch).context("the branch has no segment")?;
        let (run, iteration, attempt_name) = match &site.origin {
            Origin::Checkout { .. } => (line.segment.folder.clone(), line.experiments, state.experiments.to_string()),
            // One ref for each experiment of a long run would slow down every git command.
            Origin::Run { id, iteration, .. } => (id.clone(), *iteration, format!("runs/{id}")),
        };
        let tree = repo.store(&attempt.snapshot)?;
        let (result, samples) =
            attempt.result.map_or((None, None), |measured| (Some(measured.report), measured.samples));
        let mut experiment = Experiment {
            number: state.experiments,
            segment: line.segment.number,
            run,
            iteration,
            time: Time::now(),
            description: text::clip(attempt.description, MAX_DESCRIPTION),
            parent: attempt.parent.map(|parent| parent.number),
            parent_tree: attempt.parent.map(|parent| parent.tree),
            tree,
            attempt: tree,
            attempt_ref: format!("refs/wasmeval/{}/{attempt_name}", self.mission.name),
            staged: self.commit_staged(&attempt.snapshot, site)?,
            result,
            samples,
            decision,
            reason,
            equal_because,
            given_up: matches!(attempt.wish, Some(Wish::Discard)),
            holdout,
            size: self.size_for_archive(&attempt.snapshot)?,
            provenance: attempt.provenance,
            effect: Effect::default(),
        };
        experiment.attempt = self.commit_attempt(&experiment, attempt.parent)?;
        experiment.effect = self.plan(&experiment, &attempt.snapshot, line, site)?;
        Ok(experiment)
    }

    fn size_for_archive(&self, snapshot: &Snapshot) -> Result<Option<u64>> {
        if !self.mission.settings.search.archive.iter().flatten().any(|name| name == "size") {
            return Ok(None);
        }
        let repo = self.mission.repo()?;
        snapshot.0.values().map(|entry| Ok(repo.blob(entry.id)?.bytes().len() as u64)).sum::<Result<_>>().map(Some)
    }

    /// What the policy decides.
    fn decide(&self, line: &Line, attempt: &Attempt) -> (Decision, String) {
        let Measurement { report, samples } = match (&attempt.result, attempt.parent) {
            (Ok(measurement), _) => measurement,
            (Err(reason), Some(_)) => return (Decision::Discard, reason.clone()),
            (Err(reason), None) => return (Decision::Baseline, reason.clone()),
        };
        if let Some(earlier) = attempt.provenance.repeats {
            return (Decision::Discard, format!("it repeats experiment {earlier}, and was not evaluated again"));
        } else if attempt.parent.is_some() {
            return self.mission.settings.keep().decide(Best::of(line), report, samples.as_ref());
        }
        let occasion = if line.experiments == 0 { &line.segment.reason } else { "the best so far, measured again" };
        let reason = match samples.as_ref().map(|samples| (samples.scores.len(), noise::spread(samples))) {
            _ if !report.pass => format!("{occasion}, but {}", why_not_a_pass(report)),
            None => occasion.to_owned(),
            Some((count, 0.0)) => format!("{occasion}; {count} measurements show no noise"),
            Some((count, spread)) => {
                let share = report
                    .score
                    .filter(|score| *score != 0.0)
                    .map(|score| significant(100.0 * spread / score.abs(), 2));
                let share = share.map(|share| format!(" ({share}%)")).unwrap_or_default();
                format!(
                    "{occasion}; {count} measurements have a standard deviation of {}{share}",
                    significant(spread, 2)
                )
            }
        };
        (Decision::Baseline, reason)
    }

    /// Asks the policy, and for a keep the holdout. A wish can turn a keep down, but never gets one for
    /// a failure or a loss.
    pub fn rule(&mut self, branch: &str, attempt: &Attempt) -> Result<Ruling> {
        let line = self.journal.state().lines.get(branch).context("the branch has no segment")?;
        let (decision, reason) = self.decide(line, attempt);
        let on_search = reason.clone();
        let mut is_as_good = attempt.result.as_ref().is_ok_and(|Measurement { report, samples }| {
            self.mission.settings.keep().is_as_good(Best::of(line), report, samples.as_ref())
        });
        let (mut decision, mut reason, mut equal_because) = match (decision, &attempt.wish) {
            (Decision::Keep, Some(Wish::Discard)) => {
                (Decision::Discard, format!("it was given up, although {reason}"), None)
            }
            (Decision::Discard, Some(Wish::KeepEqual(why))) if is_as_good && !why.trim().is_empty() => {
                let why = text::one_line(why, 300);
                (Decision::Keep, format!("{reason}, and it is kept on request: {why}"), Some(why))
            }
            _ => (decision, reason, None),
        };
        let holdout = if decision == Decision::Keep { self.consult_holdout(&attempt.snapshot, branch)? } else { None };
        match holdout {
            Some(HoldoutAnswer::Passed) => reason += ", and it holds up on the holdout",
            Some(HoldoutAnswer::Refused) => {
                reason = format!("the holdout refused it, although {on_search}");
                (decision, equal_because, is_as_good) = (Decision::Discard, None, false);
            }
            None => {}
        }
        if decision == Decision::Discard && matches!(attempt.wish, Some(Wish::Keep | Wish::KeepEqual(_))) {
            let or_else = if is_as_good { ", or give a reason to keep an equal score" } else { "" };
            return Err(usage!("this cannot be kept: {reason}. Nothing was changed; discard it{or_else}"));
        }
        Ok(Ruling { decision, reason, equal_because, holdout })
    }

    /// The commit under `refs/wasmeval/`. Its first parent is the attempt that it changed, so
    /// `git show` gives its diff. Further parents only keep things alive.
    fn commit_attempt(&self, experiment: &Experiment, parent: Option<Mark>) -> Result<Id> {
        let repo = self.mission.repo()?;
        let before = match self.journal.last_of_group() {
            Some(last) => Some(last.attempt),
            None => repo.resolve(&experiment.attempt_ref)?,
        };
        let mut parents: Vec<Id> = parent.map(|parent| parent.attempt).into_iter().chain(before).collect();
        parents.dedup();
        parents.extend(experiment.staged);
        repo.commit_tree(experiment.tree, &parents, &self.message(experiment, &experiment.description))
    }

    /// Keep and discard both replace what is staged in scope, which must not be lost either.
    fn commit_staged(&self, snapshot: &Snapshot, site: &Site) -> Result<Option<Id>> {
        let (repo, Origin::Checkout { staged, .. }) = (self.mission.repo()?, &site.origin) else { return Ok(None) };
        if site.committed.edits_to(staged).iter().all(|(path, entry)| entry.is_none() || *entry == snapshot.get(path)) {
            return Ok(None);
        }
        repo.commit_tree(repo.store(staged)?, &[], "What was staged, which was not what was scored\n").map(Some)
    }

    fn plan(&self, experiment: &Experiment, snapshot: &Snapshot, line: &Line, site: &Site) -> Result<Effect> {
        let repo = self.mission.repo()?;
        let Site { head, committed, origin } = site;
        let mut effect = Effect { head: head.commit, ..Effect::default() };
        let commit = |parent, files: &Snapshot, subject: &str| -> Result<Option<Advance>> {
            let to = repo.commit_change(parent, committed, files, &self.message(experiment, subject))?;
            Ok(Some(Advance { branch: head.branch.clone(), to }))
        };
        let transition = |from: &Snapshot, to: &Snapshot| -> Result<Option<Transition>> {
            Ok(if from == to { None } else { Some(Transition { from: repo.store(from)?, to: repo.store(to)? }) })
        };
        match (experiment.decision, origin) {
            (Decision::Baseline, Origin::Run { fork, .. }) if head.commit.is_none() => {
                effect.advance = match fork {
                    Some(fork) if committed == snapshot => Some(Advance { branch: head.branch.clone(), to: *fork }),
                    _ => commit(*fork, snapshot, "Start from the files in the checkout")?,
                };
            }
            (Decision::Keep, _) => {
                effect.advance = commit(head.commit, snapshot, &experiment.description)?;
                match origin {
                    Origin::Checkout { staged, .. } => effect.index = transition(staged, snapshot)?,
                    Origin::Run { .. } => repo.require_not_checked_out(&head.branch)?,
                }
            }
            (Decision::Discard, Origin::Checkout { staged, was_committed }) => {
                let kept = repo.snapshot(line.base.context("the segment has no baseline")?.tree)?;
                let reverts = *was_committed && *committed != kept;
                if reverts {
                    effect.advance = commit(head.commit, &kept, &format!("Revert: {}", experiment.description))?;
                }
                // What was staged of the kept files stays staged.
                let mut unstaged = staged.clone();
                for (path, entry) in staged.edits_to(&kept) {
                    unstaged.set(path, if reverts { entry } else { committed.get(path) });
                }
                effect.index = transition(staged, &unstaged)?
                    .filter(|_| reverts || experiment.given_up || experiment.result.is_some());
                effect.files = transition(snapshot, &kept)?;
            }
            _ => {}
        }
        if matches!(origin, Origin::Checkout { .. }) {
            effect.checkout = Some(repo.checkout_name());
        }
        Ok(effect)
    }

    fn message(&self, experiment: &Experiment, description: &str) -> String {
        let mut trailers = vec![
            ("Mission", self.mission.name.clone()),
            ("Experiment", experiment.number.to_string()),
            ("Decision", experiment.decision.name().to_owned()),
        ];
        trailers.extend(experiment.score().map(|score| ("Score", text::number(score))));
        let message = message::compose(description, &experiment.summary(), &trailers);
        let Some(note) = &self.note else { return message };
        message.replacen("\n\n", &format!("\n\n{}\n\n", text::one_line(note, MAX_DESCRIPTION)), 1)
    }
}
