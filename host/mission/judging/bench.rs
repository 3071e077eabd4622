//! The checkout in which a mission's commands measure: the user's own, or the worktree of a run.

use std::fs;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};

use super::commands::Shell;
use crate::cancel::Cancel;
use crate::digest::Digest;
use crate::error::usage;
use crate::folder;
use crate::history::{Effect, Loan, Record, Repo, Snapshot, Transition};
use crate::mission::Mission;
use crate::mission::journal::Journal;
use crate::mission::setup::left_out;
use crate::mission::setup::protect::Protected;
use crate::text;
use crate::time::Time;

pub struct Bench<'a> {
    mission: &'a Mission,
    pub shell: Shell,
    /// None in the user's checkout.
    worktree: Option<Repo>,
    /// The files in scope that are there now.
    holds: Snapshot,
    /// When the files were last known to be right.
    checked_at: SystemTime,
    /// The record that puts the user's files back, while others stand in for them.
    loan: Option<(Record, Snapshot)>,
    /// What the commands have written into a scope of the whole repository.
    outputs: Vec<String>,
}

impl<'a> Bench<'a> {
    /// `holds` was read from the checkout after `read_at`.
    pub fn in_place(mission: &'a Mission, shell: Shell, holds: Snapshot, read_at: SystemTime) -> Self {
        Self { mission, shell, worktree: None, holds, checked_at: read_at, loan: None, outputs: Vec::new() }
    }

    /// The user's HEAD and protected files in a worktree that lasts, so that what git ignores there does too.
    pub fn in_worktree(mission: &'a Mission, shell: Shell, protected: &Protected, cancel: &Cancel) -> Result<Self> {
        let (repo, machine) = (mission.repo()?, mission.machine.as_ref().context("there is no cache for a worktree")?);
        let head =
            repo.head_commit()?.ok_or_else(|| usage!("a run's commands work in a worktree; make a commit first"))?;
        let owner = Digest::of(repo.storage().as_os_str().as_encoded_bytes()).to_string();
        let folder = machine.cache.join("worktrees").join(format!("{}-{owner:.16}", mission.name));
        let worktree = repo.worktree(&format!("wasmeval-{}", mission.name), &folder, head)?;
        let mut bench = Self::in_place(mission, shell, repo.committed(Some(head), mission.scope())?, UNIX_EPOCH);
        bench.worktree = Some(worktree);
        bench.mend_worktree(protected)?;
        bench.shell.set_up(&bench.repo()?.root.path, cancel)?;
        bench.mend_worktree(protected)?;
        Ok(bench)
    }

    pub fn repo(&self) -> Result<&Repo> {
        self.worktree.as_ref().map_or_else(|| self.mission.repo(), Ok)
    }

    /// Puts these files in scope in place. The user's own are stored first, and come back after a crash too.
    pub fn hold(&mut self, snapshot: &Snapshot, journal: &mut Journal<'_>) -> Result<()> {
        if self.holds != *snapshot {
            if self.worktree.is_some() {
                let paths: Vec<_> =
                    self.holds.edits_to(snapshot).into_iter().map(|(path, _)| path.to_owned()).collect();
                self.overwrite(&paths, snapshot)?;
            } else {
                self.swap(snapshot, journal)?;
            }
            self.holds = snapshot.clone();
        }
        self.forget_bytecode()
    }

    /// Gives the user's files back.
    pub fn release(&mut self, journal: &mut Journal<'_>) -> Result<()> {
        if let Some((record, own)) = self.loan.take() {
            journal.finish(&record)?;
            self.holds = own;
        }
        self.forget_bytecode()
    }

    /// Makes sure that what was measured is what was meant. If not, a worktree is mended and the
    /// reason returned, and in the user's checkout it is an error.
    pub fn disturbance(&mut self, protected: &Protected) -> Result<Option<String>> {
        let now = SystemTime::now();
        let mut changed = match self.worktree {
            Some(_) => self.mend_worktree(protected)?,
            None => self.differing(protected)?.concat(),
        };
        if self.worktree.is_none() {
            changed.extend(self.new_files()?);
        }
        self.checked_at = now;
        let Some(path) = changed.first() else { return Ok(None) };
        let fault = format!("{} changed while it was being measured", text::one_line(path, 200));
        match self.worktree {
            Some(_) => Ok(Some(fault)),
            None => Err(self.disturbed(&fault)),
        }
    }

    fn disturbed(&self, fault: &str) -> anyhow::Error {
        let stored = match &self.loan {
            Some((Record::Loan(loan), _)) => format!(" The files as they were before are in {}.", loan.attempt_ref),
            _ => String::new(),
        };
        usage!(
            "{fault}, so nothing was recorded.{stored} Try again without editing meanwhile. \
             If the command writes that file, take it out of the scope, or have git ignore it, \
             which for a tracked file needs `git rm --cached` too"
        )
    }

    fn swap(&mut self, snapshot: &Snapshot, journal: &mut Journal<'_>) -> Result<()> {
        let repo = self.mission.repo()?;
        let tree = repo.store(snapshot)?;
        if self.loan.is_none() {
            let (own, attempt_ref) = (repo.store(&self.holds)?, format!("refs/wasmeval/{}/lent", self.mission.name));
            let earlier = repo.resolve(&attempt_ref)?;
            let attempt =
                repo.commit_tree(own, earlier.as_slice(), "The checkout's files, while others were measured\n")?;
            let files = Some(Transition { from: tree, to: own });
            let effect = Effect { checkout: Some(repo.checkout_name()), files, ..Effect::default() };
            let record = Record::Loan(Loan { time: Time::now(), attempt, attempt_ref: attempt_ref.clone(), effect });
            journal.intend(&record)?;
            self.loan = Some((record, self.holds.clone()));
            repo.keep_alive(&attempt_ref, attempt)?;
        }
        match repo.restore(&self.holds, snapshot, tree)?.first() {
            Some(path) => Err(self.disturbed(&format!("{} changed during the measurement", text::one_line(path, 200)))),
            None => Ok(()),
        }
    }

    /// The files in scope, and the protected ones, that are not as they should be.
    fn differing(&self, protected: &Protected) -> Result<[Vec<String>; 2]> {
        let repo = self.repo()?;
        Ok([repo.differing_files(&self.holds, self.checked_at)?, protected.differing(&repo.root, self.checked_at)])
    }

    /// Where the scope is the whole repository, a new file is the command's output, and leaves it.
    fn new_files(&mut self) -> Result<Vec<String>> {
        let (mission, repo) = (self.mission, self.mission.repo()?);
        let mut found = mission.scope().find(&repo.root, &|path| repo.is_ignored(path))?;
        // With other ignore rules in place, a file can look new that is the user's.
        let own = self.loan.as_ref().map_or(&self.holds, |(_, own)| own);
        found.retain(|path| self.holds.get(path).is_none() && own.get(path).is_none() && !self.outputs.contains(path));
        if mission.left_out.is_some() {
            left_out::add(repo, &mission.name, &found)?;
            self.outputs.append(&mut found);
        }
        Ok(found)
    }

    /// Returns the files that it had to write again.
    fn mend_worktree(&mut self, protected: &Protected) -> Result<Vec<String>> {
        let [in_scope, pinned] = self.differing(protected)?;
        self.overwrite(&in_scope, &self.holds)?;
        let (from, to) = (&self.mission.root().dir, &self.repo()?.root);
        for path in &pinned {
            let _ = to.dir.remove_file(path);
            let copied = to
                .dir
                .create_dir_all(folder::join(".", folder::split(path).0))
                .and_then(|()| from.copy(path, &to.dir, path));
            copied.with_context(|| format!("cannot write {}", to.show(path)))?;
        }
        if let Some(path) = protected.differing(to, self.checked_at).first() {
            return Err(usage!(
                "{} changed during the run; undo that, or open a new segment",
                self.mission.root().show(path)
            ));
        }
        Ok([in_scope, pinned].concat())
    }

    /// Makes `paths` of the worktree as they are in `snapshot`, whatever stands there.
    fn overwrite(&self, paths: &[String], snapshot: &Snapshot) -> Result<()> {
        let (repo, mut rest) = (self.repo()?, snapshot.clone());
        for path in paths {
            let _ = repo.root.dir.remove_file(path).or_else(|_| repo.root.dir.remove_dir_all(path));
            rest.set(path, None);
        }
        let blocked = repo.restore(&rest, snapshot, repo.store(snapshot)?)?;
        anyhow::ensure!(blocked.is_empty(), "cannot write {}", repo.root.show(&blocked[0]));
        Ok(())
    }

    /// Python knows a source by its size and its second, and so would run one version for another.
    fn forget_bytecode(&self) -> Result<()> {
        let root = &self.repo()?.root;
        for path in self.holds.0.keys().filter(|path| path.ends_with(".py") && root.was_touched(path, self.checked_at))
        {
            let (home, name) = folder::split(path);
            let compiled = fs::read_dir(root.path.join(home).join("__pycache__")).into_iter().flatten().flatten();
            let stem = name.trim_end_matches("py");
            for file in compiled.filter(|file| file.file_name().to_string_lossy().starts_with(stem)) {
                let _ = root.dir.remove_file(std::path::Path::new(home).join("__pycache__").join(file.file_name()));
            }
        }
        Ok(())
    }
}
