//! `wasmeval status` shows a mission's best score and its latest run.

use std::collections::VecDeque;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::values::text::{self, number};
use missions::ledger::{Decision, Experiment, History, Record, RunEndReason, RunState};
use missions::mission::Mission;
use missions::other_logs::ImportedLog;
use missions::view::{self, MissionStatus};

use super::args::LogArgs;
use super::{Invocation, ProgramExit, other_logs, render, table, terminal};

pub fn status(session: &Invocation, log: Option<&Path>) -> Result<ProgramExit> {
    if let Some(file) = log {
        return other_logs::status(session, file);
    }
    let status = current_status(&session.mission()?)?;
    session.terminal.result(&status, || describe(&status));
    Ok(ProgramExit::Success)
}

/// Returns the imported history if `imported` is set, and otherwise the mission's own.
pub fn history(mission: &Mission, imported: bool) -> Result<History> {
    let own = mission.history()?;
    if !imported {
        return Ok(own);
    }
    match own.imported()? {
        Some(imported) => Ok(imported),
        None if own.imported_log()?.is_some() => Err(usage!(
            "what was imported is another tool's log, which holds no files to evaluate; `wasmeval try` measures yours"
        )),
        None => Err(usage!("no history has been imported; `wasmeval import FILE` does that")),
    }
}

/// Returns another tool's log if `--imported` refers to one. That flag refers to whatever was imported last.
fn imported_log(mission: &Mission, imported: bool) -> Result<Option<ImportedLog>> {
    let history = imported.then(|| mission.history()).transpose()?;
    let history = history.filter(|history| !history.imported_an_export_last());
    history.map_or(Ok(None), |history| missions::other_logs::imported(&history))
}

pub fn current_status(mission: &Mission) -> Result<MissionStatus> {
    Ok(MissionStatus::new(&mission.name, mission.settings.direction(), &mission.history()?))
}

pub fn describe(status: &MissionStatus) -> String {
    let MissionStatus { mission, runs, kept, failed, .. } = status;
    let mut rows = vec![("mission", format!("{mission} ({} is better)", status.direction.name()))];
    rows.extend(
        status
            .branch
            .as_ref()
            .zip(status.segment)
            .map(|(branch, segment)| ("branch", format!("{branch}, segment {segment}"))),
    );
    rows.push((
        "tried",
        match runs {
            0 => "nothing yet; `wasmeval try -m baseline` measures the files as they are".into(),
            _ => format!("{runs} with the baseline: {kept} kept, {failed} without a verdict"),
        },
    ));
    rows.extend(status.baseline.map(|baseline| ("baseline", number(baseline))));
    match (status.best_experiment, status.best) {
        (Some(experiment), Some(best)) => {
            rows.push(("best", format!("{}, experiment {experiment}", render::against(best, status.baseline))));
        }
        (Some(experiment), None) => rows.push(("best", format!("experiment {experiment}, which has no score"))),
        (None, _) => rows.extend((*runs > 0).then(|| ("best", "nothing has passed yet".into()))),
    }
    rows.extend(status.run.as_ref().map(|run| ("run", describe_run(run, status.busy))));
    if let Some(RunState { tokens: Some(tokens), cost, .. }) = &status.run {
        let cost = cost.map(|cost| format!(", which cost {cost:.4}")).unwrap_or_default();
        rows.push(("spent", format!("{} tokens{cost}", text::grouped(*tokens))));
    }
    rows.extend(status.imported.as_ref().map(|imported| ("imported", other_logs::brief(imported))));
    table::labelled(rows)
}

fn describe_run(RunState { run, iteration, end, error, .. }: &RunState, busy: bool) -> String {
    let iteration = iteration.unwrap_or(0);
    let state = match end {
        None if busy => {
            let until = run.deadline_at.map(|deadline| format!(", until {deadline}")).unwrap_or_default();
            return format!("{} is at iteration {iteration}{until}", run.id);
        }
        None => "its process died; `wasmeval run --resume` goes on",
        Some(RunEndReason::Cancelled) => "it was cancelled; `wasmeval run --resume` goes on",
        Some(RunEndReason::Error) => {
            &format!("{}. Then `wasmeval run --resume` goes on", error.as_deref().unwrap_or_default())
        }
        Some(end) => end.explanation(),
    };
    format!("{} stopped at iteration {iteration}: {state}", run.id)
}

/// Lists the experiments. The output is streamed, so a long history takes no more memory than a short one.
pub fn log(session: &Invocation, args: &LogArgs) -> Result<ProgramExit> {
    let mission = session.mission()?;
    if let Some(imported) = imported_log(&mission, args.imported)? {
        return Ok(other_logs::log(session, &imported, args));
    }
    let history = history(&mission, args.imported)?;
    let latest = history.state.latest_line().map(|line| line.segment.number);
    let as_json = session.terminal.json;
    let mut out = BufWriter::new(io::stdout().lock());
    let mut count = 0;
    let mut print = |experiment: &Experiment| -> io::Result<()> {
        count += 1;
        match (as_json, count) {
            (true, 1) => write!(out, "[{}", terminal::to_inert_json(&view::experiment_json(experiment))),
            (true, _) => write!(out, ",\n{}", terminal::to_inert_json(&view::experiment_json(experiment))),
            (false, 1) => writeln!(out, "{}\n{}", render::row_header(), render::row(experiment)),
            (false, _) => writeln!(out, "{}", render::row(experiment)),
        }
    };
    let mut last = VecDeque::new();
    let listed = history.replay(|record| {
        let Record::Experiment(experiment) = record else { return Ok(()) };
        if (!args.all && Some(experiment.segment) != latest) || (args.kept && experiment.decision == Decision::Discard)
        {
            return Ok(());
        }
        let Some(limit) = args.limit else { return Ok(print(&experiment)?) };
        last.push_back(experiment);
        last.drain(..last.len().saturating_sub(limit));
        Ok(())
    });
    let listed = listed.and_then(|()| Ok(last.iter().try_for_each(|experiment| print(experiment))?));
    let ending = match (as_json, count) {
        (true, 0) => "[]\n",
        (true, _) => "]\n",
        (false, 0) => "There are no experiments to list.\n",
        (false, _) => "",
    };
    match listed.and_then(|()| Ok(out.write_all(ending.as_bytes()).and_then(|()| out.flush())?)) {
        Err(error)
            if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) =>
        {
            Err(error)
        }
        _ => Ok(ProgramExit::Success),
    }
}

/// Prints the prompt and the reply from which an experiment was proposed, for `show --exchange`.
pub fn exchange(session: &Invocation, number: u64) -> Result<ProgramExit> {
    let history = session.mission()?.history()?;
    let missing = || usage!("experiment {number} has no exchange, since no model or command proposed it");
    let exchange = history.exchange(&history.experiment(number)?)?.ok_or_else(missing)?;
    let json = serde_json::json!({"experiment": number, "exchange": exchange, "untrusted": ["exchange"]});
    session.terminal.result(&json, || exchange.clone());
    Ok(ProgramExit::Success)
}

pub fn show(session: &Invocation, number: u64, imported: bool) -> Result<ProgramExit> {
    let mission = session.mission()?;
    if let Some(imported) = imported_log(&mission, imported)? {
        return other_logs::show(session, &imported, number);
    }
    let experiment = history(&mission, imported)?.experiment(number)?;
    let repo = mission.repo()?;
    let patch =
        experiment.parent_tree.map(|parent| repo.diff(parent, experiment.tree)).transpose()?.unwrap_or_default().patch;
    let mut json = view::experiment_json(&experiment);
    json.insert("diff".into(), patch.as_str().into());
    session.terminal.result(&json, || {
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
