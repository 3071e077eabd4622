//! `try` and `apply`.

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use serde_json::json;

use super::{Exit, Session, environment, render, terminal};
use crate::history::Decision;
use crate::mission::trial::{self, Progress, Trial};
use crate::mission::{Mission, Recorded, apply};
use crate::{evaluation, text, view};

pub fn try_once(session: &Session, description: String, new_segment: bool) -> Result<Exit> {
    let mut mission = session.mission()?;
    if new_segment {
        mission.leave_out_untracked()?;
    }
    let Recorded { experiment, left_alone } = run_trial(&mission, description, new_segment)?;
    let mut json = view::experiment_json(&experiment);
    if !left_alone.is_empty() {
        json.insert("left_alone".into(), json!(left_alone));
    }
    session.terminal.result(&json, || {
        let mut out = format!("{}\nExperiment {}", render::outcome(&experiment), experiment.number);
        out += &match (experiment.commit(), &experiment.effect.advance) {
            (Some(commit), _) => format!(" is commit {}.\n", commit.short()),
            (None, Some(revert)) => format!(
                " is stored as {}. Commit {} reverts all that was committed in scope since the last keep.\n",
                experiment.attempt_ref,
                revert.to.short()
            ),
            _ if experiment.effect.files.is_none() => " changed no file.\n".to_owned(),
            _ => format!(" is stored as {}, and the files in scope are restored.\n", experiment.attempt_ref),
        };
        if let Some(staged) = experiment.staged.filter(|_| experiment.effect.index.is_some()) {
            out += &format!("What was staged in scope was something else. It is stored as {}.\n", staged.short());
        }
        for path in &left_alone {
            out += &format!("{path} was edited during the evaluation, so it is left as it is.\n");
        }
        out.trim_start().to_owned()
    });
    Ok(Exit::success_if(experiment.decision != Decision::Discard))
}

/// Signals can cancel it, and it shows its steps on a terminal.
pub fn run_trial(mission: &Mission, description: String, new_segment: bool) -> Result<Recorded> {
    let (cancel, host) = (environment::cancel_on_signals()?, environment::host(0)?);
    let bar = Arc::new(LazyLock::new(terminal::spinner));
    let shown = bar.clone();
    let progress: Progress = Arc::new(move |step| shown.set_message(step.to_owned()));
    let trial = Trial { description, new_segment, cancel, progress: Some(progress), ..Trial::default() };
    let recorded = trial::run(&host, mission, trial);
    LazyLock::get(&bar).inspect(|bar| bar.finish_and_clear());
    recorded
}

pub fn apply(session: &Session) -> Result<Exit> {
    let apply::Applied { best, branch, commit, files, differing } = apply::run(&session.mission()?)?;
    let mut json =
        json!({"experiment": best.number, "branch": branch, "commit": commit, "files": files, "differing": differing});
    if let Some(score) = best.score {
        json["score"] = evaluation::to_json(score);
    }
    session.terminal.result(&json, || {
        let score = best.score.map(|score| format!(" (score {})", text::number(score))).unwrap_or_default();
        let (number, files) = (best.number, files.join(", "));
        let mut out = match commit {
            Some(commit) => {
                format!("Applied experiment {number}{score} to {branch} as commit {}: {files}", commit.short())
            }
            None if files.is_empty() => format!("{branch} already has the changes of experiment {number}{score}."),
            None => format!("{branch} already had experiment {number}{score}. It is back in the checkout: {files}"),
        };
        if !differing.is_empty() {
            out += &format!("\nThat score was measured without your own changes to {}.", differing.join(", "));
        }
        out
    });
    Ok(Exit::Success)
}
