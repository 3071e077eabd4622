//! `run`: the unattended loop, and the ways in which it starts and stops.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::mutators::Choice;
use super::opening::Opening;
use super::scribe::{Observer, Scribe};
use super::{Search, require_features, with_search};
use crate::cancel::Cancel;
use crate::error::{ErrorKind, usage};
use crate::evaluation::Host;
use crate::history::{End, Experiment, Head, History, Mark, Record, Repo, Run, RunEnd, RunState};
use crate::mission::Mission;
use crate::mission::experiment::{Lab, Origin, Site};
use crate::mission::judging::bench::Bench;
use crate::mission::judging::commands::Shell;
use crate::mutator::Mutator;
use crate::time::Time;

/// A run ends when this many proposals in a row give nothing to evaluate.
const MAX_BARREN: u64 = 20;

/// How often a run looks for its deadline and for a request to stop.
const WATCH_INTERVAL: Duration = Duration::from_millis(20);

/// How long `cancel` waits to see the run stop.
const CANCEL_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Bounds {
    pub max_runtime: Option<Duration>,
    pub iterations: Option<u64>,
    pub target: Option<f64>,
    /// How many iterations without a gain end the run.
    pub patience: Option<u64>,
    /// What its models may take.
    pub max_tokens: Option<u64>,
    pub max_cost: Option<f64>,
}

pub enum Start {
    /// `jobs` is how many proposals are tried at once.
    New { bounds: Bounds, jobs: usize, new_segment: bool, choice: Box<Choice> },
    /// Go on with the latest run, under the bounds that it began with.
    Resume,
}

pub fn run(
    host: &Host,
    mission: &Mission,
    mutator: &dyn Mutator,
    start: Start,
    cancel: &Cancel,
    observe: Observer<'_>,
) -> Result<RunState> {
    if let Start::New { bounds: Bounds { max_runtime: None, iterations: None, .. }, .. } = start {
        return Err(usage!("a run needs a bound; give --max-runtime, --iterations or both"));
    }
    let mut lab = Lab::open(host, mission, "a run", cancel)?;
    let (repo, branch) = (mission.repo()?, mission.run_branch());
    repo.require_not_checked_out(&branch)?;
    repo.require_room_for(&branch)?;
    // A resumed run cannot open a segment, and says so itself.
    let asked = match start {
        Start::New { new_segment, .. } => new_segment,
        Start::Resume => lab.reason_for_segment(&branch, false).is_err(),
    };
    let opening = Opening::find(&lab, &branch, asked)?;
    let bench = Shell::new(mission)?.map(|shell| Bench::in_worktree(mission, shell, &lab.inputs.protected, cancel));
    lab.bench = bench.transpose()?;
    match start {
        Start::New { bounds, jobs, choice, .. } => begin(&mut lab, &bounds, jobs, mutator, &choice)?,
        Start::Resume => resume(&mut lab, opening.new_segment.as_deref())?,
    }

    let Run { id, deadline_at, .. } = current(&lab)?.run.clone();
    let request = lab.journal.history().cancel_request(&id);
    // A request that came too late for this run's last sitting is not meant for this one.
    let _ = std::fs::remove_file(&request);
    let ended = watching(&request, deadline_at, cancel, || work(&mut lab, opening, mutator, cancel, observe));
    let _ = std::fs::remove_file(&request);
    let reason = match ended {
        Err(error) if ErrorKind::of(&error) != ErrorKind::Cancelled => {
            // After a fault, the ledger is left for recovery.
            if ErrorKind::of(&error) == ErrorKind::Usage && lab.journal.state().unfinished.is_empty() {
                let message = Some(crate::text::one_line(&format!("{error:#}"), 1000));
                lab.journal.write(&Record::RunEnd(RunEnd {
                    run: id,
                    time: Time::now(),
                    reason: End::Error,
                    message,
                }))?;
            }
            return Err(error);
        }
        Ok(Some(reason)) => reason,
        _ if deadline_at.is_some_and(|deadline| Time::now() >= deadline) => End::Deadline,
        _ => End::Cancelled,
    };
    lab.journal.write(&Record::RunEnd(RunEnd { run: id, time: Time::now(), reason, message: None }))?;
    current(&lab).cloned()
}

/// Asks the mission's run to stop, and waits for that. None if no run is going.
///
/// It needs no settings, since a mistake in those must not make a run unstoppable.
pub fn cancel(start: &Path, mission: Option<&str>) -> Result<Option<RunState>> {
    let Some((repo, name)) = crate::mission::setup::find::by_ledger(start, mission)? else { return Ok(None) };
    let history = History::read(&repo, &name)?;
    let Some(going) = history.state.latest_run.as_ref().filter(|run| run.end.is_none() && history.is_busy()) else {
        return Ok(None);
    };
    let request = history.cancel_request(&going.run.id);
    let started = Instant::now();
    while history.is_busy() && started.elapsed() < CANCEL_PATIENCE {
        std::fs::write(&request, "").with_context(|| format!("cannot write {}", request.display()))?;
        std::thread::sleep(WATCH_INTERVAL);
    }
    if !history.is_busy() {
        let _ = std::fs::remove_file(&request);
    }
    Ok(History::read(&repo, &name)?.state.latest_run)
}

fn current<'a>(lab: &'a Lab<'_>) -> Result<&'a RunState> {
    lab.journal.state().latest_run.as_ref().context("the run is not in the ledger")
}

fn begin(lab: &mut Lab<'_>, bounds: &Bounds, jobs: usize, mutator: &dyn Mutator, choice: &Choice) -> Result<()> {
    let started_at = Time::now();
    if let Some(dead) = lab.journal.state().latest_run.as_ref().filter(|run| run.end.is_none()) {
        let end = RunEnd { run: dead.run.id.clone(), time: started_at, reason: End::Interrupted, message: None };
        lab.journal.write(&Record::RunEnd(end))?;
    }
    let Mission { folder, settings, .. } = lab.mission;
    let run = Run {
        id: lab.journal.new_id(started_at),
        mission_folder: if folder.is_empty() { ".".into() } else { folder.clone() },
        evaluator: settings.evaluator.text().to_owned(),
        mutator: mutator.name(),
        mutator_flags: serde_json::from_value(serde_json::to_value(choice)?)?,
        branch: lab.mission.run_branch(),
        started_at,
        deadline_at: bounds.max_runtime.map(|runtime| started_at.after(runtime)),
        max_iterations: bounds.iterations,
        target: bounds.target,
        patience: bounds.patience,
        max_tokens: bounds.max_tokens,
        max_cost: bounds.max_cost,
        jobs,
    };
    lab.journal.write(&Record::Run(run)).map(drop)
}

fn resume(lab: &mut Lab<'_>, new_segment: Option<&str>) -> Result<()> {
    let Some(latest) = &lab.journal.state().latest_run else {
        return Err(usage!("there is no run to resume; start one with --max-runtime or --iterations"));
    };
    let (run, start_anew) = (latest.run.id.clone(), "start a new one with --max-runtime or --iterations");
    let last = lab.line(&latest.run.branch).and_then(|line| line.latest);
    let last = last.map(|offset| lab.journal.history().experiment_at(offset)).transpose()?;
    if let Some(end) = latest.end.filter(|end| !matches!(end, End::Cancelled | End::Error)) {
        return Err(usage!("the run {run} ended because {}; {start_anew}", end.explanation()));
    } else if (new_segment.is_some() || last.is_none_or(|last| last.run != run)) && latest.iteration.is_some() {
        return Err(usage!(
            "the mission, its branch or your checkout has changed since the run {run} stopped; {start_anew}"
        ));
    }
    lab.journal.write(&Record::Resume { run, time: Time::now() }).map(drop)
}

/// Returns the recorded condition that ended the run, or none if it was told to stop.
fn work(
    lab: &mut Lab<'_>,
    opening: Opening,
    mutator: &dyn Mutator,
    cancel: &Cancel,
    observe: Observer<'_>,
) -> Result<Option<End>> {
    if current(lab)?.iteration.is_none() {
        let run = current(lab)?.run.id.clone();
        let baseline = opening.measure(lab, run)?;
        observe(&baseline.experiment, lab.journal.state());
    }
    let run = current(lab)?.run.clone();
    if let Some(base) = lab.line(&run.branch).and_then(|line| line.best()) {
        require_features(&lab.mission.settings, &lab.journal.history().experiment_at(base.offset)?)?;
    }
    // Commands read their files from git.
    let _holding = lab.bench.is_none().then_some(lab.mission.repo()?).map(Repo::hold_objects);
    let mut scribe = Scribe::new(lab, observe);
    with_search(lab, mutator, cancel, |lab, search| {
        let ended = iterate(lab, &run, search, &mut scribe, cancel);
        let end = scribe.commit(lab).and(ended)?;
        if end.is_some() {
            search.finish(lab.journal.history());
        }
        Ok(end)
    })
}

fn iterate(
    lab: &mut Lab<'_>,
    run: &Run,
    search: &mut Search<'_>,
    scribe: &mut Scribe<'_>,
    cancel: &Cancel,
) -> Result<Option<End>> {
    loop {
        let end = condition_met(lab)?;
        if cancel.is_cancelled() {
            return Ok(end);
        } else if end.is_none() {
            search.ask(lab)?;
        }
        if !search.is_ready_by(scribe.due) {
            scribe.commit(lab)?;
        }
        // Proposals that are under way are paid for, so they are judged even when a condition is met.
        let iteration = current(lab)?.iteration.unwrap_or(0) + 1;
        let Some(attempt) = search.take(lab, iteration)? else { return Ok(end) };
        let experiment = lab.prepare(attempt, &site(lab, run, iteration)?)?;
        scribe.record(lab, &experiment)?;
        require_price(run, &experiment)?;
        let offset = lab.line(&run.branch).and_then(|line| line.latest).context("the run has no baseline")?;
        search.note(Mark::new(offset, &experiment), experiment);
    }
}

/// A budget that cannot be kept must not look as if it were.
fn require_price(run: &Run, experiment: &Experiment) -> Result<()> {
    match experiment.provenance.spent.as_ref().filter(|spent| spent.cost.is_none() && spent.tokens() > 0) {
        Some(spent) if run.max_cost.is_some() => Err(usage!(
            "--max-cost cannot be kept, since `{}` has no price; give it one in your config.toml, or use --max-tokens",
            crate::text::one_line(&spent.model, 100)
        )),
        _ => Ok(()),
    }
}

/// The run's branch, which nobody else may have touched.
fn site(lab: &Lab<'_>, run: &Run, iteration: u64) -> Result<Site> {
    let repo = lab.mission.repo()?;
    let line = lab.line(&run.branch).context("the run has no baseline")?;
    let head = match lab.journal.last_of_group() {
        Some(_) => Head { branch: run.branch.clone(), commit: line.head },
        None => repo.branch(&run.branch)?,
    };
    let committed = repo.snapshot(line.base.context("the run has no baseline")?.tree)?;
    if head.commit != line.head
        && (head.commit.is_none() || repo.committed(head.commit, lab.mission.scope())? != committed)
    {
        return Err(usage!("the branch {} was changed under the run; start a new run to go on from it", run.branch));
    }
    Ok(Site { head, committed, origin: Origin::Run { id: run.id.clone(), iteration, fork: None } })
}

fn condition_met(lab: &Lab<'_>) -> Result<Option<End>> {
    let RunState { run, iteration, since_gain, barren, tokens, cost, .. } = current(lab)?;
    let best = lab.line(&run.branch).and_then(|line| line.best()?.score);
    let direction = lab.mission.settings.direction();
    let conditions = [
        (End::Target, best.zip(run.target).is_some_and(|(best, target)| direction.gain(best, target) >= 0.0)),
        (End::Budget, tokens.zip(run.max_tokens).is_some_and(|(tokens, most)| tokens >= most)),
        (End::Budget, cost.zip(run.max_cost).is_some_and(|(cost, most)| cost >= most)),
        (End::MutatorFailing, *barren >= MAX_BARREN),
        (End::Iterations, run.max_iterations.is_some_and(|limit| iteration.unwrap_or(0) >= limit)),
        (End::Patience, run.patience.is_some_and(|patience| *since_gain >= patience)),
        (End::Deadline, run.deadline_at.is_some_and(|deadline| Time::now() >= deadline)),
    ];
    Ok(conditions.into_iter().find(|(_, is_met)| *is_met).map(|(end, _)| end))
}

/// Runs `work`, and cancels it when the deadline passes or the file `request` appears.
pub fn watching<T>(request: &Path, deadline: Option<Time>, cancel: &Cancel, work: impl FnOnce() -> T) -> T {
    std::thread::scope(|scope| {
        let (_while_working, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(WATCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if request.exists() || deadline.is_some_and(|deadline| Time::now() >= deadline) {
                    cancel.cancel();
                }
            }
        });
        work()
    })
}
