//! Runs the `git` program. It is used wherever libgit2 would interpret git's settings or rules differently.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use evaluation::control::error::usage;
use evaluation::values::text;

/// These variables are set inside a git hook, and would point our commands at another repository or index.
const INHERITED_VARIABLES: [&str; 11] = [
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
];

/// Settings for every command. The first two keep git from starting a program that the repository names.
const SETTINGS: [&str; 4] =
    ["core.fsmonitor=", "core.hooksPath=/dev/null", "core.splitIndex=false", "core.fsync=loose-object"];

/// Returns a git command for the checkout at `root`. The command runs no hook and fetches nothing.
pub(super) fn git(root: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(root).env("GIT_OPTIONAL_LOCKS", "0").env("GIT_ALLOW_PROTOCOL", "");
    command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    for name in INHERITED_VARIABLES {
        command.env_remove(name);
    }
    command
}

/// Runs git with `input` on its stdin, and returns its stdout. If git reports a failure, the inner error is its stderr.
pub(super) fn try_run(command: &mut Command, input: &[u8]) -> Result<Result<Vec<u8>, String>> {
    let mut child = match command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(usage!("missions need git, which is not on the PATH; install git 2.26 or later"));
        }
        spawned => spawned.context("cannot run git")?,
    };
    let mut stdin = child.stdin.take().context("git has no standard input")?;
    let output = std::thread::scope(|threads| {
        // If git stops reading, its own error says more than a broken pipe would.
        threads.spawn(move || stdin.write_all(input));
        child.wait_with_output()
    })?;
    // `check-ignore` exits with 1 when no path is ignored, which is not a failure.
    let has_succeeded = output.status.success() || (output.status.code() == Some(1) && output.stderr.is_empty());
    Ok(if has_succeeded {
        Ok(output.stdout)
    } else {
        Err(text::one_line(&String::from_utf8_lossy(&output.stderr), 600))
    })
}

/// Runs git like [`try_run`], but turns a failure of git into an error for the user.
pub(super) fn run(command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    let output = try_run(command, input)?;
    let folder = command.get_current_dir().unwrap_or(".".as_ref()).display();
    output.map_err(|stderr| usage!("git fails in {folder}, saying: {stderr}"))
}

/// Joins paths in the form that `--stdin -z` reads.
pub(super) fn nul_separated<'a>(paths: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.bytes().chain([0])).collect()
}

/// Splits the output of a command with `-z` into its fields.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_inclusive(|byte| *byte == 0).map(|field| field.strip_suffix(&[0]).unwrap_or(field))
}
