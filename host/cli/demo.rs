//! `demo`: evolves a bin packing heuristic in a new repository, and tests it on unseen instances.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use super::run::{Lines, search};
use super::{Exit, Session, environment, render, views};
use crate::cancel::Cancel;
use crate::error::usage;
use crate::evaluation::{Host, to_json};
use crate::history::Repo;
use crate::mission::search::mutators::{self, Choice};
use crate::mission::search::run::{Bounds, Start};
use crate::mission::{Inputs, Mission};
use crate::text::number;
use crate::tree::{Blob, Tree};

const HEURISTIC: &str = "heuristic.txt";
static FILES: [(&str, &[u8]); 6] = crate::embedded!["examples/binpacking/": "heuristic.txt", "wasmeval.toml", "mission.md", "evaluator.wasm", "candidate.wasm", "mutator.wasm"];

const ITERATIONS: u64 = 300;

/// Any seed but the mission's own gives instances that the search never saw.
const UNSEEN_SEED: u128 = 2;

pub fn demo(session: &Session, folder: &Path) -> Result<Exit> {
    install(folder)?;
    let mut mission = Mission::find(folder, None)?;
    let host = environment::host(1)?;
    session.terminal.progress(&format!(
        "Online bin packing, in {}: fewer bins are better.\n\
         A mutator edits {HEURISTIC}, starting from best fit, and each edit is judged in the sandbox.\n",
        folder.display()
    ));
    let start = Start::New {
        bounds: Bounds { iterations: Some(ITERATIONS), ..Bounds::default() },
        jobs: 1,
        new_segment: false,
        choice: Box::default(),
    };
    let mutator = mutators::choose(&mut mission, &Choice::default())?;
    let run = search(session, &host, &mission, &*mutator, start, Lines::Kept)?.run;

    let history = mission.history()?;
    let best = history.state.lines.get(&run.branch).and_then(|line| line.best());
    let best = best.ok_or_else(|| usage!("the run stopped before anything passed; run the demo again"))?;
    let repo = mission.repo()?;
    let evolved = repo.contents(&repo.snapshot(best.tree)?, "")?;
    let heuristic = String::from_utf8_lossy(evolved.file(HEURISTIC).map_or(&[], Blob::bytes)).into_owned();
    let before = unseen_bins(&host, &mission, Tree::default().with_file(HEURISTIC, Blob::new(FILES[0].1)))?;
    let after = unseen_bins(&host, &mission, evolved)?;

    let log = render::path(&mission.run_folders()?.decision_log(&run.id));
    let mut json = json!(views::current_status(&mission)?);
    json["heuristic"] = heuristic.as_str().into();
    json["unseen"] = json!({"best_fit": to_json(before), "evolved": to_json(after)});
    json["decision_log"] = log.as_str().into();
    session.terminal.result(&json, || {
        let (folder, heuristic) = (folder.display(), render::quoted("The evolved heuristic", &heuristic));
        let (before, after, branch) = (number(before), number(after), &run.branch);
        format!(
            "\n{heuristic}\n\
             On instances that the search never saw, best fit needs {before} bins and this needs {after}.\n\n\
             Every attempt, and why it was kept or not:\n  {log}\n\
             The gains, one commit each:\n  git -C {folder} log {branch}\n\
             To take the best:\n  wasmeval -C {folder} apply"
        )
    });
    Ok(Exit::Success)
}

/// Fills an empty folder. An earlier demo is left as it is, and its search goes on.
fn install(folder: &Path) -> Result<()> {
    let is_as_shipped =
        |(name, bytes): &(&str, &[u8])| std::fs::read(folder.join(name)).is_ok_and(|found| found == *bytes);
    if folder.join(".git").exists() && FILES[1..].iter().all(is_as_shipped) {
        return Ok(());
    } else if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(usage!(
            "{} exists and is not an empty folder; name another, as in `wasmeval demo DIR`",
            folder.display()
        ));
    }
    Repo::create(folder)?.commit_first_files(&FILES, "Start from best fit\n")
}

fn unseen_bins(host: &Host, mission: &Mission, files: Tree) -> Result<f64> {
    let mut evaluation = Inputs::read(mission, &Cancel::default())?.evaluation(files);
    evaluation.seed = UNSEEN_SEED;
    host.evaluate(&evaluation)?.score.context("the heuristic gave no score on unseen instances")
}
