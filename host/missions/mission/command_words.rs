//! Picks out of a shell command the words that may name files which it reads.

use std::collections::BTreeSet;

use evaluation::files::folder::{self, Folder};
use evaluation::values::encoding;
use serde_json::Value;

/// What follows one of these is written, or is only where the command works.
const NOT_READ_AFTER: [&str; 8] = [">", "-C", "-o", "--export-json", "--out", "--output", "cd", "tee"];
/// Programs that take their real command from a file, and the names of that file.
const TASK_RUNNERS: [(&[&str], &[&str]); 4] = [
    (&["bun", "npm", "pnpm", "yarn"], &[NPM_TASKS]),
    (&["make", "gmake"], &["GNUmakefile", "Makefile", "makefile"]),
    (&["just"], &["Justfile", "justfile"]),
    (&["pytest"], &["pytest.ini"]),
];
const NPM_TASKS: &str = "package.json";
/// How deep a quoted command, or a script of `package.json`, is followed.
const MAX_NESTING: usize = 4;

/// Paths from the root, of which most do not exist. `workplace` is the folder in which the command starts.
pub fn paths(root: &Folder, workplace: &str, command: &str) -> BTreeSet<String> {
    let mut reader = CommandReader { root, seen: BTreeSet::new(), paths: BTreeSet::new() };
    reader.read(workplace, command, 0);
    reader.paths
}

struct CommandReader<'a> {
    root: &'a Folder,
    /// Scripts can call each other.
    seen: BTreeSet<String>,
    paths: BTreeSet<String>,
}

impl CommandReader<'_> {
    fn read(&mut self, workplace: &str, command: &str, depth: usize) {
        if depth > MAX_NESTING || !self.seen.insert(format!("{workplace}\0{command}")) {
            return;
        }
        let spaced = command.replace([';', '&', '|', '(', ')', '`', '<'], " ").replace('>', " > ");
        let words = shlex::split(&spaced).unwrap_or_else(|| spaced.split_whitespace().map(Into::into).collect());
        let mut here = workplace.to_owned();
        for (at, word) in words.iter().enumerate() {
            let before = at.checked_sub(1).map_or("", |before| &words[before]);
            // In `--config=x.yml` and `DATA=x.csv`, the value is the path.
            let (before, value) = word.split_once('=').unwrap_or((before, word));
            if word.contains(char::is_whitespace) {
                self.read(&here, word, depth + 1);
            }
            if matches!(before, "cd" | "-C") {
                here = folder::normalize(&here, value).unwrap_or(here);
            } else if matches!(before, "-m" | "from" | "import") {
                let module = value.replace('.', "/");
                self.add(&here, [format!("{module}.py"), format!("{module}/__main__.py")]);
            } else if !NOT_READ_AFTER.contains(&before) {
                // A test's id, such as `x.py::test_y`, names its file, and a glob its folder.
                let path = value.split("::").next().unwrap_or_default().trim_start_matches("$PWD/");
                let path = path.find(['*', '?']).map_or(path, |wildcard| folder::split(&path[..wildcard]).0);
                // Node finds a script without its extension.
                let endings = if before == "node" { &["", ".js"][..] } else { &[""] };
                self.add(&here, endings.iter().map(|ending| format!("{path}{ending}")));
            }
            for (_, files) in TASK_RUNNERS.iter().filter(|(runners, _)| runners.contains(&folder::split(word).1)) {
                self.add(&here, files.iter().map(|file| (*file).to_owned()));
                if *files == [NPM_TASKS] {
                    self.read_scripts(&here, &words[at + 1..], depth);
                }
            }
        }
    }

    /// Reads those scripts of `package.json` that are among `words`.
    fn read_scripts(&mut self, here: &str, words: &[String], depth: usize) {
        let package = self.root.read(&folder::join(here, NPM_TASKS)).ok();
        let package: Option<Value> =
            package.and_then(|it| serde_json::from_str(&encoding::decode_lossy(it.bytes())).ok());
        for script in words.iter().filter_map(|word| package.as_ref()?["scripts"][word].as_str()) {
            self.read(here, script, depth + 1);
        }
    }

    fn add(&mut self, here: &str, paths: impl IntoIterator<Item = String>) {
        self.paths.extend(paths.into_iter().filter_map(|path| folder::normalize(here, &path).ok()));
    }
}
