//! `try`: one experiment on the user's checkout.

use anyhow::Result;

use super::experiment::{Attempt, Lab, Origin, Site};
use super::{Mission, Recorded};
use crate::cancel::Cancel;
use crate::error::usage;
use crate::evaluation::Host;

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
        repo.require_room_for(branch)?;
        repo.switch_in_place(branch)?;
    }
    let head = repo.head()?;
    let committed = repo.committed(head.commit, scope)?;

    let mut new_segment = lab.reason_for_segment(&head.branch, trial.new_segment)?;
    let line = lab.line(&head.branch).filter(|_| new_segment.is_none());
    let mut parent = line.and_then(|line| line.base);
    let kept = parent.map(|parent| repo.snapshot(parent.tree)).transpose()?.unwrap_or_default();
    let mut was_committed = false;
    if let Some(line) = line.filter(|line| line.head != head.commit && committed != kept) {
        // The old head may have been rebased away and collected since.
        was_committed = repo.committed(line.head, scope).map_or(true, |before| before != committed);
        if was_committed && repo.scope_arrived_from_elsewhere(&head, line.head, scope)? {
            (new_segment, parent) = (Some("files in scope changed by a pull, merge, reset or the like".into()), None);
        }
    }

    let snapshot = repo.snapshot_working_files(scope, &[&staged, &committed, &kept])?;
    let result = match parent {
        Some(_) if snapshot == kept => Err("nothing in scope changed".to_owned()),
        Some(_) => Ok(lab.measure(&snapshot)?),
        None => {
            mission.require_files(|path| snapshot.get(path).is_some())?;
            Ok(lab.measure(&snapshot)?)
        }
    };

    // An evaluation can take minutes, during which people go on using git.
    repo.require_calm()?;
    let now = repo.head()?;
    if now != head && (now.branch != head.branch || repo.committed(now.commit, scope)? != committed) {
        return Err(usage!("HEAD moved during the evaluation, so nothing was recorded or changed; try again"));
    }
    let site = Site { head: now, committed, origin: Origin::Checkout { staged: repo.staged(scope)?, was_committed } };
    if let Some(reason) = new_segment {
        lab.open_segment(&head.branch, reason, false)?;
    }
    lab.conclude(Attempt { description: trial.description, snapshot, parent, result }, &site)
}
