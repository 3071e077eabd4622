//! Chooses the shell for a command, and has it count a failure before a pipe.
//!
//! `pipefail` alone would fail `yes | head -1`, and would hide a later failure of any program that
//! `head` cuts short. So each stage of a pipeline also gets a subshell that sees to those two cases.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::pipelines::{self, PipelineStage};

/// Without bash, a shell may lack `pipefail`, and then nothing must pass.
const REQUIRE_PIPEFAIL: &str = "(set -o pipefail) 2>/dev/null || \
    { echo 'this command has a pipe, and /bin/sh cannot see a failure before one; install bash' >&2; exit 127; }; ";

/// `_wasmeval_stage STATUS READS WRITES` runs first in a stage's subshell, and returns STATUS.
///
/// A stage that writes to a pipe has not failed if SIGPIPE ended it, which gives the code 141. Once a
/// stage that reads has ended, up to 8 MiB more are read and dropped, for as long as they keep coming
/// within two seconds. So a writer that is nearly done ends by itself and with its true code, even one
/// such as Python, to which a closed pipe is an error like any other.
///
/// It is all one line, so that the shell's messages have the command's own line numbers.
const FUNCTIONS: &str = "\
    _wasmeval_stage() { trap \"_wasmeval_end \\$? $2 $3\" EXIT; return $1; }; \
    _wasmeval_end() { \
        exec >/dev/null 2>&1 3<&0; set +e; \
        if [ $2 = true ] && read -r -t 2 -d '' -n 1 _; then \
            head -c 8388608 <&3 & set -- $1 $2 $3 $!; \
            { sleep 2; kill $4; } <&- 3<&- & wait $4; kill -9 $!; \
        fi; \
        [ $1-$3 = 141-true ] && exit 0; exit $1; \
    }; ";

/// Under bash if that is preferred or the command has a pipe, and there is one. Otherwise under `/bin/sh`.
pub fn command(text: &str, prefers_bash: bool) -> Command {
    let may_have_pipe = text.replace("||", "").contains('|');
    let bash = (prefers_bash || may_have_pipe).then(find_bash).flatten();
    let mut shell = Command::new(bash.as_deref().unwrap_or(Path::new("/bin/sh")));
    if bash.is_some() && !prefers_bash {
        // It was written for `/bin/sh`, whose `echo` knows escapes.
        shell.args(["--posix", "-O", "xpg_echo"]);
    }
    let script = match pipelines::stages(text) {
        _ if !may_have_pipe => text.to_owned(),
        // The bar is only in quotes or in a pattern, so any shell will do.
        Some(stages) if stages.is_empty() && bash.is_none() => text.to_owned(),
        // What cannot be read here still gets `pipefail`, which errs towards failure.
        stages => {
            let guard = if bash.is_some() { "" } else { REQUIRE_PIPEFAIL };
            format!("{guard}set -o pipefail; {FUNCTIONS}{}", wrapped(text, &stages.unwrap_or_default()))
        }
    };
    shell.args(["-c", "--", &script]);
    shell
}

fn find_bash() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(["/bin".into()]);
    folders.map(|folder| folder.join("bash")).find(|bash| bash.is_absolute() && bash.is_file())
}

fn wrapped(text: &str, stages: &[PipelineStage]) -> String {
    let mut insertions = Vec::new();
    // A subshell would have no jobs to list.
    for PipelineStage { span, reads, writes } in
        stages.iter().filter(|stage| !text[stage.span.clone()].starts_with("jobs "))
    {
        // Keeping `$?` takes a semicolon, which bash 5.2 loses after a here-document in a substitution.
        let (status, then) = if text[span.clone()].contains("$?") { ("$?", "&& :;") } else { ("0", "&&") };
        insertions.push((span.start, format!(" ( _wasmeval_stage {status} {reads} {writes} {then} ( ")));
        insertions.push((span.end, " ) ) ".to_owned()));
    }
    insertions.sort_by_key(|(place, _)| *place);
    let (mut script, mut copied) = (String::new(), 0);
    for (place, insertion) in &insertions {
        script.extend([&text[copied..*place], insertion]);
        copied = *place;
    }
    script + &text[copied..]
}
