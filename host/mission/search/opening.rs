//! The files that a run starts from: the user's, with the gains of earlier runs that were not applied yet.

use anyhow::Result;

use crate::error::usage;
use crate::history::{Head, Snapshot};
use crate::mission::experiment::{Attempt, Fork, Lab, Origin, Site};
use crate::mission::judging::measuring::Measurement;
use crate::mission::judging::noise;
use crate::mission::judging::policy::{Policy, why_not_a_pass};
use crate::mission::{Recorded, run_gains};
use crate::text::number;

/// How many standard deviations of noise a start may lie below HEAD.
const TOLERATED_NOISE: f64 = 2.0;

pub struct Opening {
    snapshot: Snapshot,
    /// The run's branch, and its files in scope.
    head: Head,
    committed: Snapshot,
    /// Set unless the branch has `snapshot` already.
    fork: Option<Fork>,
    pub new_segment: Option<String>,
}

impl Opening {
    pub fn find(lab: &Lab<'_>, branch: &str, asked: bool) -> Result<Self> {
        let (mission, repo) = (lab.mission, lab.mission.repo()?);
        let (head, users_head) = (repo.branch(branch)?, repo.head_commit()?);
        let (committed, mut checkout) = (repo.committed(head.commit, mission.scope())?, mission.checkout(users_head)?);
        if checkout.has_only_added_to(&checkout.selection.committed) {
            checkout.leave_out_new_files();
        }
        let (snapshot, new_segment) = match head.commit {
            None => (checkout.files.clone(), Some(format!("the first measurement on {branch}"))),
            Some(tip) => {
                let start = run_gains::next_start(mission, lab.journal.history(), &checkout.files, users_head, tip)?;
                let (base, tree) = (lab.line(branch).and_then(|line| line.base), repo.store(&start)?);
                let changed = match start == committed {
                    true => base
                        .filter(|base| base.tree != tree)
                        .map(|_| format!("files in scope were changed on {branch}")),
                    false => Some("you have changed files in scope since the last run".into()),
                };
                (start, lab.reason_for_segment(branch, asked)?.or(changed))
            }
        };
        mission.require_start(&snapshot)?;
        checkout.remember_left_out(mission)?;
        let fork = Fork { commit: users_head, committed: checkout.selection.committed };
        let fork = (head.commit.is_none() || snapshot != committed).then_some(fork);
        Ok(Self { snapshot, head, committed, fork, new_segment })
    }

    /// Records the baseline of the run with the id `run`.
    pub fn measure(self, lab: &mut Lab<'_>, run: String) -> Result<Recorded> {
        let at_head = self.head_to_beat(lab)?.map(|files| lab.measure(files, None)).transpose()?;
        let Self { snapshot, head, committed, fork, mut new_segment } = self;
        let mut measured = lab.measure(&snapshot, new_segment.is_none().then_some(&head.branch))?;
        if new_segment.is_none() && measured.report.pass {
            new_segment = lab.drift(&head.branch, measured.report.score)?;
            if new_segment.is_some() {
                measured = lab.measure(&snapshot, None)?;
            }
        }
        at_head.iter().try_for_each(|at_head| require_no_worse(lab, &measured, at_head))?;
        if let Some(reason) = new_segment {
            lab.open_segment(&head.branch, reason)?;
        }
        let attempt = Attempt::new("baseline".into(), snapshot, None, Ok(measured));
        lab.conclude(attempt, &Site { head, committed, origin: Origin::Run { id: run, iteration: 0, fork } })
    }

    /// HEAD's files, if the run starts from others that nobody has judged. `apply` would commit those on top of it.
    fn head_to_beat(&self, lab: &Lab<'_>) -> Result<Option<&Snapshot>> {
        let (state, tree) = (lab.journal.state(), lab.mission.repo()?.store(&self.snapshot)?);
        let is_accepted =
            state.experiments == 0 || state.lines.values().any(|it| it.base.is_some_and(|it| it.tree == tree));
        let at_head = self.fork.as_ref().map(|fork| &fork.committed);
        Ok(at_head.filter(|files| !is_accepted && **files != self.snapshot && lab.mission.require_start(files).is_ok()))
    }
}

fn require_no_worse(lab: &Lab<'_>, start: &Measurement, at_head: &Measurement) -> Result<()> {
    let keep = lab.mission.settings.keep();
    let noise: f64 = [start, at_head].iter().filter_map(|it| it.samples.as_ref()).map(noise::spread).sum();
    let fault = match (start.report.score, at_head.report.score) {
        _ if !at_head.report.pass => return Ok(()),
        _ if !start.report.pass => format!("fail where HEAD passes: {}", why_not_a_pass(&start.report)),
        (Some(score), Some(best))
            if keep.policy == Policy::ScoreImprovement
                && keep.direction.gain(score, best) < -TOLERATED_NOISE * noise =>
        {
            format!("score {}, which is worse than HEAD's {}", number(score), number(best))
        }
        _ => return Ok(()),
    };
    Err(usage!(
        "the files that the run would start from {fault}. Stash or commit your edits. If there are none, the gains on \
         {0} do not go with your commits; give them up with `git branch -D {0}`",
        lab.mission.run_branch()
    ))
}
