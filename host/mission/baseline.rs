//! Chooses the files that an edit in the user's checkout is judged against.
//!
//! Those are the last keep for as long as nobody else commits, and otherwise HEAD. So a discard never
//! undoes a commit, and a keep is never worse than the commit before it.

use anyhow::Result;

use super::checkout::Checkout;
use super::experiment::{Commits, Lab};
use super::trial::Trial;
use crate::evaluation::Report;
use crate::history::{Head, Id, Line, Repo, Snapshot};
use crate::mutator::regions;
use crate::text;

pub struct Baseline {
    pub files: Snapshot,
    /// The commit that has them, or on which they are uncommitted edits.
    pub commit: Option<Id>,
    /// Why they have to be measured anew, if they do.
    pub new_segment: Option<String>,
    /// What a discard does about commits that are judged along with the edit.
    pub commits: Commits,
}

/// `asked` is a reason for a new segment that holds whatever the files are. New untracked files that are
/// not part of an edit are taken out of `checkout`.
pub fn choose(
    lab: &Lab<'_>,
    trial: &Trial,
    head: &Head,
    checkout: &mut Checkout,
    asked: Option<String>,
) -> Result<Baseline> {
    let (mission, state) = (lab.mission, lab.journal.state());
    let (repo, scope, committed) = (mission.repo()?, mission.scope(), checkout.selection.committed.clone());
    let earlier = lab.line(&head.branch).or(state.latest_line());
    let kept = earlier.and_then(|line| line.base).map(|base| repo.snapshot(base.tree)).transpose()?;
    // The old head may have been rebased away and collected since.
    let before = earlier.and_then(|line| repo.committed(line.head, scope).ok()).unwrap_or_default();
    let has_moved = kept.as_ref().is_some_and(|kept| committed != *kept && committed != before);
    let mut baseline =
        Baseline { files: committed.clone(), commit: head.commit, new_segment: asked, commits: Commits::None };

    match (trial.start, &kept) {
        (Some(tree), _) => baseline.files = repo.snapshot(tree)?,
        _ if state.experiments == 0 => baseline.files = checkout.files.clone(),
        (_, Some(kept)) if !has_moved && is_still_pending(kept, &committed, &checkout.files) => {
            baseline.files = kept.clone()
        }
        (_, Some(kept)) if has_moved && baseline.new_segment.is_none() => {
            if trial.reverts_commits || checkout.has_only_added_to(&committed) {
                let arrival = repo.arrival(head, &[&before, kept], scope, trial.reverts_commits)?;
                let settled = last_settled(lab, head, [&before, kept], &committed)?.filter(|_| trial.reverts_commits);
                let is_later = |commit: &Id| arrival.is_none_or(|it| repo.common_ancestor(it, *commit) == Some(it));
                match settled.filter(is_later).or(arrival) {
                    Some(commit) => {
                        (baseline.files, baseline.commit) = (repo.committed(Some(commit), scope)?, Some(commit))
                    }
                    None => baseline.files = kept.clone(),
                }
            }
            if baseline.files != committed {
                baseline.commits = if trial.reverts_commits { Commits::Revert } else { Commits::Stay };
            }
        }
        _ => {}
    }
    // HEAD may lack the mission's files, if they were never committed.
    if mission.require_start(&baseline.files).is_err() {
        let mut kept = kept.clone().filter(|_| !has_moved).unwrap_or_default();
        kept.0.retain(|path, _| scope.contains(path) && !checkout.selection.left_out.contains(path));
        baseline.files = if mission.require_start(&kept).is_ok() { kept } else { checkout.files.clone() };
        (baseline.commit, baseline.commits) = (head.commit, Commits::None);
        mission.require_start(&baseline.files)?;
    }
    if trial.new_segment && trial.start.is_none() && moves_markers(repo, &baseline.files, &checkout.files)? {
        baseline.files = checkout.files.clone();
    }

    if baseline.new_segment.is_none() && Some(&baseline.files) != kept.as_ref() {
        let why = if has_moved {
            "files in scope were changed by a commit, pull or reset"
        } else {
            "the scope has changed, or uncommitted files of the baseline are gone"
        };
        baseline.new_segment = Some(why.into());
    }
    let is_unedited = match baseline.commits {
        Commits::None => baseline.new_segment.is_some() && checkout.has_only_added_to(&baseline.files),
        Commits::Stay => true,
        Commits::Revert => false,
    };
    if is_unedited && trial.start.is_none() {
        checkout.leave_out_new_files();
    }
    Ok(baseline)
}

/// The latest commit before HEAD that is too settled to be part of an attempt: it has been pushed, or an earlier
/// experiment has judged it and left it in place. None if its files are among the `known` ones.
fn last_settled(lab: &Lab<'_>, head: &Head, known: [&Snapshot; 2], committed: &Snapshot) -> Result<Option<Id>> {
    let (repo, Some(line), Some(tip)) = (lab.mission.repo()?, lab.line(&head.branch), head.commit) else {
        return Ok(None);
    };
    let latest = line.latest.map(|offset| lab.journal.history().experiment_at(offset)).transpose()?;
    let stayed = latest.filter(|latest| latest.stays).and_then(|latest| latest.effect.head);
    let is_before = |earlier: Id, later: Id| repo.common_ancestor(earlier, later) == Some(earlier);
    let pushed = repo.upstream(&head.branch).and_then(|upstream| repo.common_ancestor(upstream, tip));
    let since_keep = |commit: &Id| is_before(*commit, tip) && line.head.is_none_or(|kept| !is_before(*commit, kept));
    let last = stayed.into_iter().chain(pushed).filter(since_keep).reduce(|a, b| if is_before(a, b) { b } else { a });
    let files = repo.committed(last, lab.mission.scope())?;
    Ok(last.filter(|_| !known.contains(&&files) && files != *committed))
}

/// Whether the edits that a baseline had on top of HEAD are still in the checkout, and were not stashed or undone.
fn is_still_pending(baseline: &Snapshot, committed: &Snapshot, working: &Snapshot) -> bool {
    committed.edits_to(baseline).into_iter().all(|(path, _)| working.get(path) != committed.get(path))
}

fn moves_markers(repo: &Repo, before: &Snapshot, after: &Snapshot) -> Result<bool> {
    for (path, new) in before.edits_to(after) {
        if let Some((old, new)) = before.get(path).zip(new)
            && regions::moves_markers(repo.blob(old.id)?.bytes(), repo.blob(new.id)?.bytes())
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// How a new baseline's `report` compares with the best of the `earlier` segment, for the end of a sentence.
pub fn comparison(lab: &Lab<'_>, earlier: &Line, report: &Report) -> Option<String> {
    let best = earlier.best()?.score.filter(|_| lab.inputs.changed_since(&earlier.segment.inputs).is_empty())?;
    if !report.pass {
        return Some(format!("the earlier best scored {}", text::number(best)));
    }
    let score = report.score?;
    let [score_shown, best_shown] = [score, best].map(text::number);
    let gain = earlier.segment.direction.gain(score, best);
    Some(match gain {
        0.0 => format!("{score_shown} equals the earlier best"),
        _ => format!(
            "{score_shown} is {} than the earlier best, {best_shown}",
            if gain > 0.0 { "better" } else { "worse" }
        ),
    })
}
