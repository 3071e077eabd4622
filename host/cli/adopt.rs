//! `init --command`: makes a mission of a benchmark that a repository has, and measures its baseline.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use super::{Exit, Session, environment, experiments, init, render, trust};
use crate::history::Direction;
use crate::mission::setup::adopt::{self, Adoption, Judge};
use crate::mission::trial::{self, Trial};
use crate::{text, view};

#[derive(clap::Args)]
pub struct Benchmark {
    /// A shell command that prints METRIC name=value lines, or a JSON verdict. Giving it is consent to run it
    #[arg(long, value_name = "CMD")]
    command: Option<String>,
    /// The metric that is the score, or wall_time to have the command timed [default: the first printed]
    #[arg(long, value_name = "NAME", requires = "command")]
    metric: Option<String>,
    /// Whether a `higher` or a `lower` score is better [default: higher, but lower for wall_time]
    #[arg(long, value_name = "D", requires = "command")]
    direction: Option<Direction>,
    /// What an experiment may change [default: the tracked files, and those created from now on]
    #[arg(long, value_name = "GLOB", requires = "command")]
    scope: Vec<String>,
    /// The benchmark's own files, which no experiment may change
    #[arg(long, value_name = "GLOB", requires = "command")]
    protect: Vec<String>,
    /// A command that must succeed before anything is kept
    #[arg(long, value_name = "CMD", requires = "command")]
    checks: Option<String>,
    /// A command that readies a fresh checkout, for `wasmeval run`
    #[arg(long, value_name = "CMD", requires = "command")]
    setup: Option<String>,
}

impl Benchmark {
    pub fn adoption(self) -> Option<Adoption> {
        let Self { command, metric, direction, scope, protect, checks, setup } = self;
        let usual = if metric.as_deref() == Some("wall_time") { Direction::Lower } else { Direction::Higher };
        let (evaluator, direction) = (Judge::Command(command?), direction.unwrap_or(usual));
        Some(Adoption { evaluator, metric, direction, scope, protect, checks, setup, ..Adoption::default() })
    }
}

pub fn adopt(session: &Session, folder: &Path, adoption: &Adoption) -> Result<Exit> {
    let settings = adoption.to_toml();
    init::refuse_clashes(folder, &[("wasmeval.toml", settings.as_bytes())])?;
    let mut mission = session.equip(adopt::preview(folder, adoption)?)?;
    mission.leave_out_untracked()?;
    mission.require_scope()?;
    // The user has just typed these, or they run a script that the message below names.
    let steps = mission.native_steps();
    environment::trust()?.grant(&mission.location(), &steps)?;

    let score =
        adoption.metric.as_ref().map_or("the score".into(), |metric| format!("`{}`", text::one_line(metric, 80)));
    let goal = format!("# Goal\n\nMake {score} {}, and break nothing.\n", adoption.direction.name());
    let mut files = vec![("wasmeval.toml", settings)];
    files.extend(folder.join("mission.md").symlink_metadata().is_err().then_some(("mission.md", goal)));
    for (name, contents) in &files {
        fs::write(folder.join(name), contents)
            .with_context(|| format!("cannot write {}", folder.join(name).display()))?;
    }
    let names: Vec<_> = files.iter().map(|(name, _)| *name).collect();
    let location = mission.location().display().to_string();
    session.terminal.progress(&format!("Wrote {} in {location}. It {}", names.join(" and "), trust::describe(&steps)));
    if let Some(warning) = mission.exposed_judges()? {
        session.terminal.note(&format!("warning: {warning}"));
    }

    let trial = Trial { description: "baseline".into(), new_segment: true, ..Trial::default() };
    let baseline =
        experiments::with_progress(trial, |trial| trial::run(&environment::host(0)?, &mission, trial))?.experiment;
    let json = json!({
        "folder": location,
        "files": names,
        "new_repository": false,
        "trusted": steps,
        "baseline": view::experiment_json(&baseline),
    });
    session.terminal.result(&json, || {
        let next = match baseline.passed() {
            true => "After each edit, `wasmeval try -m 'What changed'` keeps it or restores the files.",
            false => "Mend the command or wasmeval.toml, then run `wasmeval try -m baseline --new-segment`.",
        };
        format!("{}\n{}\n{next}", baseline.result.as_ref().map(render::report).unwrap_or_default(), baseline.summary())
    });
    Ok(Exit::success_if(baseline.passed()))
}
