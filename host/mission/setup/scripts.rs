//! Guesses which files judge a mission that runs commands, where its settings do not say.

use anyhow::Result;

use super::paths::Surroundings;
use crate::folder::{self, Folder};
use crate::mission::Mission;
use crate::scope::Scope;
use crate::text;

/// Where pi and OpenCode keep the benchmark and its checks.
const MEASURE_SCRIPTS: [&str; 2] = [".auto/measure.sh", "autoresearch.sh"];
pub const CHECKS_SCRIPTS: [&str; 2] = [".auto/checks.sh", "autoresearch.checks.sh"];

const SCRIPT_EXTENSIONS: [&str; 11] = ["sh", "bash", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "lua", "php"];
const LAUNCHERS: [&str; 13] =
    ["!", ".", "bash", "env", "exec", "nice", "nohup", "sh", "source", "taskset", "time", "timeout", "zsh"];
const JUDGING_WORDS: [&str; 7] = ["bench", "measure", "eval", "test", "check", "verify", "score"];

/// The scripts that are protected without being listed: those that a command names. In scope a
/// command may as well name the candidate, so there a script must also look like a judge.
pub fn of_judge(surroundings: &Surroundings<'_>, scope: &Scope) -> Vec<String> {
    let Surroundings { root, workplace, commands, is_ignored, .. } = surroundings;
    let lines = commands.iter().filter_map(|command| shlex::split(&command.replace([';', '&', '|', '(', ')'], " ; ")));
    let words: Vec<String> = lines.flat_map(|words| words.into_iter().chain([";".into()])).collect();
    let path_of = |word: &str| folder::normalize(workplace, word).ok();
    let programs = words.split(|word| word == ";").filter_map(|words| words.iter().find(|word| !only_launches(word)));
    let programs: Vec<String> = programs.filter_map(|word| path_of(word)).collect();
    let is_script = |path: &String| {
        let name = folder::split(path).1.to_lowercase();
        let extension = name.rsplit_once('.').map(|(_, extension)| extension);
        let is_run_by_shell = matches!(extension, Some("sh" | "bash")) && programs.contains(path);
        let is_judge = is_run_by_shell || JUDGING_WORDS.iter().any(|word| name.contains(word));
        root.dir.symlink_metadata(path).is_ok_and(|file| file.is_file())
            && extension.map_or_else(|| has_shebang(root, path), |extension| SCRIPT_EXTENSIONS.contains(&extension))
            && (is_judge || !(scope.contains(path) || is_ignored(path)))
    };
    let usual = MEASURE_SCRIPTS.iter().chain(&CHECKS_SCRIPTS).filter_map(|name| path_of(name));
    let usual = usual.filter(|path| root.is_file(path));
    words.iter().filter_map(|word| path_of(word)).filter(is_script).chain(usual).collect()
}

/// Whether a word stands before the program that is run, as those of `N=3 timeout 60 bash -x` do.
fn only_launches(word: &str) -> bool {
    LAUNCHERS.contains(&folder::split(word).1)
        || word.contains('=')
        || word.starts_with(|first: char| first == '-' || first.is_ascii_digit()) && !word.ends_with("sh")
}

impl Mission {
    /// A warning, if an experiment could pass by changing what look like the tests or the benchmark.
    pub fn exposed_judges(&self) -> Result<Option<String>> {
        let repo = self.repo()?;
        let is_judging =
            |word: &str| ["test", "tests", "spec", "bench", "benches", "benchmark", "benchmarks"].contains(&word);
        let in_scope = repo.committed(repo.head_commit()?, self.scope())?;
        let exposed = in_scope.0.keys().find(|path| path.to_lowercase().split(['/', '.', '_', '-']).any(is_judging));
        Ok(exposed.filter(|_| self.settings.evaluator.command().is_some_and(|command| !command.is_empty())).map(
            |path| {
                let path = text::one_line(path, 200);
                format!("{path} is in scope, so an experiment can change it; list tests and benchmarks in `protect`")
            },
        ))
    }
}

fn has_shebang(root: &Folder, path: &str) -> bool {
    let mut start = [0; 2];
    root.dir.open(path).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start)).is_ok() && start == *b"#!"
}
