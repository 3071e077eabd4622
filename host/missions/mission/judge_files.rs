//! Finds the files that belong to the judge of a mission with commands, even though `protect` does not list them. These
//! are the tests, and the files and folders that the commands name.

use std::collections::BTreeSet;

use evaluation::files::folder::{self, Folder, is_within};

use super::command_words;
use super::paths::{PathContext, real_path};
use crate::scope::{Scope, file_kind};

/// The paths at which the agents pi and OpenCode keep their benchmark script.
const MEASURE_SCRIPTS: [&str; 2] = [".auto/measure.sh", "autoresearch.sh"];
/// The paths at which the agents pi and OpenCode keep their checks.
pub const CHECKS_SCRIPTS: [&str; 2] = [".auto/checks.sh", "autoresearch.checks.sh"];

/// The files that no experiment may change, because they are tests or because a command names them.
#[derive(Default)]
pub struct JudgeFiles {
    /// The files that the commands name.
    pub named: BTreeSet<String>,
    /// The folders that the commands name.
    folders: Vec<String>,
    /// Tests are recognised by their path relative to this folder. It is `None` for a mission without commands.
    working_dir: Option<String>,
    /// The paths that the scope names exactly, which experiments may therefore change.
    exempt: Vec<String>,
}

impl JudgeFiles {
    pub fn find(context: &PathContext<'_>, scope: &Scope) -> Self {
        let PathContext { root, working_dir, commands, tracked, .. } = context;
        let mut named = Self::named_by_commands(context);
        named.retain(|path| !scope.names(path));
        let is_free = |path: &&String| scope.contains(path) && !named.contains(*path) && !is_test(working_dir, path);
        let sources: Vec<_> = tracked.iter().filter(is_free).collect();
        // In `mypy src` and `pytest .`, the folder is the code under test and not a part of the judge.
        let holds_source = |folder: &str| {
            is_within(folder, working_dir)
                || file_kind::is_source_folder(folder)
                || scope.starts().any(|start| is_within(folder, start) && !root.is_file(start))
                || sources.iter().all(|path| is_within(folder, path))
        };
        let folders = words(context).filter(|path| root.dir.is_dir(path) && !holds_source(path)).collect();
        let is_exempt = |start: &&str| root.is_file(start) || is_test(working_dir, start);
        Self {
            folders,
            working_dir: (!commands.is_empty()).then(|| (*working_dir).to_owned()),
            exempt: scope.starts().filter(is_exempt).map(str::to_owned).collect(),
            named,
        }
    }

    /// Returns the files that the commands name. An untracked file counts only if it is a script, because other
    /// untracked files are mostly a command's output.
    pub fn named_by_commands(context: &PathContext<'_>) -> BTreeSet<String> {
        let PathContext { root, working_dir, tracked, is_ignored, .. } = context;
        let is_script = |path: &str| (file_kind::is_code(path) || has_shebang(root, path)) && !is_ignored(path);
        let is_tracked = |path: &String| tracked.binary_search(path).is_ok();
        let files = words(context).map(|path| real_path(root, &path));
        let files = files.filter(|path| is_tracked(path) || (root.is_file(path) && is_script(path)));
        let usual = MEASURE_SCRIPTS.iter().chain(&CHECKS_SCRIPTS).map(|name| folder::join(working_dir, name));
        let is_plain = |path: &String| root.dir.symlink_metadata(path).map_or(true, |file| file.is_file());
        files.chain(usual.filter(|path| root.is_file(path))).filter(is_plain).collect()
    }

    /// Returns whether `path` is a test or lies in a folder that a command names, and is not exempt.
    pub fn contains(&self, path: &str) -> bool {
        let is_in_named_folder =
            |folder: &String| folder::below(folder, path).is_some_and(|rest| !file_kind::is_hidden_or_installed(rest));
        self.working_dir.as_ref().is_some_and(|it| is_test(it, path) || self.folders.iter().any(is_in_named_folder))
            && !self.exempt.iter().any(|exempt| is_within(exempt, path))
    }
}

fn words(context: &PathContext<'_>) -> impl Iterator<Item = String> {
    let PathContext { root, working_dir, commands, .. } = context;
    commands.iter().flat_map(|command| command_words::paths(root, working_dir, command))
}

/// Returns whether `path` is a test. The part up to `working_dir` is ignored, because a whole mission may lie in a
/// folder of tests.
fn is_test(working_dir: &str, path: &str) -> bool {
    path != working_dir && file_kind::is_test(folder::below(working_dir, path).unwrap_or(path))
}

fn has_shebang(root: &Folder, path: &str) -> bool {
    let mut start = [0; 2];
    root.dir.open(path).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start)).is_ok() && start == *b"#!"
}
