//! Finds the words of a shell command that may name files which the command reads.

use std::collections::BTreeSet;

use evaluation::files::folder::{self, Folder};
use evaluation::values::encoding;
use serde_json::Value;

/// A path that follows one of these words is an output or a working directory, so the command does not read it.
const NOT_READ_AFTER: [&str; 8] = [">", "-C", "-o", "--export-json", "--out", "--output", "cd", "tee"];
/// Programs that take their real command from a file, each with the possible names of that file.
const TASK_RUNNERS: [(&[&str], &[&str]); 4] = [
    (&["bun", "npm", "pnpm", "yarn"], &[NPM_TASKS]),
    (&["make", "gmake"], &["GNUmakefile", "Makefile", "makefile"]),
    (&["just"], &["Justfile", "justfile"]),
    (&["pytest"], &["pytest.ini"]),
];
const NPM_TASKS: &str = "package.json";
/// The deepest nesting of quoted commands and `package.json` scripts that is followed.
const MAX_NESTING: usize = 4;

/// Returns the paths that `command` may read when it starts in `working_dir`. The paths are relative to the root. They
/// are only guesses, and most of them do not exist.
pub fn paths(root: &Folder, working_dir: &str, command: &str) -> BTreeSet<String> {
    let mut reader = CommandReader { root, seen: BTreeSet::new(), paths: BTreeSet::new() };
    reader.read(working_dir, command, 0);
    reader.paths
}

/// Collects possible paths from a command and from the commands that it calls.
struct CommandReader<'a> {
    root: &'a Folder,
    /// The commands that were read already. This stops the loop when scripts call each other.
    seen: BTreeSet<String>,
    paths: BTreeSet<String>,
}

impl CommandReader<'_> {
    fn read(&mut self, working_dir: &str, command: &str, depth: usize) {
        if depth > MAX_NESTING || !self.seen.insert(format!("{working_dir}\0{command}")) {
            return;
        }
        let spaced = command.replace([';', '&', '|', '(', ')', '`', '<'], " ").replace('>', " > ");
        let words = shlex::split(&spaced).unwrap_or_else(|| spaced.split_whitespace().map(Into::into).collect());
        let mut current_dir = working_dir.to_owned();
        for (at, word) in words.iter().enumerate() {
            let before = at.checked_sub(1).map_or("", |before| &words[before]);
            // In `--config=x.yml` and `DATA=x.csv`, the value is the path.
            let (before, value) = word.split_once('=').unwrap_or((before, word));
            if word.contains(char::is_whitespace) {
                self.read(&current_dir, word, depth + 1);
            }
            if matches!(before, "cd" | "-C") {
                current_dir = folder::normalize(&current_dir, value).unwrap_or(current_dir);
            } else if matches!(before, "-m" | "from" | "import") {
                let module = value.replace('.', "/");
                self.add(&current_dir, [format!("{module}.py"), format!("{module}/__main__.py")]);
            } else if !NOT_READ_AFTER.contains(&before) {
                // A test id such as `x.py::test_y` stands for its file, and a glob stands for its folder.
                let path = value.split("::").next().unwrap_or_default().trim_start_matches("$PWD/");
                let path = path.find(['*', '?']).map_or(path, |wildcard| folder::split(&path[..wildcard]).0);
                // Node finds a script without its extension.
                let endings = if before == "node" { &["", ".js"][..] } else { &[""] };
                self.add(&current_dir, endings.iter().map(|ending| format!("{path}{ending}")));
            }
            for (_, files) in TASK_RUNNERS.iter().filter(|(runners, _)| runners.contains(&folder::split(word).1)) {
                self.add(&current_dir, files.iter().map(|file| (*file).to_owned()));
                if *files == [NPM_TASKS] {
                    self.read_scripts(&current_dir, &words[at + 1..], depth);
                }
            }
        }
    }

    /// Reads the scripts of `package.json` whose names are among `words`.
    fn read_scripts(&mut self, current_dir: &str, words: &[String], depth: usize) {
        let package = self.root.read(&folder::join(current_dir, NPM_TASKS)).ok();
        let package: Option<Value> =
            package.and_then(|it| serde_json::from_str(&encoding::decode_lossy(it.bytes())).ok());
        for script in words.iter().filter_map(|word| package.as_ref()?["scripts"][word].as_str()) {
            self.read(current_dir, script, depth + 1);
        }
    }

    fn add(&mut self, current_dir: &str, paths: impl IntoIterator<Item = String>) {
        self.paths.extend(paths.into_iter().filter_map(|path| folder::normalize(current_dir, &path).ok()));
    }
}
