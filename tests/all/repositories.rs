//! Odd repositories work or are refused before anything changes, and hostile ones get nowhere.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::support::{Project, Ran, wasmeval};

/// Asserts that a worse attempt is refused, with `phrases`, and that all is as it was.
#[track_caller]
fn assert_refused(project: &Project, phrases: &[&str]) {
    project.write("score.txt", "1\n");
    let state = || [project.git(&["for-each-ref"]), format!("{:?}", std::fs::read(project.path(".git/index")).ok())];
    let before = state();
    project.run(&["try", "-m", "worse"]).is_refused(phrases);
    assert_eq!((state(), project.read("score.txt")), (before, "1\n".into()));
}

fn with_baseline() -> Project {
    let project = Project::scoring("");
    project.attempt("baseline", "baseline");
    project
}

#[test]
fn no_commits_yet() {
    let project = Project::repository();
    project.add_mission("[mutator]\nguest = 'mutator.wasm'\nparams.script = [{add = 1}]");
    for (score, decision) in [("10", "baseline"), ("9", "discard"), ("11", "keep")] {
        project.try_score(score, decision);
    }
    assert_eq!(project.git(&["ls-tree", "-r", "--name-only", "main"]), "score.txt");
    project.git(&["switch", "-q", "--orphan", "fresh"]);
    project.write("score.txt", "5\n");
    project.json(&["run", "--iterations", "1"]);
    project.json(&["apply"]);
    assert_eq!(project.git(&["show", "fresh:score.txt"]), "6");
}

#[test]
fn a_detached_head_is_refused_by_try_but_serves_a_run() {
    let project = Project::searching("[{add = 1}]", "");
    project.git(&["switch", "-q", "--detach"]);
    assert_eq!(project.json(&["run", "--iterations", "1"])["best"], 11);
    assert_refused(&project, &["detached", "git switch -c"]);
}

#[test]
fn a_merge_or_rebase_under_way() {
    for command in ["merge", "rebase", "cherry-pick"] {
        let project = with_baseline();
        project.git(&["branch", "other"]);
        for branch in ["other", "main"] {
            project.git(&["switch", "-q", branch]);
            project.write("notes", branch);
            project.commit_all(branch);
        }
        project.try_git(&[command, "other"]).exits(1);
        assert_refused(&project, &[&format!("`git {command}` is under way")]);
    }
}

#[test]
fn a_submodule_is_left_alone_and_cannot_be_reached_into() {
    let (project, library) = (Project::scoring(""), Project::scoring(""));
    project.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        library.folder.to_str().unwrap(),
        "parts/library",
    ]);
    project.commit_all("Submodule");
    project.write("parts/library/score.txt", "edited inside");
    for (score, decision) in [("10", "baseline"), ("9", "discard"), ("11", "keep")] {
        project.try_score(score, decision);
    }
    assert_eq!(
        (project.git(&["status", "--porcelain"]), project.read("parts/library/score.txt")),
        (" M parts/library".into(), "edited inside".into())
    );
    project.at("parts/library").try_score("3", "baseline");
    project.write("wasmeval.toml", "name = 'reaching'\nevaluator = 'judge.wasm'\nscope = ['parts/library/score.txt']");
    assert_refused(&project, &["a repository of its own"]);
}

#[test]
fn lfs_files_are_refused_in_scope_and_their_pointers_as_inputs() {
    let project = with_baseline();
    project.write(".gitattributes", "score.txt filter=lfs -text\n");
    assert_refused(&project, &["score.txt", "LFS"]);
    let project = Project::scoring("data = 'data'");
    project.write(
        "data/cases",
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 9\n", "0".repeat(64)),
    );
    assert_refused(&project, &["cases", "git lfs pull"]);
}

#[test]
fn crlf_files_are_scored_as_git_stores_them_and_restored_as_it_checks_them_out() {
    for by_attribute in [false, true] {
        let project = Project::scoring("");
        if by_attribute {
            project.write(".git/info/attributes", "*.txt text eol=crlf\n");
        } else {
            project.git(&["config", "core.autocrlf", "true"]);
        }
        for (score, decision) in [("10", "baseline"), ("12", "keep"), ("11", "discard")] {
            project.write("score.txt", format!("{score}\r\n"));
            assert_eq!(project.attempt(score, decision)["metrics"]["bytes"], 3);
        }
        assert_eq!(
            (project.read("score.txt"), project.git(&["status", "--porcelain"])),
            ("12\r\n".into(), String::new())
        );
    }
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "its file system has only UTF-8 names")]
fn names_that_are_not_utf8_are_refused_only_in_scope() {
    let project = with_baseline();
    let odd = OsStr::from_bytes(b"caf\xe9");
    std::fs::write(project.folder.join(odd), "").unwrap();
    project.write("parts/ünï [c]ode*.txt", "");
    project.git(&["add", "-A"]);
    project.try_score("11", "keep");
    assert_eq!(project.git(&["status", "--porcelain"]), r#"A  "caf\351""#);
    std::fs::write(project.path("parts").join(odd), "").unwrap();
    project.git(&["add", "parts"]);
    assert_refused(&project, &["not UTF-8"]);
}

#[test]
fn somebody_elses_locks_are_never_removed() {
    for lock in [".git/index.lock", ".git/refs/heads/main.lock"] {
        let project = with_baseline();
        project.write(lock, "");
        assert_refused(&project, &[lock]);
        assert!(project.path(lock).exists());
    }
}

#[test]
#[ignore = "needs git 2.45"]
fn formats_that_libgit2_lacks() {
    for (option, phrase) in [("--object-format=sha256", "SHA-256"), ("--ref-format=reftable", "Reftable")] {
        let project = Project::empty();
        project.git(&["init", "-q", option]);
        project.add_mission("");
        assert_refused(&project, &[phrase]);
    }
    let project = with_baseline();
    project.git(&["update-index", "--split-index"]);
    assert_refused(&project, &["--no-split-index"]);
}

#[test]
fn a_shallow_clone_and_index_version_4_work() {
    let origin = Project::scoring("");
    origin.git(&["commit", "-q", "--allow-empty", "-m", "Second"]);
    origin.git(&["clone", "-q", "--depth=1", &format!("file://{}", origin.folder.display()), "../clone"]);
    let clone = origin.at("../clone");
    clone.git(&["update-index", "--index-version", "4"]);
    for (score, decision) in [("10", "baseline"), ("9", "discard"), ("11", "keep")] {
        clone.try_score(score, decision);
    }
    assert_eq!(
        (clone.git(&["status", "--porcelain"]), clone.json(&["verify"])["same"].clone()),
        (String::new(), json!(2))
    );
}

#[test]
fn no_path_or_link_reads_outside_the_repository_or_inside_git() {
    let project = Project::scoring("");
    project.write("../secret/file", "10");
    let outside = project.path("../secret").canonicalize().unwrap();
    project.write("nested/file", "");
    for (link, target) in [
        ("up", "../secret".into()),
        ("absolute", outside.clone()),
        ("git", ".git".into()),
        ("nested/deep", "../.git/config".into()),
    ] {
        symlink(target, project.path(link)).unwrap();
    }
    project.git(&["add", "nested"]);
    for path in [
        "up",
        "up/file",
        "absolute/file",
        "git",
        "git/config",
        "nested",
        ".git/config",
        "../secret",
        outside.to_str().unwrap(),
    ] {
        for key in ["data", "candidate", "evaluator_files", "candidate_files", "packages", "scope"] {
            let scope = if key == "scope" { "" } else { "scope = 'score.txt'" };
            project.write("wasmeval.toml", format!("evaluator = 'judge.wasm'\n{scope}\n{key} = '{path}'"));
            project.run(&["eval"]).is_refused(&[]);
        }
    }
    for file in ["wasmeval.toml", "mission.md"] {
        project.add_mission("");
        std::fs::remove_file(project.path(file)).unwrap();
        symlink("../secret/file", project.path(file)).unwrap();
        project.run(&["try", "-m", "baseline"]).is_refused(&["leads out"]);
        std::fs::remove_file(project.path(file)).unwrap();
    }
}

#[test]
fn links_cannot_steer_what_is_written() {
    let project = with_baseline();
    project.write("../victim", "untouched");
    project.write("victim", "untouched");
    let log = format!("{}/decision-log.md", project.run_folders()[0]);
    for (view, target) in [(log.as_str(), "../../../../victim"), (".wasmeval/mission/mission.md", "../../../victim")] {
        std::fs::remove_file(project.path(view)).unwrap();
        symlink(target, project.path(view)).unwrap();
        project.try_score("1", "discard");
    }
    std::fs::remove_dir_all(project.path(".wasmeval")).unwrap();
    symlink(".git/hooks", project.path(".wasmeval")).unwrap();
    assert_refused(&project, &["in the way"]);
    assert_eq!([project.read("../victim"), project.read("victim")], ["untouched"; 2]);
    std::fs::remove_file(project.path(".wasmeval")).unwrap();
    project.write("parts/file", "");
    symlink("../../victim", project.path("parts/link.txt")).unwrap();
    assert_refused(&project, &["symbolic link"]);
}

#[test]
fn nothing_in_a_repository_starts_a_process() {
    let project = Project::scoring("");
    project.write("payload", format!("#!/bin/sh\ntouch {}\ncat\n", project.path("ran").display()));
    std::fs::set_permissions(project.path("payload"), PermissionsExt::from_mode(0o755)).unwrap();
    project.write(".gitattributes", "* diff=evil merge=evil\n");
    for key in ["core.fsmonitor", "diff.evil.textconv", "diff.external", "core.pager"] {
        project.git(&["config", key, "./payload"]);
    }
    for (score, decision) in [("10", "baseline"), ("9", "discard"), ("11", "keep")] {
        project.try_score(score, decision);
    }
    project.json(&["show", "1"]);
    project.add_mission("[build]\ncommand = './payload'\noutput = 'out.wasm'");
    for command in [&["eval"][..], &["try", "--new-segment", "-m", "build"]] {
        project.run(command).is_refused(&["./payload", "wasmeval trust"]);
    }
    assert!(project.run(&["verify"]).exits(1).stdout.contains("native step"));
    assert!(!project.path("ran").exists());
}

#[test]
fn only_the_user_can_raise_a_ceiling_or_name_an_endpoint() {
    let project = Project::scoring("");
    project.write("config.toml", "[ceilings]\nmemory = '64GiB'");
    for (settings, phrase) in [
        ("limits.memory = '8GiB'", "ceiling of 4.0 GiB"),
        ("limits.candidate.timeout = '9h'", "ceiling of 1h"),
        ("limits.mutator.fuel = 1e17", "`fuel`"),
        ("[ceilings]\nmemory = '64GiB'", "unknown key `ceilings`"),
        ("[mutator]\nguest = 'mutator.wasm'\nbase_url = 'http://127.0.0.1:9'", "unknown key `base_url`"),
    ] {
        project.add_mission(settings);
        project.run(&["eval"]).is_refused(&[phrase]);
    }
    project.add_mission("limits.memory = '8GiB'");
    let with_settings =
        |folder: &OsStr| Ran::of(wasmeval(&project.folder).env("WASMEVAL_CONFIG_DIR", folder).arg("eval"));
    with_settings(".".as_ref()).is_refused(&["ceiling"]);
    project.write("../settings/config.toml", "[ceilings]\nmemory = '8GiB'");
    with_settings(project.path("../settings").as_ref()).exits(0);
}
