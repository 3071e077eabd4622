//! Measures a snapshot: once, or where scores vary, in turn with the best until the answer is clear.

use anyhow::Result;

use super::holdout::Holdout;
use super::inputs::Round;
use super::noise::{self, Answer, BASELINE_SAMPLES, Noise};
use crate::evaluation::{Evaluation, Party, Report};
use crate::history::{Mark, Samples, Snapshot};
use crate::mission::experiment::Lab;
use crate::sandbox::{Outcome, RandomKey};
use crate::seed::Seed;
use crate::tree::Tree;

/// A best that fails this often before its first score is broken, and not just flaky.
const MAX_FALSE_STARTS: usize = 3;

#[derive(Clone, Debug)]
pub struct Measurement {
    pub report: Report,
    pub samples: Option<Samples>,
}

impl From<Report> for Measurement {
    fn from(report: Report) -> Self {
        Self { report, samples: None }
    }
}

/// What is the same for all evaluations of one measurement.
struct Series {
    /// The files that builds start from.
    baseline: Tree,
    /// What fresh seeds come from, if each round has one.
    seeds: Option<u128>,
}

impl Series {
    fn seed(&self, round: usize) -> Option<Seed> {
        self.seeds.map(|seed| Seed(RandomKey { seed, purpose: "round", index: round as u64 }.as_seed()))
    }
}

impl Lab<'_> {
    /// Evaluates what git has stored, so that what is kept is what was scored. `branch` has the
    /// segment that it belongs to, and is None for the baseline of a new one.
    pub fn measure(&mut self, snapshot: &Snapshot, branch: Option<&str>) -> Result<Measurement> {
        let measured = self.sample(snapshot, branch);
        self.release_bench()?;
        measured
    }

    /// Gives a checkout its own files back.
    pub fn release_bench(&mut self) -> Result<()> {
        self.bench.as_mut().map_or(Ok(()), |bench| bench.release(&mut self.journal))
    }

    /// One evaluation on the holdout. The bench must be released afterwards.
    pub fn evaluate_apart(
        &mut self,
        snapshot: &Snapshot,
        branch: &str,
        holdout: &Holdout,
        seed: Seed,
    ) -> Result<Report> {
        self.tell("the holdout");
        let evaluation = holdout.of(&self.inputs.evaluation(self.files(snapshot)?), seed);
        let baseline = self.baseline_to_build(self.line(branch))?.unwrap_or_default();
        self.judge(snapshot, evaluation, Round { skips_checks: true, ..Round::of_experiment(&baseline) })
    }

    /// Whether evaluations may run side by side, and one is enough.
    pub fn measures_at_once(&self) -> bool {
        self.bench.is_none() && self.mission.settings.keep().noise.is_none() && !self.mission.settings.is_timed()
    }

    fn sample(&mut self, snapshot: &Snapshot, branch: Option<&str>) -> Result<Measurement> {
        let (keep, line) = (self.mission.settings.keep(), branch.and_then(|branch| self.line(branch)));
        let index = self.journal.state().experiments;
        let seeds = RandomKey { seed: self.mission.settings.seed.0, purpose: "experiment", index }.as_seed();
        let series = Series {
            baseline: self.baseline_to_build(line)?.map_or_else(|| self.files(snapshot), Ok)?,
            seeds: keep.noise.is_some_and(|noise| noise.many_seeds).then_some(seeds),
        };
        let (best, baseline) = (line.and_then(|line| line.best()), line.and_then(|line| line.baseline));
        let first = self.evaluate(snapshot, &series, 0, true)?;
        let (Some(test), true, Some(score)) = (keep.noise, first.pass, first.score) else { return Ok(first.into()) };
        let Some((best, to_beat)) = best.and_then(|best| Some((best, best.score?))) else {
            return self.repeat(snapshot, &series, first);
        };
        let baseline = baseline.map(|baseline| self.journal.history().experiment_at(baseline.offset)).transpose()?;
        let exact = !test.many_seeds
            && baseline.and_then(|baseline| baseline.samples).is_some_and(|samples| noise::is_steady(&samples));
        if best.tree == self.mission.repo()?.store(snapshot)? || (exact && keep.direction.gain(score, to_beat) <= 0.0) {
            return Ok(first.into());
        }
        self.compare(snapshot, best, &series, first, test, exact)
    }

    /// With nothing to compare it with, a few measurements show how much the score varies.
    fn repeat(&mut self, snapshot: &Snapshot, series: &Series, first: Report) -> Result<Measurement> {
        let mut reports = vec![first];
        for round in 1..BASELINE_SAMPLES {
            self.tell(&format!("measurement {} of {BASELINE_SAMPLES}", round + 1));
            match self.evaluate(snapshot, series, round, false)? {
                report if report.pass && report.score.is_some() => reports.push(report),
                failed => return Ok(failed.into()),
            }
        }
        let scores = reports.iter().filter_map(|report| report.score).collect();
        let seeds = (0..BASELINE_SAMPLES).filter_map(|round| series.seed(round)).collect();
        Ok(averaged(reports, Samples { scores, seeds, ..Samples::default() }))
    }

    /// The order is A B, B A, A B, so that a drift of the machine favours neither.
    fn compare(
        &mut self,
        snapshot: &Snapshot,
        best: Mark,
        series: &Series,
        first: Report,
        test: Noise,
        exact: bool,
    ) -> Result<Measurement> {
        let (rival, direction) = (self.mission.repo()?.snapshot(best.tree)?, self.mission.settings.direction);
        let (mut samples, mut reports) = (Samples { exact, ..Samples::default() }, Vec::new());
        for round in 0..2 * test.max_pairs {
            self.tell(&format!("pair {} of at most {}", samples.best.len() + 1, test.max_pairs));
            let before = (round % 2 == 1).then(|| self.evaluate(&rival, series, round, false)).transpose()?;
            let own = if round == 0 { first.clone() } else { self.evaluate(snapshot, series, round, false)? };
            let Some(score) = own.score.filter(|_| own.pass) else { return Ok(own.into()) };
            let other = before.map_or_else(|| self.evaluate(&rival, series, round, false), Ok)?;
            if let Some(other) = other.score.filter(|_| other.pass) {
                samples.scores.push(score);
                samples.best.push(other);
                samples.seeds.extend(series.seed(round));
                reports.push(own);
            }
            if samples.best.is_empty() && round + 1 == MAX_FALSE_STARTS {
                return Ok(Measurement { report: first, samples: Some(samples) });
            } else if test.answer(direction, &samples) != Answer::NotYet {
                break;
            }
        }
        let mut measurement = averaged(reports, samples);
        (measurement.report.checks, measurement.report.native) = (first.checks, first.native);
        Ok(measurement)
    }

    fn evaluate(&mut self, snapshot: &Snapshot, series: &Series, round: usize, with_checks: bool) -> Result<Report> {
        let mut evaluation = self.inputs.evaluation(self.files(snapshot)?);
        evaluation.seed = series.seed(round).map_or(evaluation.seed, |seed| seed.0);
        self.judge(snapshot, evaluation, Round { skips_checks: !with_checks, ..Round::of_experiment(&series.baseline) })
    }

    fn judge(&mut self, snapshot: &Snapshot, evaluation: Evaluation, round: Round<'_>) -> Result<Report> {
        let Some(bench) = &mut self.bench else { return self.inputs.judge(self.host, evaluation, round) };
        bench.hold(snapshot, &mut self.journal)?;
        let shell = Some((&bench.shell, bench.repo()?.root.path.as_path()));
        let report = self.inputs.judge(self.host, evaluation, Round { shell, ..round })?;
        Ok(match bench.disturbance(&self.inputs.protected)? {
            Some(fault) => {
                Report { native: report.native, ..Report::failed(Party::Candidate, Outcome::Error.because(fault)) }
            }
            None => report,
        })
    }

    /// A snapshot as guests see it.
    pub fn files(&self, snapshot: &Snapshot) -> Result<Tree> {
        if !self.mission.has_guests() {
            return Ok(Tree::default());
        }
        self.mission.repo()?.contents(snapshot, &self.mission.paths.mount)
    }

    fn tell(&self, step: &str) {
        self.progress.iter().for_each(|progress| progress(step));
    }
}

/// The first of `reports`, with the mean of each figure.
pub fn averaged(mut reports: Vec<Report>, samples: Samples) -> Measurement {
    let mut metrics = reports[0].metrics.clone();
    for (name, value) in &mut metrics {
        *value =
            noise::score(&reports.iter().filter_map(|report| report.metrics.get(name).copied()).collect::<Vec<_>>());
    }
    let report = Report { score: Some(noise::score(&samples.scores)), metrics, ..reports.swap_remove(0) };
    Measurement { report, samples: Some(samples) }
}
