//! After SIGKILL, a full disk, damage or a race, no reported experiment is lost, and nothing needs repair by hand.

use std::fs;
use std::time::{Duration, Instant};

use evaluation::values::random::Rng;
use serde_json::{Value, json};

use crate::support::{Project, Ran, sealed, wait_until};

const LEDGER: &str = ".git/wasmeval/mission/ledger.jsonl";

fn started() -> Project {
    started_with(r#"["wander"]"#)
}

/// Returns a mission with a baseline, and with unrelated files that the user has staged or left untracked.
fn started_with(script: &str) -> Project {
    let project = Project::searching(script, "");
    project.write("parts/a", "file");
    project.commit_all("Parts");
    project.write("staged", "staged");
    project.git(&["add", "staged"]);
    project.write("untracked", "untracked");
    project.attempt("baseline", "baseline");
    project
}

/// Lets the next command recover, checks that the ledger, git and the run folders agree, and returns the log.
#[track_caller]
fn assert_whole(project: &Project, when: &str) -> Vec<Value> {
    let log = project.run(&["log", "--all", "--json"]);
    assert_eq!(log.code, 0, "{when}: {log:?}");
    let log = log.json().as_array().unwrap().clone();
    assert!(log.iter().zip(0..).all(|(experiment, number)| experiment["experiment"] == number), "{when}");

    let commits = project.git(&["log", "--branches", "--grep=^Wasmeval-Decision: keep", "--format=%H"]);
    let mut kept: Vec<_> = log.iter().filter_map(|experiment| experiment["commit"].as_str()).collect();
    let mut commits: Vec<_> = commits.lines().collect();
    kept.sort_unstable();
    commits.sort_unstable();
    assert_eq!(commits, kept, "{when}");
    let stored = project.git(&["rev-list", "--glob=refs/wasmeval"]);
    assert!(log.iter().all(|experiment| stored.contains(experiment["attempt"].as_str().unwrap())), "{when}");

    let folders = project.run_folders();
    let headings = folders
        .iter()
        .map(|folder| project.read(&format!("{folder}/decision-log.md")).matches("\n## Iteration ").count());
    let files = folders.iter().map(|folder| fs::read_dir(project.path(folder).join("evaluations")).unwrap().count());
    assert_eq!([headings.sum::<usize>(), files.sum()], [log.len(); 2], "{when}");

    let status = project.git(&["status", "--porcelain", "--", ":!score.txt", ":!parts"]);
    assert_eq!((status.as_str(), project.read("staged")), ("A  staged\n?? untracked", "staged".into()), "{when}");
    assert!(!project.path(".git/index.lock").exists(), "{when}");
    log
}

/// Edits the scope so that a file becomes a folder, the hardest thing to restore.
fn edit(project: &Project, score: &str) {
    project.write("score.txt", score);
    fs::remove_file(project.path("parts/a")).unwrap();
    project.write("parts/a/inner.txt", "inner");
}

/// Asserts that the attempt is either recorded and carried out, or still in the checkout.
#[track_caller]
fn assert_done_or_untouched(project: &Project, score: &str, log: &[Value], when: &str) {
    let changes = project.git(&["status", "--porcelain", "score.txt", "parts"]);
    match log.get(1).map(|experiment| experiment["decision"].as_str().unwrap()) {
        None => assert_eq!([project.read("score.txt"), project.read("parts/a/inner.txt")], [score, "inner"], "{when}"),
        Some("keep") => assert_eq!([project.read("score.txt"), changes], [score, ""], "{when}"),
        Some(_) => assert_eq!([project.read("parts/a"), changes], ["file", ""], "{when}"),
    }
}

/// Runs `command` many times, each in a new copy of `template`, and injects `fault` into a different one of its system
/// calls each time. `check` inspects each result.
fn with_each_fault(
    template: &Project,
    command: &[&str],
    (calls, fault): Faults<'_>,
    check: impl Fn(&Project, &Ran, &str),
) {
    let mut faults = 0;
    for call in calls {
        for nth in 1.. {
            let project = template.copy();
            let mut strace = sealed("strace", &project.folder);
            strace.args([
                "-o",
                "../trace",
                "-e",
                &format!("trace={call}"),
                "-e",
                &format!("inject={call}:{}", fault(nth)),
            ]);
            let ran = Ran::of(strace.arg(env!("CARGO_BIN_EXE_wasmeval")).args(command));
            let trace = project.read("../trace");
            if !trace.contains("(INJECTED)") && !trace.contains("SIGKILL") {
                break;
            }
            let when = format!("{call} number {nth}: {ran:?}");
            assert!(!ran.stderr.contains("panicked"), "{when}");
            check(&project, &ran, &when);
            faults += 1;
        }
    }
    assert!(faults > 20, "only {faults} faults were brought about");
}

/// The names of system calls, and a function that gives strace's option for a fault at the nth such call.
type Faults<'a> = (&'a [&'a str], fn(usize) -> String);

const KILLS: Faults<'_> = (
    &["write", "?rename", "?renameat", "?renameat2", "?link", "linkat", "?unlink", "unlinkat", "fdatasync", "mkdirat"],
    |nth| format!("signal=KILL:when={nth}"),
);

const FULL_DISK: Faults<'_> = (&["write", "?mkdir", "mkdirat", "fdatasync"], |nth| format!("error=ENOSPC:when={nth}+"));

/// Injects a fault at every step of `try`, both for a keep and for a discard of an attempt that was committed.
fn at_every_step_of_try(faults: Faults<'_>) {
    for (score, is_committed) in [("20", false), ("1", true)] {
        let template = started();
        edit(&template, score);
        if is_committed {
            template.git(&["rm", "-q", "--cached", "staged"]);
            template.git(&["add", "score.txt", "parts"]);
            template.git(&["commit", "-q", "-m", "Agent"]);
            template.git(&["add", "staged"]);
        }
        with_each_fault(&template, &["try", "-m", "attempt", "--revert-commits"], faults, |project, ran, when| {
            let when = format!("score {score}, {when}");
            let log = assert_whole(project, &when);
            assert!(log.len() == 2 || !matches!(ran.code, 0 | 1), "{when}");
            assert_done_or_untouched(project, score, &log, &when);
            project.try_score("30", "keep");
        });
    }
}

/// Injects a fault at every step of `run`. This run is so fast that several experiments share one sync to the disk.
fn at_every_step_of_run(faults: Faults<'_>) {
    let template = started_with("[{add = 2}, {add = -1}]");
    template.json(&["run", "--iterations", "1"]);
    with_each_fault(&template, &["run", "--iterations", "6"], faults, |project, ran, when| {
        let moved = project.copy();
        let log = assert_whole(project, when);
        let printed = ran.stdout.lines().skip(1).take_while(|line| !line.is_empty());
        assert!(log.len() - 3 >= printed.count(), "{when}");
        project.git(&["fsck", "--strict"]);
        let best = project.git(&["show", "wasmeval/mission:score.txt"]);

        // Somebody commits to the branch before the next command. A lock from the crash would stop them.
        let commit = moved.git(&["commit-tree", "-p", "wasmeval/mission", "-m", "Mine", "wasmeval/mission^{tree}"]);
        if moved.try_git(&["update-ref", "refs/heads/wasmeval/mission", &commit]).code == 0 {
            moved.json(&["status"]);
            assert_eq!(moved.git(&["show", "wasmeval/mission:score.txt"]), best, "{when}");
            assert!(moved.subjects("wasmeval/mission").contains(&"Mine".into()), "{when}");
        }
    });
}

#[test]
#[ignore = "needs strace"]
fn a_kill_at_any_step_of_try_is_recovered_from() {
    at_every_step_of_try(KILLS);
}

#[test]
#[ignore = "needs strace"]
fn a_kill_at_any_step_of_run_is_recovered_from() {
    at_every_step_of_run(KILLS);
}

#[test]
#[ignore = "needs strace"]
fn a_disk_that_fills_at_any_step_of_try_is_recovered_from() {
    at_every_step_of_try(FULL_DISK);
}

#[test]
#[ignore = "needs strace"]
fn a_disk_that_fills_at_any_step_of_run_is_recovered_from() {
    at_every_step_of_run(FULL_DISK);
}

/// Set `WASMEVAL_TEST_KILLS=1000` for a longer version of this test.
#[test]
fn kills_at_random_moments_lose_nothing() {
    let kills: u64 = std::env::var("WASMEVAL_TEST_KILLS").map_or(20, |kills| kills.parse().unwrap());
    let mut random = Rng::from_u64(1);
    let (mut project, mut landed) = (started(), 0);
    for round in 0.. {
        if landed == kills {
            break;
        } else if round % 50 == 49 {
            project = started();
        }
        let before = project.logged("tree");
        let score = format!("{}\n", round % 50 + random.next_u64() % 20);
        let is_run = round % 3 == 0;
        // Time a command first, so that the kills are spread over its whole duration on any machine.
        let started = Instant::now();
        project.run(&["eval"]);
        let span = started.elapsed() * if is_run { 12 } else { 5 };
        let mut child = if is_run {
            project.spawn(&["run", "--max-runtime", "1m"])
        } else {
            project.write("score.txt", &score);
            project.spawn(&["try", "-m", &format!("round {round}")])
        };
        std::thread::sleep(Duration::from_nanos(random.next_u64() % span.as_nanos() as u64));
        child.kill().unwrap();
        let ran = Ran::from(child.wait_with_output().unwrap());
        landed += u64::from(ran.code == -1);

        let when = format!("round {round}: {ran:?}");
        let log = assert_whole(&project, &when);
        let (earlier, new) = log.split_at(before.as_array().unwrap().len());
        assert_eq!(earlier.iter().map(|experiment| experiment["tree"].clone()).collect::<Value>(), before, "{when}");
        let acknowledged = if is_run {
            ran.stdout.lines().count().saturating_sub(1)
        } else {
            ran.stdout.matches("Experiment ").count()
        };
        assert!(new.len() >= acknowledged && (is_run || new.len() <= 1), "{when}");
        if let (false, Some(experiment)) = (is_run, new.first()) {
            assert_eq!(
                project.git(&["show", &format!("{}:score.txt", experiment["attempt"].as_str().unwrap())]),
                score.trim(),
                "{when}"
            );
            assert_eq!(project.git(&["status", "--porcelain", "score.txt"]), "", "{when}");
        } else if !is_run {
            assert_eq!(project.read("score.txt"), score, "{when}");
        }
    }
    project.git(&["fsck", "--strict"]);
}

#[test]
fn a_torn_last_line_is_mended() {
    let template = started();
    template.try_score("11", "keep");
    let whole = template.read(LEDGER);
    for torn in [
        format!("{whole}{{\"type\":\"exper"),
        format!("{whole}\0\0\0\0"),
        whole[..whole.len() - 1].into(),
        whole[..whole.len() - 9].into(),
    ] {
        let project = template.copy();
        project.write(LEDGER, torn);
        project.try_score("12", "keep");
        assert_eq!(assert_whole(&project, "after a torn line").len(), 3);
        assert!(project.read(LEDGER).starts_with(&whole));
    }
}

#[test]
fn damage_elsewhere_is_reported_and_left_as_it_is() {
    let project = started();
    project.try_score("11", "keep");
    let whole = project.read(LEDGER);
    let without_third =
        whole.split_inclusive('\n').enumerate().filter(|(index, _)| *index != 2).map(|(_, line)| line).collect();
    for damaged in [whole.replacen("\"baseline\"", "\"basel1ne\"", 1), without_third] {
        project.write(LEDGER, &damaged);
        for command in [&["status"][..], &["try", "-m", "more"], &["run", "--iterations", "1"]] {
            project.run(command).is_refused(&["ledger.jsonl is damaged at line 3"]);
        }
        assert_eq!(project.read(LEDGER), damaged);
    }
}

#[test]
fn writers_never_interleave() {
    let project = started();
    let children: Vec<_> = (0..8).map(|_| project.spawn(&["run", "--iterations", "15"])).collect();
    let codes: Vec<_> = children.into_iter().map(|child| Ran::from(child.wait_with_output().unwrap()).code).collect();
    assert!(codes.iter().all(|code| [0, 4].contains(code)), "{codes:?}");
    assert_eq!(
        assert_whole(&project, "after eight at once").len(),
        1 + 16 * codes.iter().filter(|code| **code == 0).count()
    );
}

#[test]
fn a_file_edited_during_its_evaluation_is_neither_committed_nor_lost() {
    for (score, decision) in [("20", "keep"), ("1", "discard")] {
        let project = started();
        let scored = format!("{score} 1500000000");
        project.write("score.txt", &scored);
        let blob = project.git(&["hash-object", "score.txt"]);
        let child = project.spawn(&["try", "--json", "-m", "slow"]);
        wait_until(|| project.try_git(&["cat-file", "-e", &blob]).code == 0);
        project.write("score.txt", "typed meanwhile");
        let result = Ran::from(child.wait_with_output().unwrap()).json();
        assert_eq!((&result["decision"], project.read("score.txt")), (&json!(decision), "typed meanwhile".into()));
        assert_eq!(project.git(&["show", "HEAD:score.txt"]), if decision == "keep" { &scored } else { "10" });
        assert_eq!(result["left_alone"], if decision == "keep" { Value::Null } else { json!(["score.txt"]) });
    }
}

#[test]
fn lost_views_come_back_as_they_were() {
    let project = started();
    project.try_score("11", "keep");
    project.json(&["run", "--iterations", "5"]);
    let views = || {
        let files = project.git(&["ls-files", "--others", "--ignored", "--exclude-standard", ".wasmeval"]);
        files.lines().map(|file| (file.to_owned(), project.read(file))).collect::<Vec<_>>()
    };
    let (before, folders) = (views(), project.run_folders());
    for lost in [".wasmeval", &folders[0], &format!("{}/evaluations", folders[1])] {
        fs::remove_dir_all(project.path(lost)).unwrap();
        project.json(&["status"]);
        assert_eq!(views(), before, "after {lost} was lost");
    }
}
