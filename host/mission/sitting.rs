//! One experiment on the user's checkout, from reading its files to the record.

use std::time::SystemTime;

use anyhow::{Context, Result};

use super::baseline::{self, Baseline};
use super::checkout::Checkout;
use super::experiment::{Attempt, Commits, Lab, Origin, Site, Wish};
use super::judging::bench::Bench;
use super::judging::commands::Shell;
use super::judging::fresh_clone::Edit;
use super::judging::measuring::Measurement;
use super::judging::noise;
use super::judging::policy::Best;
use super::trial::Trial;
use super::{Mission, Recorded};
use crate::error::usage;
use crate::evaluation::Host;
use crate::history::{Decision, Experiment, Head, Id, Mark, Snapshot};
use crate::mutator::regions;
use crate::tree::Blob;

/// A checkout with its mission's lock held, and the files in it that are to be judged.
pub struct Sitting<'a> {
    pub lab: Lab<'a>,
    trial: Trial,
    /// The checkout's branch, as it was when the files were read.
    pub head: Head,
    pub checkout: Checkout,
    commits: Commits,
    /// With a reason for a new segment, the checkout's files are its baseline.
    new_segment: Option<String>,
    /// The baseline that was recorded on the way.
    baseline: Option<Experiment>,
}

/// Goes to the mission's branch, and reads the files in scope.
pub fn enter(mission: &Mission) -> Result<(Head, Checkout)> {
    let repo = mission.repo()?;
    repo.require_calm()?;
    // Switching changes no file, so whatever is wrong with them is found first.
    let checkout = mission.checkout(repo.head_commit()?);
    if let (Some(branch), Ok(_)) = (&mission.settings.branch, &checkout) {
        repo.switch_in_place(branch)?;
    }
    Ok((repo.head()?, checkout?))
}

impl<'a> Sitting<'a> {
    /// Where the baseline has to be other files than those in the checkout, this records it first.
    pub fn open(host: &'a Host, mission: &'a Mission, trial: &Trial, measures: bool) -> Result<Self> {
        let (mut lab, read_at) = (Lab::open(host, mission, "an experiment", &trial.cancel)?, SystemTime::now());
        let shell = if measures { Shell::new(mission)? } else { None };
        let (head, mut checkout) = enter(mission)?;
        let base = lab.line(&head.branch).and_then(|line| line.base);
        let has_failed = measures && base.is_some_and(|base| !base.passed);
        // A discard before any measurement leaves a baseline that is only a place to return to.
        let is_unmeasured = match base.filter(|_| has_failed) {
            Some(base) => lab.journal.history().experiment_at(base.offset)?.result.is_none(),
            None => false,
        };
        let asked = match base {
            Some(_) if !measures && !trial.new_segment => None,
            _ => lab.reason_for_segment(&head.branch, trial.new_segment || is_unmeasured)?,
        };
        let Baseline { files, commit, mut new_segment, commits } =
            baseline::choose(&lab, trial, &head, &mut checkout, asked)?;
        if has_failed && shell.is_some() && files == checkout.files {
            new_segment.get_or_insert("a baseline that failed, measured again".into());
        }
        checkout.remember_left_out(mission)?;

        (lab.progress, lab.note) = (trial.progress.clone(), trial.note.clone());
        let mut sitting = Self { lab, trial: trial.clone(), head, checkout, commits, new_segment, baseline: None };
        sitting.use_shell(shell, read_at);
        if let Some(reason) = sitting.new_segment.take_if(|_| files != sitting.checkout.files) {
            sitting.record_baseline(files, commit, reason, measures)?;
        }
        Ok(sitting)
    }

    /// The checkout's files were read after `read_at`.
    pub fn use_shell(&mut self, shell: Option<Shell>, read_at: SystemTime) {
        let Checkout { selection, files } = &self.checkout;
        let bench = |shell| Bench::in_place(self.lab.mission, self.trial.time(shell), files.clone(), read_at);
        self.lab.bench = shell.map(|shell| bench(shell).sparing(selection.staged.overlooked.clone()));
    }

    pub fn parent(&self) -> Option<Mark> {
        self.lab.line(&self.head.branch).filter(|_| self.new_segment.is_none())?.base
    }

    pub fn segment(&self) -> Result<u64> {
        Ok(self.lab.line(&self.head.branch).context("the branch has no segment")?.segment.number)
    }

    pub fn tree(&self) -> Result<Id> {
        self.lab.mission.repo()?.store(&self.checkout.files)
    }

    pub fn is_unchanged(&self) -> Result<bool> {
        Ok(self.parent().map(|parent| parent.tree) == Some(self.tree()?))
    }

    /// Why the edit may not be judged, if it leaves the editable regions.
    pub fn trespass(&self) -> Result<Option<String>> {
        let (repo, Some(parent)) = (self.lab.mission.repo()?, self.parent().filter(|_| !self.trial.ignores_markers))
        else {
            return Ok(None);
        };
        let before = repo.snapshot(parent.tree)?;
        for (path, after) in before.edits_to(&self.checkout.files) {
            let Some(old) = before.get(path) else { continue };
            let (old, new) = (repo.blob(old.id)?, after.map(|entry| repo.blob(entry.id)).transpose()?);
            if let Err(reason) = regions::check_file(path, old.bytes(), new.as_ref().map(Blob::bytes)) {
                return Ok(Some(reason));
            }
        }
        Ok(None)
    }

    /// Measures the checkout's files. With `may_keep_equal`, a score that only equals the best may be kept later.
    pub fn measure(&mut self, may_keep_equal: bool) -> Result<Measurement> {
        let files = self.checkout.files.clone();
        let mut measured = self.measure_files(&files, self.new_segment.is_some())?;
        let Some(parent) = self.parent().filter(|_| self.lab.bench.is_some() && measured.report.pass) else {
            return Ok(measured);
        };
        if let Some(reason) = self.reason_to_measure_again(parent, &measured)? {
            let commit = self.lab.line(&self.head.branch).and_then(|line| line.head);
            self.record_baseline(self.lab.mission.repo()?.snapshot(parent.tree)?, commit, reason, true)?;
            measured = self.measure_files(&files, false)?;
        }
        let line = self.lab.line(&self.head.branch).context("the branch has no segment")?;
        let (keep, best, parent) = (self.lab.mission.settings.keep(), Best::of(line), line.base.unwrap_or(parent));
        let Measurement { report, samples } = &measured;
        let may_be_kept = keep.decide(best, report, samples.as_ref()).0 == Decision::Keep
            || (may_keep_equal && keep.is_as_good(best, report, samples.as_ref()));
        if let Some(shell) =
            Shell::new(self.lab.mission)?.filter(|_| may_be_kept).filter(|_| self.tree().ok() != Some(parent.tree))
        {
            let edit = Edit { branch: &self.head.branch, parent, files: &files, measured: &measured };
            self.lab.require_fresh_clone_works(edit, self.trial.time(shell), &self.trial.cancel)?;
        }
        Ok(measured)
    }

    fn measure_files(&mut self, files: &Snapshot, is_baseline: bool) -> Result<Measurement> {
        let measured = self.lab.measure(files, (!is_baseline).then_some(&self.head.branch));
        if self.lab.bench.is_some() {
            self.checkout.remember_outputs(self.lab.mission)?;
        }
        measured
    }

    /// A command depends on more than a segment pins, so what was recorded of `parent` may be out of date.
    fn reason_to_measure_again(&mut self, parent: Mark, measured: &Measurement) -> Result<Option<String>> {
        if !parent.passed {
            let files = self.lab.mission.repo()?.snapshot(parent.tree)?;
            let passes_now = self.lab.evaluate_once(&files, &self.head.branch)?.pass;
            return Ok(passes_now.then(|| "a baseline that had failed passes now".into()));
        }
        let steady = measured.samples.as_ref().filter(|samples| noise::is_steady(samples));
        self.lab.drift(&self.head.branch, steady.and_then(|samples| samples.best.first().copied()))
    }

    /// Opens a segment with other files than those in the checkout, which stand at `commit`.
    fn record_baseline(&mut self, files: Snapshot, commit: Option<Id>, reason: String, measures: bool) -> Result<()> {
        let result =
            if measures { Ok(self.measure_files(&files, true)?) } else { Err("it was not measured".to_owned()) };
        let attempt = Attempt::new("the files before the edit".into(), files, None, result);
        let mut site = self.site()?;
        site.head.commit = commit;
        self.open_segment(reason, &attempt)?;
        self.baseline = Some(self.lab.conclude(attempt, &site)?.experiment);
        Ok(())
    }

    fn open_segment(&mut self, mut reason: String, baseline: &Attempt) -> Result<()> {
        let earlier = self.lab.line(&self.head.branch).or(self.lab.journal.state().latest_line());
        let report = baseline.result.as_ref().ok().map(|it| &it.report);
        if let Some(comparison) =
            earlier.zip(report).and_then(|(line, report)| baseline::comparison(&self.lab, line, report))
        {
            reason += &format!("; {comparison}");
        }
        self.lab.open_segment(&self.head.branch, reason)
    }

    pub fn attempt(&self, result: Result<Measurement, String>, wish: Option<Wish>) -> Attempt {
        let (description, files) = (self.trial.description.clone(), self.checkout.files.clone());
        Attempt { wish, ..Attempt::new(description, files, self.parent(), result) }
    }

    pub fn conclude(&mut self, result: Result<Measurement, String>, wish: Option<Wish>) -> Result<Recorded> {
        let attempt = self.attempt(result, wish);
        // The holdout takes time too, so it is asked now. Its answer is stored.
        if self.lab.holdout.is_some() && attempt.parent.is_some() {
            self.lab.rule(&self.head.branch, &attempt)?;
        }
        let (site, left_out) = (self.site()?, self.left_out()?);
        if let Some(reason) = self.new_segment.take() {
            self.open_segment(reason, &attempt)?;
        }
        let recorded = self.lab.conclude(attempt, &site)?;
        Ok(Recorded { left_out, baseline: self.baseline.take().map(Box::new), ..recorded })
    }

    /// An evaluation can take minutes, during which people go on using git.
    fn site(&self) -> Result<Site> {
        let (repo, scope, then) = (self.lab.mission.repo()?, self.lab.mission.scope(), &self.head);
        repo.require_calm()?;
        let (head, committed) = (repo.head()?, self.checkout.selection.committed.clone());
        if head != *then && (head.branch != then.branch || repo.committed(head.commit, scope)? != committed) {
            return Err(usage!("HEAD moved during the evaluation, so nothing was recorded or changed; try again"));
        }
        let (mut staged, at_start) = (repo.staged(scope)?.files, &self.checkout.selection.staged);
        at_start.overlooked.iter().for_each(|path| staged.set(path, at_start.files.get(path)));
        Ok(Site { head, committed, origin: Origin::Checkout { staged, commits: self.commits } })
    }

    /// The files that the user may expect to be judged, and that are not.
    pub fn left_out(&self) -> Result<Vec<String>> {
        let (mission, selection) = (self.lab.mission, &self.checkout.selection);
        let mut overlooked = selection.staged.files.clone();
        // Under the default scope these may be large files in LFS, which nobody expects to be read.
        let is_chosen = !mission.scope().is_lenient();
        overlooked
            .0
            .retain(|path, _| is_chosen && selection.staged.overlooked.contains(path) && mission.root().is_file(path));
        let edited = mission.repo()?.differing_files(&overlooked, SystemTime::UNIX_EPOCH)?;
        Ok([selection.left_out.clone(), edited].concat())
    }
}
