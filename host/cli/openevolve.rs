//! `init --from-openevolve`: makes a mission of an OpenEvolve task, and measures its baseline.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::{Exit, Session, environment, experiments, render, trust};
use crate::error::usage;
use crate::history::Repo;
use crate::mission::Mission;
use crate::mission::setup::openevolve::{Conversion, Task};
use crate::mission::trial::{self, Trial};
use crate::{text, view};

const SETTINGS: &str = "wasmeval.toml";
const GOAL: &str = "mission.md";

pub fn init(session: &Session, folder: &Path, source: &Path, is_native: bool) -> Result<Exit> {
    let task = Task::read(source)?;
    let Conversion { settings, goal, files, left_out, run_flags } = task.convert(is_native);
    let own = files.files();
    let mut files: Vec<_> = own.iter().map(|(name, blob)| (name.as_str(), blob.bytes())).collect();
    files.push((SETTINGS, settings.as_bytes()));
    files.extend(folder.join(GOAL).symlink_metadata().is_err().then_some((GOAL, goal.as_bytes())));
    let is_new_repository = write(folder, &files, &task.convert(!is_native).settings)?;

    let mission = session.equip(Mission::find(folder, None)?)?;
    let location = mission.location().display().to_string();
    let names: Vec<_> = files.iter().map(|(name, _)| *name).collect();
    let git = if is_new_repository { "It is committed in a new git repository" } else { "Commit it when ready" };
    session.terminal.progress(&format!("Wrote a mission in {location}. {git}."));
    // Only the command that `--native` asks for is consented to, and not a script that lay in the folder.
    let steps: Vec<_> = mission.native_steps().into_iter().filter(|step| step.name == "evaluator").collect();
    if is_native {
        environment::trust()?.grant(&mission.location(), &steps)?;
        session.terminal.progress(&format!("It {}", trust::describe(&steps)));
    }
    let obstacles = if is_native { Vec::new() } else { task.obstacles() };
    for obstacle in &obstacles {
        session.terminal.note(&format!("warning: {}", text::one_line(obstacle, 300)));
    }

    let trial = Trial { description: "baseline".into(), new_segment: true, ..Trial::default() };
    let baseline =
        experiments::with_progress(trial, |trial| trial::run(&environment::host(0)?, &mission, trial))?.experiment;
    let run = command(["wasmeval", "run"].into_iter().chain(run_flags.iter().map(String::as_str)));
    let json = json!({
        "folder": location,
        "files": names,
        "new_repository": is_new_repository,
        "trusted": steps,
        "baseline": view::experiment_json(&baseline),
        "obstacles": obstacles,
        "left_out": left_out,
        "run": run,
    });
    session.terminal.result(&json, || {
        let report = baseline.result.as_ref().map(render::report).unwrap_or_default();
        let mut out = format!("{report}\n{}\n\n", baseline.summary());
        if !left_out.is_empty() {
            out += &format!("Left out of the configuration: {}.\n\n", text::one_line(&left_out.join(", "), 2000));
        }
        let (folder, source) = (folder.to_string_lossy(), source.to_string_lossy());
        let there = if folder == "." { String::new() } else { format!(", in {folder}") };
        if baseline.passed() {
            return out + &format!("Next{there}, with your key in OPENAI_API_KEY:\n  {run}");
        }
        out += &format!("Make the change{there}, then run `wasmeval try -m baseline --new-segment`.");
        if !is_native {
            let native = command(["wasmeval", "init", &folder, "--from-openevolve", &source, "--native"]);
            out +=
                &format!("\nOr run it with your own Python, where each result is recorded as unconfined:\n  {native}");
        }
        out
    });
    Ok(Exit::success_if(baseline.passed()))
}

fn command<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    text::inert(&shlex::try_join(words).unwrap_or_default())
}

/// Returns whether it made a repository. Only settings that `init` itself would write are replaced.
fn write(folder: &Path, files: &[(&str, &[u8])], other_settings: &str) -> Result<bool> {
    let mut missing = Vec::new();
    for (name, bytes) in files {
        let path = folder.join(name);
        let found = path.symlink_metadata().ok().map(|_| fs::read(&path).unwrap_or_default());
        match found {
            Some(found) if found == *bytes => {}
            Some(found) if *name != SETTINGS || found != other_settings.as_bytes() => {
                return Err(usage!(
                    "{} exists, and init overwrites nothing; name another folder: `wasmeval init DIR`",
                    path.display()
                ));
            }
            _ => missing.push((path, bytes)),
        }
    }
    for (path, bytes) in missing {
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, bytes));
        written.map_err(|error| usage!("cannot create {}: {error}; name another folder", path.display()))?;
    }
    let is_new_repository = Repo::discover(folder)?.is_none();
    if is_new_repository {
        Repo::create(folder)?.commit_first_files(files, "Start a mission\n")?;
    }
    Ok(is_new_repository)
}
