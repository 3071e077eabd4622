//! `apply`: brings the best of the runs to the user's branch as one commit.

use anyhow::Result;

use super::journal::Journal;
use super::{Mission, message};
use crate::error::usage;
use crate::history::{Advance, Apply, Effect, Id, Mark, Record, Snapshot, Transition};
use crate::text;
use crate::time::Time;

pub struct Applied {
    pub best: Mark,
    pub branch: String,
    /// None if the branch had it all already.
    pub commit: Option<Id>,
    pub files: Vec<String>,
}

pub fn run(mission: &Mission) -> Result<Applied> {
    let (repo, scope, source) = (mission.repo()?, mission.scope(), mission.run_branch());
    let mut journal = Journal::open(mission, "an apply")?;
    let line = journal.state().lines.get(&source);
    let Some((line, best, shared)) = line.and_then(|line| Some((line, line.best()?, line.shared?))) else {
        return Err(usage!("no run of {} has found a passing candidate; `wasmeval run` starts one", mission.name));
    };
    repo.require_calm()?;
    let head = repo.head()?;
    let (start, wanted) = (repo.snapshot(shared)?, repo.snapshot(best.tree)?);
    let (committed, staged) = (repo.committed(head.commit, scope)?, repo.staged(scope)?);
    let mut working = repo.snapshot_working_files(scope, &[&staged, &committed, &start, &wanted])?;

    // Only what the runs changed is brought over, and only where the user has changed nothing.
    let edits = start.edits_to(&wanted);
    for (path, entry) in &edits {
        let is_known = |files: &Snapshot| [start.get(path), *entry].contains(&files.get(path));
        let is_staged_safely = is_known(&staged) || staged.get(path) == committed.get(path);
        if !scope.contains(path) {
            return Err(usage!("the run changed {}, which is no longer in `scope`; put it back", repo.root.show(path)));
        } else if !is_known(&working)
            || !is_staged_safely
            || (entry.is_some() && repo.is_blocked(path) && !replaces_folder(&start, path))
        {
            let path = repo.root.show(path);
            return Err(usage!("{path} changed since the run started from it; undo that, or use `git merge {source}`"));
        }
    }
    working.0.retain(|path, _| start.get(path) != wanted.get(path));
    let edited = |files: &Snapshot| {
        let mut files = files.clone();
        edits.iter().for_each(|(path, entry)| files.set(path, *entry));
        files
    };
    let files = committed.edits_to(&edited(&committed)).iter().map(|(path, _)| (*path).to_owned()).collect::<Vec<_>>();
    let mut applied = Applied { best, branch: head.branch.clone(), commit: None, files };
    if applied.files.is_empty() {
        return Ok(applied);
    }

    let mut trailers = vec![("Mission", mission.name.clone()), ("Experiment", best.number.to_string())];
    trailers.extend(best.score.map(|score| ("Score", text::number(score))));
    let subject = match line.baseline.and_then(|baseline| baseline.score).zip(best.score) {
        Some((from, to)) => format!("Improve {} from {} to {}", mission.name, text::number(from), text::number(to)),
        None => format!("Apply the best of {}", mission.name),
    };
    let message = message::compose(&subject, &format!("The steps are on the branch {source}."), &trailers);
    let commit = repo.commit_change(head.commit, &committed, &edited(&committed), &message)?;
    let transition =
        |from: &Snapshot| anyhow::Ok(Some(Transition { from: repo.store(from)?, to: repo.store(&edited(from))? }));
    let effect = Effect {
        checkout: Some(repo.checkout_name()),
        head: head.commit,
        advance: Some(Advance { branch: head.branch, to: commit }),
        index: transition(&staged)?,
        files: transition(&working)?,
    };
    journal.write(&Record::Apply(Apply {
        time: Time::now(),
        experiment: best.number,
        source,
        tree: best.tree,
        effect,
    }))?;
    applied.commit = Some(commit);
    Ok(applied)
}

/// Whether what stands in the way of `path` is itself among the files that the run started from.
fn replaces_folder(start: &Snapshot, path: &str) -> bool {
    start.0.keys().any(|known| crate::folder::below(path, known).or(crate::folder::below(known, path)).is_some())
}
