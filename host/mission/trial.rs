//! `try`: one experiment on the user's checkout.

use anyhow::Result;

use super::experiment::{Attempt, Lab, Origin, Site};
use super::{Mission, Recorded};
use crate::cancel::Cancel;
use crate::error::usage;
use crate::evaluation::Host;
use crate::history::{Head, Snapshot};

pub struct Trial {
    pub description: String,
    /// Measure a new baseline, whatever has changed.
    pub new_segment: bool,
    pub cancel: Cancel,
}

pub fn run(host: &Host, mission: &Mission, trial: Trial) -> Result<Recorded> {
    let (repo, scope) = (mission.repo()?, mission.scope());
    let mut lab = Lab::open(host, mission, "an experiment", &trial.cancel)?;
    repo.require_calm()?;
    let staged = repo.staged(scope)?;
    if let Some(branch) = &mission.settings.branch {
        repo.switch_in_place(branch)?;
    }
    let head = repo.head()?;
    let committed = repo.committed(head.commit, scope)?;
    let new_segment = lab.reason_for_segment(&head.branch, trial.new_segment)?;
    let line = lab.line(&head.branch).filter(|_| new_segment.is_none());
    let kept = line.and_then(|line| line.base).map(|base| repo.snapshot(base.tree)).transpose()?.unwrap_or_default();
    let snapshot = repo.snapshot_working_files(scope, &[&staged, &committed, &kept])?;
    let mut checkout = Checkout { head, committed, was_committed: false };
    let Some(line) = line else {
        mission.require_start(&snapshot)?;
        return checkout.judge(&mut lab, trial.description, snapshot, new_segment);
    };

    // The old head may have been rebased away and collected since.
    let before = repo.committed(line.head, scope).unwrap_or_default();
    if ![&before, &kept].contains(&&checkout.committed) {
        // What arrived is nobody's attempt, so it is the new baseline. What was done to it since is one.
        let arrived = repo.arrival(&checkout.head, &[&before, &kept], scope)?;
        checkout.was_committed = arrived.as_ref() != Some(&checkout.committed);
        if let Some(arrived) = arrived {
            let reason = Some("files in scope changed by a pull, merge, reset or the like".into());
            if arrived == snapshot {
                return checkout.judge(&mut lab, trial.description, arrived, reason);
            }
            checkout.judge(&mut lab, "the files that arrived".into(), arrived, reason)?;
        }
    }
    checkout.judge(&mut lab, trial.description, snapshot, None)
}

/// The checkout's branch, as it was when the files were read.
struct Checkout {
    head: Head,
    committed: Snapshot,
    was_committed: bool,
}

impl Checkout {
    /// With a reason for a new segment, `snapshot` is its baseline.
    fn judge(
        &self,
        lab: &mut Lab<'_>,
        description: String,
        snapshot: Snapshot,
        new_segment: Option<String>,
    ) -> Result<Recorded> {
        let (repo, scope) = (lab.mission.repo()?, lab.mission.scope());
        let line = lab.line(&self.head.branch).filter(|_| new_segment.is_none());
        let parent = line.and_then(|line| line.base);
        let result = match parent {
            Some(parent) if parent.tree == repo.store(&snapshot)? => Err("nothing in scope changed".to_owned()),
            _ => Ok(lab.measure(&snapshot, line)?),
        };

        // An evaluation can take minutes, during which people go on using git.
        repo.require_calm()?;
        let head = repo.head()?;
        if head != self.head
            && (head.branch != self.head.branch || repo.committed(head.commit, scope)? != self.committed)
        {
            return Err(usage!("HEAD moved during the evaluation, so nothing was recorded or changed; try again"));
        }
        let origin = Origin::Checkout { staged: repo.staged(scope)?, was_committed: self.was_committed };
        if let Some(reason) = new_segment {
            lab.open_segment(&head.branch, reason)?;
        }
        lab.conclude(
            Attempt { description, snapshot, parent, result },
            &Site { head, committed: self.committed.clone(), origin },
        )
    }
}
