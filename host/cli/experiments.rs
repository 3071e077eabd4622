//! `try` and `apply`.

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use serde_json::json;

use super::{Exit, Session, environment, render, terminal};
use crate::history::Decision;
use crate::mission::trial::{self, Progress, Trial};
use crate::mission::{Recorded, apply};
use crate::{evaluation, text, view};

pub fn try_once(session: &Session, description: String, new_segment: bool) -> Result<Exit> {
    let mut mission = session.mission()?;
    if new_segment {
        mission.leave_out_untracked()?;
    }
    let trial = Trial { description, new_segment, ..Trial::default() };
    let Recorded { experiment, left_alone } =
        with_progress(trial, |trial| trial::run(&environment::host(0)?, &mission, trial))?;
    let mut json = view::experiment_json(&experiment);
    if !left_alone.is_empty() {
        json.insert("left_alone".into(), json!(left_alone));
    }
    session.terminal.result(&json, || {
        let mut out = experiment.result.as_ref().map(render::report).unwrap_or_default();
        out += &format!("\n{}\nExperiment {}", experiment.summary(), experiment.number);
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

/// Does `work` with a trial that signals can cancel, and that shows its steps on a terminal.
pub fn with_progress<T>(trial: Trial, work: impl FnOnce(Trial) -> Result<T>) -> Result<T> {
    let bar = Arc::new(LazyLock::new(terminal::spinner));
    let shown = bar.clone();
    let progress: Progress = Arc::new(move |step| shown.set_message(step.to_owned()));
    let done = work(Trial { cancel: environment::cancel_on_signals()?, progress: Some(progress), ..trial });
    LazyLock::get(&bar).inspect(|bar| bar.finish_and_clear());
    done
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
