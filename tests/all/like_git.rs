//! wasmeval agrees with real git about what is ignored, what is stored, and whose repository it is.

use std::process::Command;

use serde_json::json;

use crate::support::{Project, Ran, Random, sealed, wasmeval};

/// Runs `command` with the user's git settings in a file that only `GIT_CONFIG_GLOBAL` names.
fn with_settings(project: &Project, mut command: Command, arguments: &[&str]) -> Ran {
    Ran::of(command.args(arguments).env("GIT_CONFIG_GLOBAL", project.beside("gitconfig")))
}

fn git(project: &Project, arguments: &[&str]) -> String {
    with_settings(project, sealed("git", &project.folder), arguments).exits(0).stdout
}

fn attempt(project: &Project, score: &str, code: i32) {
    project.write("score.txt", score);
    with_settings(project, wasmeval(&project.folder), &["try", "-m", score]).exits(code);
}

const PATHS: [&str; 8] =
    ["a.txt", "B.txt", "cfg.json", "x/a.txt", "x/cfg.json", "x/y/b.txt", "x/y/cfg.json", "z z/é.txt"];
const RULES: [&str; 14] = [
    "*.json",
    "!cfg.json",
    "*.txt",
    "!a.txt",
    "/a.txt",
    "x/",
    "!x/",
    "y",
    "**/y/*.txt",
    "x/*",
    "!/x/cfg.json",
    "[A-B].*",
    "z\\ z",
    "!*",
];
const ATTRIBUTES: [&str; 8] = [
    "* text=auto",
    "*.txt text",
    "*.json -text",
    "a.txt eol=crlf",
    "x/** text=auto eol=lf",
    "cfg.json ident",
    "b.txt binary",
    "* !text",
];
const CONTENTS: [&str; 7] = ["a\nb\n", "a\r\nb\r\n", "a\r\nb\n", "a\rb\r\n", "\0\r\n", "$Id: old $\r\n", "a"];

/// Writes random rules into every place from which git reads them.
fn write_rules(project: &Project, random: &mut Random) {
    let mut some =
        |choices: &[&str]| (0..random.below(4)).map(|_| format!("{}\n", random.pick(choices))).collect::<String>();
    for place in [".gitignore", "parts/.gitignore", "parts/x/.gitignore", ".git/info/exclude", "../ignore"] {
        project.write(place, some(&RULES));
    }
    for place in [".gitattributes", "parts/.gitattributes", ".git/info/attributes", "../attributes"] {
        project.write(place, some(&ATTRIBUTES));
    }
    let [ignore, attributes] = ["ignore", "attributes"].map(|name| project.beside(name).display().to_string());
    let (autocrlf, eol) = (random.pick(&["true", "input", "false"]), random.pick(&["lf", "crlf"]));
    let core = format!(
        "excludesFile = {ignore}\nattributesFile = {attributes}\nautocrlf = {autocrlf}\neol = {eol}\nsafecrlf = false"
    );
    project
        .write("../included", format!("[core]\n{core}\n[user]\nname = Configured\nemail = configured@example.com\n"));
    let condition = random.pick(&["[include]", "[includeIf \"hasconfig:remote.*.url:https://example.com/**\"]"]);
    project.write("../gitconfig", format!("{condition}\npath = included\n"));
    project.git(&["remote", "add", "origin", "https://example.com/a/b"]);
}

#[test]
fn a_keep_commits_what_git_add_would_and_a_discard_leaves_what_git_calls_clean() {
    Random::for_each_seed(25, |random| {
        let project = Project::scoring("");
        let paths = PATHS.map(|path| format!("parts/{path}"));
        project.write("parts/kind.json", "");
        let (tracked, new): (Vec<_>, Vec<_>) = paths.iter().partition(|_| random.below(3) == 0);
        tracked.iter().for_each(|path| project.write(path, random.pick(&CONTENTS)));
        project.commit_all("Files");
        write_rules(&project, random);
        git(&project, &["add", "--renormalize", "parts"]);
        git(&project, &["commit", "-q", "--allow-empty", "-m", "Rules"]);
        attempt(&project, "10", 0);

        for (score, code) in [("9", 1), ("11", 0)] {
            tracked
                .iter()
                .chain(&new)
                .for_each(|path| project.write(path, format!("{score}{}", random.pick(&CONTENTS))));
            if let Some(path) = tracked.first().filter(|_| code == 0 && random.below(2) == 0) {
                project.git(&["update-index", random.pick(&["--assume-unchanged", "--skip-worktree"]), path]);
            }
            let reference = project.copy();
            let in_reference = |arguments: &[&str]| {
                with_settings(&project, sealed("git", &reference.folder), arguments).exits(0).stdout
            };
            in_reference(&["add", "-A", "--", "parts", ":!*/.git*"]);
            attempt(&project, score, code);
            let added = in_reference(&["ls-files", "-sz", "parts"]);
            if code == 0 {
                assert_eq!(git(&project, &["ls-files", "-sz", "parts"]), added);
                assert_eq!(git(&project, &["log", "-1", "--format=%an %ce"]), "Configured configured@example.com\n");
            } else {
                new.iter().for_each(|path| assert_eq!(project.path(path).exists(), !added.contains(&**path), "{path}"));
            }
            assert_eq!(git(&project, &["diff", "HEAD", "--", "parts"]), "");
        }
    });
}

#[test]
fn a_discard_keeps_the_line_endings_that_a_file_has() {
    for (setting, ending) in [("false", "\r\n"), ("true", "\n")] {
        let project = Project::scoring("");
        project.write(".gitattributes", "* text=auto\n");
        project.git(&["config", "core.autocrlf", setting]);
        for (score, decision) in [("10", "baseline"), ("9", "discard")] {
            project.write("score.txt", format!("{score}{ending}"));
            project.attempt(score, decision);
        }
        assert_eq!(project.read("score.txt"), format!("10{ending}"));
    }
}

#[test]
fn files_that_git_overlooks_are_neither_committed_nor_written() {
    for flag in ["--assume-unchanged", "--skip-worktree", "sparse"] {
        let project = Project::benchmarking("echo METRIC score=$(cat score.txt)", "");
        project.write("parts/local.txt", "shared");
        project.commit_all("Add a file");
        if flag == "sparse" {
            project.git(&["sparse-checkout", "set", "--no-sparse-index", "elsewhere"]);
        } else {
            project.git(&["update-index", flag, "parts/local.txt"]);
            project.write("parts/local.txt", "mine");
        }
        let on_disk = std::fs::read(project.path("parts/local.txt")).ok();
        for (score, decision) in [("10", "baseline"), ("9", "discard"), ("11", "keep")] {
            assert_eq!(
                project.try_native(score, decision)["left_out"],
                json!(on_disk.as_ref().map(|_| ["parts/local.txt"]))
            );
        }
        assert_eq!(std::fs::read(project.path("parts/local.txt")).ok(), on_disk);
        assert_eq!(
            [project.git(&["show", "HEAD:parts/local.txt"]), project.git(&["status", "--porcelain"])],
            ["shared", ""]
        );
    }
}

#[test]
fn a_partial_clone_works_or_says_what_to_fetch() {
    for filter in ["--filter=blob:none", "--filter=tree:0"] {
        let origin = Project::searching("[{add = 1}]", "");
        origin.git(&["config", "uploadpack.allowFilter", "true"]);
        origin.write("score.txt", "12\n");
        origin.write("parts/far.txt", "outside the sparse checkout");
        origin.commit_all("Second");
        let url = format!("file://{}", origin.folder.display());
        origin.git(&["clone", "-q", filter, &url, "../clone"]);
        origin.git(&["clone", "-q", filter, "--sparse", &url, "../sparse"]);
        let (clone, sparse) = (origin.at("../clone"), origin.at("../sparse"));
        for (score, decision) in [("12", "baseline"), ("9", "discard"), ("13", "keep")] {
            clone.try_score(score, decision);
        }
        assert_eq!(clone.json(&["run", "--iterations", "1"])["best"], 14);
        clone.git(&["fsck"]);

        for (project, command) in
            [(&clone, &["check", "--against", "HEAD~2", "--tolerance", "50%"][..]), (&sparse, &["try", "-m", "x"])]
        {
            let ran = project.run(command);
            assert!(
                ran.code != 0 && (ran.stdout + &ran.stderr).contains("`git fetch --refetch --no-filter`"),
                "{filter}"
            );
            project.git(&["fetch", "-q", "--refetch", "--no-filter"]);
            project.run(command).exits(0);
        }
    }
}

#[test]
#[ignore = "needs root"]
fn another_users_repository_is_refused_exactly_where_git_refuses_it() {
    let project = Project::scoring("");
    Ran::of(sealed("chown", &project.folder).args(["-R", "4242", "."])).exits(0);
    let above = project.folder.parent().unwrap().display().to_string();
    for safe in ["/elsewhere".into(), format!("{above}/*"), format!("{above}/project"), "*".into()] {
        project.write("../gitconfig", format!("[safe]\ndirectory = {safe}\n"));
        let [by_git, ours] = [sealed("git", &project.folder), wasmeval(&project.folder)]
            .map(|it| with_settings(&project, it, &["status"]));
        assert_eq!(ours.code == 0, by_git.code == 0, "{safe}: {ours:?}");
        assert!(ours.code == 0 || ours.stderr.contains("safe.directory"), "{ours:?}");
    }
}
