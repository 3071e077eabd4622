//! What users see: help, errors, and the text of each main command.
//!
//! After a change that is meant, `INSTA_UPDATE=always cargo test snapshots` rewrites the files in `snapshots/`.

use insta::assert_snapshot;
use regex::Regex;

use crate::support::{Project, Ran, guest, source, wasmeval};

/// Shows a command with its output, and with its exit code unless that is 0.
fn shown(command: &str, ran: &Ran) -> String {
    let errors: String =
        ran.stderr.lines().map(|line| format!("stderr: {line}").trim_end().to_owned() + "\n").collect();
    let code = if ran.code == 0 { String::new() } else { format!("exit code {}\n", ran.code) };
    format!("$ wasmeval {command}\n{}{errors}{code}\n", ran.stdout)
}

/// Runs each command, and masks what differs between machines and between runs.
fn transcript(project: &Project, commands: &[&str]) -> String {
    let run = |command: &&str| {
        shown(command, &project.native(&split(command).iter().map(String::as_str).collect::<Vec<_>>()))
    };
    let text = commands.iter().map(run).collect::<String>().replace(project.folder.to_str().unwrap(), "[project]");
    let masks = [
        (r"\d{4}-\d\d-\d\dT[\d:.]+Z|\d{8}t\d{6}z(-\d+)?", "[time]"),
        (r"\b[0-9a-f]{10}([0-9a-f]{30})?\b", "[commit]"),
        (r"[\d,]+ fuel, [\d.]+ \w+ of memory", "[fuel and memory]"),
        (r"(?m)fuel (from [\d,]+ to [\d,]+ \(.*\)|[\d,]+$)", "fuel [amount]"),
    ];
    masks.iter().fold(text, |text, (pattern, mask)| Regex::new(pattern).unwrap().replace_all(&text, *mask).into())
}

fn split(command: &str) -> Vec<String> {
    shlex::split(command).unwrap()
}

fn help(path: &str, command: &clap::Command) -> String {
    let line = format!("{path}--help");
    let own = shown(&line, &Ran::of(wasmeval(&source("tests")).args(split(&line))));
    let visible = command.get_subcommands().filter(|inner| !inner.is_hide_set());
    visible.fold(own, |text, inner| text + &help(&format!("{path}{} ", inner.get_name()), inner))
}

#[test]
fn help_of_every_command() {
    assert_snapshot!(help("", &wasmeval::cli::command()));
}

#[test]
fn mistakes_on_the_command_line() {
    let outside = transcript(&Project::empty(), &["stauts", "status", "eval absent.py", "-C absent status"]);
    let inside = [
        "try",
        "eval --fuel lots",
        "eval --memory 512",
        "eval --param seed",
        "eval --json --data absent",
        "run --iterations 1",
        "run --resume",
        "apply",
        "show 7",
        "restore 7",
        "import mission.md",
        "--mission absent status",
        "check --against absent",
        "init",
    ];
    assert_snapshot!(outside + &transcript(&Project::scoring(""), &inside));
}

#[test]
fn mistakes_in_settings() {
    let project = Project::scoring("");
    let mistakes = [
        "directoin = \"lower\"",
        "Direction = \"lower\"",
        "direction = \"down\"",
        "[limits.candidate]\nfeul = 5",
        "[limits]\nmemory = 512",
        "[limits]\ntimeout = \"soon\"",
        "[keep]\nmin_gain = -1",
        "seed = -1",
        "params.x = nan",
        "version = 2\nfuture = true",
        "scope = [\"judge.wasm\"]",
        "scope = [\"[oops\"]",
        "data = \"../outside\"",
        "data = \"absent\"",
        "candidate = \"absent.wasm\"",
        "name = \"сортировка\"",
        "branch = \"a b\"",
        "evaluator = \"twice\"",
    ];
    let files = mistakes.map(|mistake| format!("evaluator = \"judge.wasm\"\n{mistake}\n"));
    let refusal = |file: &String| {
        project.write("wasmeval.toml", file);
        format!("$ cat wasmeval.toml\n{file}{}", transcript(&project, &["eval"]))
    };
    assert_snapshot!(files.iter().chain([&String::new()]).map(refusal).collect::<String>());
}

#[test]
fn a_keep_a_discard_and_their_history() {
    let project = Project::scoring("");
    let mut text = transcript(&project, &["status", "eval", "try -m baseline"]);
    for (score, command) in [("12\n", "try -m More"), ("11\n", "try -m Less")] {
        project.write("score.txt", score);
        text += &transcript(&project, &[command]);
    }
    text += &transcript(&project, &["status", "log", "show 1", "verify --all", "restore 2"]);
    project.replace("wasmeval.toml", "scope", "seed = 2\nscope");
    assert_snapshot!(text + &transcript(&project, &["try -m Seed"]));
}

#[test]
fn a_run_and_its_gains() {
    let project = Project::searching("[{add = 2}, {add = -1}]", "");
    assert_snapshot!(transcript(&project, &["run --iterations 4", "cancel", "apply", "log --all --kept"]));
}

#[test]
fn a_shell_benchmark_and_its_consent() {
    let project =
        Project::committing(&[("bench.sh", "echo METRIC steps=$(cat src/steps.txt)"), ("src/steps.txt", "9")]);
    let init = "init --command 'sh bench.sh' --metric steps --direction lower --scope src";
    assert_snapshot!(transcript(&project, &[init, "trust --revoke", "eval", "trust"]));
}

#[test]
fn guests_that_fail() {
    let project = Project::empty();
    for (name, body) in [("traps.wat", "unreachable"), ("spins.wat", "(loop $again (br $again))")] {
        project.write(name, format!("(module (memory 1) (func $main (export \"_start\") {body}))"));
    }
    project.write("exits.wat", std::fs::read(guest("exits-7.wat")).unwrap());
    project.write("raises.py", "def evaluate():\n    return 1 / 0\n");
    project.run(&["runtime", "build", "python"]).exits(0);
    let commands = ["eval traps.wat", "eval spins.wat --fuel 1000", "eval exits.wat", "eval raises.py"];
    assert_snapshot!(transcript(&project, &commands));
}

#[test]
fn a_branch_that_is_checked_against_its_base() {
    let project = Project::scoring("");
    project.git(&["switch", "-q", "-c", "worse"]);
    project.write("score.txt", "9\n");
    project.commit_all("Worse");
    assert_snapshot!(transcript(&project, &["check", "check --against main"]));
}
