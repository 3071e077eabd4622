//! The files that judge a mission with commands, though `protect` does not list them: what the commands
//! name, and the tests.

use std::collections::BTreeSet;

use evaluation::files::folder::{self, Folder, is_within};

use super::command_words;
use super::paths::{PathContext, real_path};
use crate::scope::{Scope, file_kind};

/// Where pi and OpenCode keep the benchmark and its checks.
const MEASURE_SCRIPTS: [&str; 2] = [".auto/measure.sh", "autoresearch.sh"];
pub const CHECKS_SCRIPTS: [&str; 2] = [".auto/checks.sh", "autoresearch.checks.sh"];

#[derive(Default)]
pub struct JudgeFiles {
    /// The files that the commands name.
    pub named: BTreeSet<String>,
    /// The folders that they name.
    folders: Vec<String>,
    /// The folder from which a test is recognised. None for a mission without commands.
    workplace: Option<String>,
    /// What the scope names exactly, and so leaves free.
    exempt: Vec<String>,
}

impl JudgeFiles {
    pub fn find(surroundings: &PathContext<'_>, scope: &Scope) -> Self {
        let PathContext { root, workplace, commands, tracked, .. } = surroundings;
        let mut named = Self::named_by_commands(surroundings);
        named.retain(|path| !scope.names(path));
        let is_free = |path: &&String| scope.contains(path) && !named.contains(*path) && !is_test(workplace, path);
        let sources: Vec<_> = tracked.iter().filter(is_free).collect();
        // `mypy src` and `pytest .` name the code that is judged, and not its judge.
        let holds_source = |folder: &str| {
            is_within(folder, workplace)
                || file_kind::is_source_folder(folder)
                || scope.starts().any(|start| is_within(folder, start) && !root.is_file(start))
                || sources.iter().all(|path| is_within(folder, path))
        };
        let folders = words(surroundings).filter(|path| root.dir.is_dir(path) && !holds_source(path)).collect();
        let is_exempt = |start: &&str| root.is_file(start) || is_test(workplace, start);
        Self {
            folders,
            workplace: (!commands.is_empty()).then(|| (*workplace).to_owned()),
            exempt: scope.starts().filter(is_exempt).map(str::to_owned).collect(),
            named,
        }
    }

    /// Of the files that git does not track, only scripts count. The others are mostly what a command writes.
    pub fn named_by_commands(surroundings: &PathContext<'_>) -> BTreeSet<String> {
        let PathContext { root, workplace, tracked, is_ignored, .. } = surroundings;
        let is_script = |path: &str| (file_kind::is_code(path) || has_shebang(root, path)) && !is_ignored(path);
        let is_tracked = |path: &String| tracked.binary_search(path).is_ok();
        let files = words(surroundings).map(|path| real_path(root, &path));
        let files = files.filter(|path| is_tracked(path) || (root.is_file(path) && is_script(path)));
        let usual = MEASURE_SCRIPTS.iter().chain(&CHECKS_SCRIPTS).map(|name| folder::join(workplace, name));
        let is_plain = |path: &String| root.dir.symlink_metadata(path).map_or(true, |file| file.is_file());
        files.chain(usual.filter(|path| root.is_file(path))).filter(is_plain).collect()
    }

    /// Whether `path` is a test, or lies in a folder that a command names.
    pub fn contains(&self, path: &str) -> bool {
        let is_in_named_folder =
            |folder: &String| folder::below(folder, path).is_some_and(|rest| !file_kind::is_hidden_or_installed(rest));
        self.workplace.as_ref().is_some_and(|it| is_test(it, path) || self.folders.iter().any(is_in_named_folder))
            && !self.exempt.iter().any(|place| is_within(place, path))
    }
}

fn words(surroundings: &PathContext<'_>) -> impl Iterator<Item = String> {
    let PathContext { root, workplace, commands, .. } = surroundings;
    commands.iter().flat_map(|command| command_words::paths(root, workplace, command))
}

/// A mission may itself lie in a folder of tests.
fn is_test(workplace: &str, path: &str) -> bool {
    path != workplace && file_kind::is_test(folder::below(workplace, path).unwrap_or(path))
}

fn has_shebang(root: &Folder, path: &str) -> bool {
    let mut start = [0; 2];
    root.dir.open(path).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start)).is_ok() && start == *b"#!"
}
