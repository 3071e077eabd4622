//! `wasmeval show` prints one experiment with its diff, or the exchange that proposed it.

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::values::text;
use missions::ledger::Experiment;
use missions::view;
use serde_json::json;

use super::{Invocation, ProgramExit, history, other_logs, render};

pub fn show(invocation: &Invocation, number: u64, imported: bool) -> Result<ProgramExit> {
    let mission = invocation.mission()?;
    if let Some(imported) = history::imported_log(&mission, imported)? {
        return other_logs::show(invocation, &imported, number);
    }
    let experiment = history::choose(&mission, imported)?.experiment(number)?;
    let repo = mission.repo()?;
    let patch =
        experiment.parent_tree.map(|parent| repo.diff(parent, experiment.tree)).transpose()?.unwrap_or_default().patch;
    let mut json = view::experiment_json(&experiment);
    json.insert("diff".into(), patch.as_str().into());
    invocation.terminal.result(&json, || {
        let Experiment { time, run, iteration, .. } = &experiment;
        let mut out = format!("Experiment {number}, iteration {iteration} of {run}, at {time}\n");
        out += &render::quoted("description", &experiment.description);
        out += &format!("{}\n", text::one_line(&experiment.summary(), 2000));
        out += &experiment.commit().map(|commit| format!("Committed as {}. ", commit.short())).unwrap_or_default();
        out += &match imported {
            true => format!("`git restore --source {} FILE` brings a file of it back.\n\n", experiment.attempt.short()),
            false => format!("`wasmeval restore {number}` brings it back.\n\n"),
        };
        out += &experiment.result.as_ref().map(|report| render::report(report, None) + "\n").unwrap_or_default();
        out + &patch
    });
    Ok(ProgramExit::Success)
}

/// Prints the prompt and the reply from which an experiment was proposed, for `show --exchange`.
pub fn exchange(invocation: &Invocation, number: u64) -> Result<ProgramExit> {
    let history = invocation.mission()?.history()?;
    let missing = || usage!("experiment {number} has no exchange, since no model or command proposed it");
    let exchange = history.exchange(&history.experiment(number)?)?.ok_or_else(missing)?;
    let json = json!({"experiment": number, "exchange": exchange, "untrusted": ["exchange"]});
    invocation.terminal.result(&json, || exchange.clone());
    Ok(ProgramExit::Success)
}
