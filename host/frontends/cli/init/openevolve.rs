//! `wasmeval init --from-openevolve` creates a mission from an OpenEvolve task, and measures its baseline.

use std::path::Path;

use anyhow::Result;
use evaluation::values::text;
use missions::mission::Mission;
use missions::view;
use serde_json::json;

use super::{GOAL, InitReport, SETTINGS, in_folder, measure_baseline};
use crate::cli::{Invocation, ProgramExit, environment, render, trust};
use crate::init::openevolve::{ConvertedTask, OpenEvolveTask};
use crate::init::scaffold;

pub fn init(invocation: &Invocation, folder: &Path, source: &Path, is_native: bool) -> Result<ProgramExit> {
    let task = OpenEvolveTask::read(source)?;
    let ConvertedTask { settings, goal, files, left_out, run_flags } = task.convert(is_native);
    let own = files.files();
    let mut files: Vec<_> = own.iter().map(|(name, blob)| (name.as_str(), blob.bytes())).collect();
    files.push((SETTINGS, settings.as_bytes()));
    files.extend(folder.join(GOAL).symlink_metadata().is_err().then_some((GOAL, goal.as_bytes())));
    // Existing settings are replaced only if `init` itself wrote them, so that a task can switch to --native and back.
    let other_settings = task.convert(!is_native).settings;
    scaffold::write(folder, &scaffold::missing(folder, &files, (SETTINGS, other_settings.as_bytes()))?)?;
    let is_new_repository = scaffold::commit_if_outside_git(folder, &files)?;

    let mission = Mission::find(folder, None, &invocation.environment()?)?;
    // `--native` consents to the evaluator's command only, and not to a script that was already in the folder.
    let steps: Vec<_> = mission.native_steps().into_iter().filter(|step| step.name == "evaluator").collect();
    let written = InitReport::new(&mission, &files, is_new_repository, &steps);
    let git = if is_new_repository { "It is committed in a new git repository" } else { "Commit it when ready" };
    invocation.terminal.progress(&format!("Wrote a mission in {}. {git}.", written.folder));
    if is_native {
        environment::trust()?.grant(&mission.location(), &steps)?;
        invocation.terminal.progress(&format!("It {}", trust::describe(&steps)));
    }
    let obstacles = if is_native { Vec::new() } else { task.obstacles() };
    for obstacle in &obstacles {
        invocation.terminal.note(&format!("warning: {}", text::one_line(obstacle, 300)));
    }

    let baseline = measure_baseline(&mission)?;
    let run = command(["wasmeval", "run"].into_iter().chain(run_flags.iter().map(String::as_str)));
    let mut json = json!(written);
    json["baseline"] = view::experiment_json(&baseline).into();
    (json["obstacles"], json["left_out"], json["run"]) = (json!(obstacles), json!(left_out), json!(run));
    invocation.terminal.result(&json, || {
        let mut out = format!("{}\n\n", render::outcome(&baseline, mission.settings.direction()));
        if !left_out.is_empty() {
            out += &format!("Left out of the configuration: {}.\n\n", text::one_line(&left_out.join(", "), 2000));
        }
        let there = in_folder(folder);
        if baseline.passed() {
            return out + &format!("Next{there}, with your key in OPENAI_API_KEY:\n  {run}");
        }
        out += &format!("Make the change{there}, then run `wasmeval try -m baseline --new-segment`.");
        if !is_native {
            let (folder, source) = (folder.to_string_lossy(), source.to_string_lossy());
            let native = command(["wasmeval", "init", &folder, "--from-openevolve", &source, "--native"]);
            out +=
                &format!("\nOr run it with your own Python, where each result is recorded as unconfined:\n  {native}");
        }
        out
    });
    Ok(ProgramExit::success_if(baseline.passed()))
}

/// Joins words into a shell command that is safe to print.
fn command<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    text::escape_controls(&shlex::try_join(words).unwrap_or_default())
}
