//! `init`: writes a small mission that passes as it stands.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use serde_json::json;

use super::{Exit, Session, adopt, environment, openevolve, trust};
use crate::embedded;
use crate::error::usage;
use crate::history::Repo;
use crate::mission::Mission;

#[derive(Clone, Copy, ValueEnum)]
pub enum Template {
    #[value(alias = "py")]
    Python,
    #[value(alias = "js")]
    Javascript,
    Rust,
    C,
    Go,
}

impl Template {
    fn files(self) -> Vec<(&'static str, &'static [u8])> {
        let own: &[_] = match self {
            Self::Python => &embedded!["templates/python/": "wasmeval.toml", "evaluate.py", "solution.py"],
            Self::Javascript => &embedded!["templates/javascript/": "wasmeval.toml", "evaluate.js", "solution.js"],
            Self::Rust => &embedded![
                "templates/rust/": "wasmeval.toml",
                "evaluator/Cargo.toml.in",
                "evaluator/src/main.rs",
                "candidate/Cargo.toml.in",
                "candidate/src/main.rs",
            ],
            Self::C => &embedded!["templates/c/": "wasmeval.toml", "evaluate.c", "solution.c"],
            Self::Go => &embedded!["templates/go/": "wasmeval.toml", "evaluator/main.go", "candidate/main.go"],
        };
        // `cargo package` would leave out a folder that held a real Cargo.toml.
        let files = own.iter().copied().chain(embedded!["templates/": "mission.md"]);
        files.map(|(name, bytes)| (name.trim_end_matches(".in"), bytes)).collect()
    }

    fn needs(self) -> Option<&'static str> {
        match self {
            Self::Python | Self::Javascript => None,
            Self::Rust => Some("cargo, and the target that `rustup target add wasm32-wasip2` adds"),
            Self::C => Some("zig on your PATH"),
            Self::Go => Some("Go 1.22 or later on your PATH"),
        }
    }
}

#[derive(clap::Args)]
pub struct InitArgs {
    /// The mission's folder. No file in it is overwritten
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// The language of the evaluator and the candidate
    #[arg(long, value_name = "LANGUAGE", default_value = "python", ignore_case = true, conflicts_with = "command")]
    lang: Template,
    /// Make the mission of this OpenEvolve task: its initial_program.py, evaluator.py and config.yaml
    #[arg(long, value_name = "TASK", conflicts_with_all = ["command", "lang"])]
    from_openevolve: Option<PathBuf>,
    /// Run that task with your own Python, outside the sandbox. Giving it is consent
    #[arg(long, requires = "from_openevolve")]
    native: bool,
    #[command(flatten, next_help_heading = "For a benchmark that you have")]
    benchmark: adopt::Benchmark,
}

pub fn init(session: &Session, args: InitArgs) -> Result<Exit> {
    if let Some(task) = &args.from_openevolve {
        return openevolve::init(session, &args.folder, task, args.native);
    }
    match args.benchmark.adoption() {
        Some(adoption) => adopt::adopt(session, &args.folder, &adoption),
        None => from_template(session, &args.folder, args.lang),
    }
}

fn from_template(session: &Session, folder: &Path, template: Template) -> Result<Exit> {
    let files = template.files();
    refuse_clashes(folder, &files)?;
    let unwritable = |path: &Path, error| usage!("cannot create {}: {error}; name another folder", path.display());
    fs::create_dir_all(folder).map_err(|error| unwritable(folder, error))?;
    let is_new_repository = Repo::discover(folder)?.is_none();
    for (name, bytes) in &files {
        let path = folder.join(name);
        let parent = path.parent().map_or(Ok(()), fs::create_dir_all);
        parent.and_then(|()| File::create_new(&path)?.write_all(bytes)).map_err(|error| unwritable(&path, error))?;
    }
    if is_new_repository {
        Repo::create(folder)?.commit_first_files(&files, "Start a mission\n")?;
    }
    // These commands come from this program and at the user's own request, not from a repository.
    let mission = Mission::find(folder, None)?;
    let steps = mission.native_steps();
    if !steps.is_empty() {
        environment::trust()?.grant(&mission.location(), &steps)?;
    }

    let names: Vec<_> = files.iter().map(|(name, _)| *name).collect();
    let location = mission.location().display().to_string();
    let json = json!({"folder": location, "files": names, "new_repository": is_new_repository, "trusted": steps});
    session.terminal.result(&json, || {
        let git =
            if is_new_repository { "They are committed in a new git repository" } else { "Commit them when ready" };
        let mut out = format!("Wrote a mission in {location}: {}.\n{git}.\n", names.join(", "));
        if let Some(needs) = template.needs() {
            out += &format!("\nIt needs {needs}.\nIt {}", trust::describe(&steps));
        }
        let there = if folder == Path::new(".") { String::new() } else { format!(", in {}", folder.display()) };
        let candidate = mission.settings.candidate.as_deref().unwrap_or_default();
        out + &format!(
            "\nNext{there}:\n  \
             wasmeval eval                   judge the files as they are\n  \
             wasmeval try -m baseline        record that score\n  \
             wasmeval try -m 'What changed'  after each edit of {candidate}: keep it, or restore it"
        )
    });
    Ok(Exit::Success)
}

/// Looks at every path before anything is written, so that a refusal leaves the folder as it was.
pub fn refuse_clashes(folder: &Path, files: &[(&str, &[u8])]) -> Result<()> {
    let first_names = files.iter().filter_map(|(path, _)| path.split('/').next());
    match first_names.map(|name| folder.join(name)).find(|path| path.symlink_metadata().is_ok()) {
        Some(path) => Err(usage!(
            "{} exists, and init overwrites nothing; name another folder: `wasmeval init DIR`",
            path.display()
        )),
        None => Ok(()),
    }
}
