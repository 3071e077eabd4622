//! A holdout refuses attempts that only fit the search's data, and only the mission's owner can see why.

use serde_json::json;

use crate::support::{Project, Ran, sealed};

/// The score is the number of squares that are right. On the holdout, the score and the feedback carry markers, so that
/// a leak can be found.
const EVALUATOR: &str = r#"
import wasmeval
def evaluate(candidate):
    xs = [int(x) for x in open('/data/xs').read().split()]
    right = sum(candidate.square(x) == x * x for x in xs)
    if wasmeval.split == 'search':
        return {'pass': True, 'score': right}
    return {'pass': right > 0, 'score': right + 0.271828, 'feedback': f'SECRET {wasmeval.seed}'}
"#;

const SMALL: &str = "def square(x): return x * x if x < 3 else 0";
const MEMORISES: &str = "def square(x): return {1: 1, 4: 16, 6: 36, 8: 64}.get(x, 0)";
const OVERFITS: &str = "def square(x): return {1: 1, 4: 16, 6: 36}.get(x)";
const HONEST: &str = "def square(x): return x * x if x < 7 else 0";

fn squares(more_settings: &str) -> Project {
    let project = Project::repository();
    let settings = "evaluator = 'evaluate.py'\ncandidate = 'solution.py'\ndata = 'seen'\n[holdout]\ndata = 'unseen'\n";
    project.write("wasmeval.toml", settings.to_owned() + more_settings);
    for (path, text) in
        [("evaluate.py", EVALUATOR), ("solution.py", SMALL), ("seen/xs", "1 4 6 8"), ("unseen/xs", "0 2 5")]
    {
        project.write(path, text);
    }
    project.commit_all("Start");
    project
}

fn consultations(project: &Project) -> Vec<serde_json::Value> {
    let text = project.read(".git/wasmeval/mission/holdout.jsonl");
    text.trim().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn memorising_the_search_data_is_refused() {
    let project = squares("");
    project.attempt("baseline", "baseline");
    project.write("solution.py", "def square(x): return 0");
    assert!(project.attempt("Worse", "discard").get("holdout").is_none());
    assert!(!project.path(".git/wasmeval/mission/holdout.jsonl").exists());
    for (source, decision, answer) in [
        (MEMORISES, "discard", "refused"),
        (OVERFITS, "discard", "refused"),
        (OVERFITS, "discard", "refused"),
        (HONEST, "keep", "passed"),
    ] {
        project.write("solution.py", source);
        assert_eq!(project.attempt("An edit", decision)["holdout"], answer);
    }
    assert_eq!(consultations(&project).len(), 4, "three challengers and the baseline, each once");

    // `verify` and `check` must work without the holdout's files.
    project.git(&["rm", "-rq", "unseen"]);
    assert_eq!(project.json(&["verify", "--all"])["same"], 6);
    project.json(&["check"]);
}

#[test]
fn only_the_owners_report_has_its_figures() {
    let project = squares("[mutator]\nguest = 'mutate.py'\n[search]\nstrategy = 'population'\nislands = 1");
    let mutator = format!(
        "import os\ndef propose(context):\n    told = [context.parent, context.history, os.listdir('/'), os.listdir('/mutator')]\n    \
         source = {}[context.iteration - 1]\n    \
         return {{'description': repr(told)[-4000:], 'files': {{'solution.py': source}}}}\n",
        json!([MEMORISES, OVERFITS, HONEST, SMALL.replace('3', "2")])
    );
    project.write("mutate.py", mutator);
    let mut shown = project.run(&["run", "--iterations", "4"]).exits(0).stdout;
    assert_eq!(project.logged("decision"), json!(["baseline", "discard", "discard", "keep", "discard"]));
    assert_eq!(project.logged("parent")[3], 0, "what was refused is nobody's parent");
    for command in [&["status", "--json"][..], &["log", "--json"], &["show", "1"], &["show", "3", "--json"]] {
        shown += &project.run(command).exits(0).stdout;
    }
    shown += &project.git(&["log", "--all", "--patch", "--format=%B", "--not", "main"]);
    shown += &project.read(".git/wasmeval/mission/ledger.jsonl");
    shown += &Ran::of(sealed("grep", &project.folder).args(["-r", "", ".wasmeval"])).exits(0).stdout;
    let seed = consultations(&project)[0]["seeds"][0].as_str().unwrap().to_owned();
    assert!(shown.contains("the holdout refused it") && seed.len() > 30);
    for secret in ["SECRET", ".271828", &seed] {
        assert!(!shown.contains(secret), "{secret}");
    }

    for file in ["../report.html", "../report.csv"] {
        project.json(&["report", "--output", file]);
        assert!(
            ["3.271828", "2.271828", "1.271828", "SECRET"].iter().all(|figure| project.read(file).contains(figure))
        );
    }
    assert!(project.read("../report.html").contains("the holdout was consulted 3 times"));
}

#[test]
fn seeds_are_drawn_once_for_each_segment() {
    let project = Project::scoring("[holdout]\nseeds = 3");
    project.try_score("10", "baseline");
    project.try_score("11", "keep");
    project.try_score("12", "keep");
    project.replace("wasmeval.toml", "seeds = 3", "seeds = 2");
    project.run(&["try", "-m", "x"]).is_refused(&["holdout changed", "--new-segment"]);
    project.json(&["try", "-m", "x", "--new-segment"]);
    project.try_score("13", "keep");
    let seeds: Vec<_> = consultations(&project).iter().map(|it| it["seeds"].as_array().unwrap().clone()).collect();
    assert_eq!(seeds.iter().map(Vec::len).collect::<Vec<_>>(), [3, 3, 3, 2, 2]);
    assert!(seeds[0] == seeds[2] && seeds[0][0] != seeds[0][1] && seeds[0][0] != seeds[3][0]);
}

#[test]
fn a_command_is_told_the_split_and_the_checkout_gets_its_files_back() {
    let script = "s=$(cat score.txt); [ $WASMEVAL_SPLIT = holdout -a $s -gt 20 ] && s=0; echo METRIC score=$s";
    let project = Project::benchmarking(script, "[holdout]");
    project.try_native("10", "baseline");
    assert_eq!(project.try_native("15", "keep")["holdout"], "passed");
    assert_eq!(project.try_native("25", "discard")["holdout"], "refused");
    assert_eq!(project.read("score.txt"), "15\n");
}

#[test]
fn settings_that_would_show_it_are_refused() {
    let project = squares("");
    let settings = project.read("wasmeval.toml");
    for (from, to, phrase) in [
        ("'unseen'", "'seen/more'", "which the search sees"),
        ("data = 'seen'", "candidate_files = ['unseen/xs']", "would show"),
        ("data = 'seen'", "scope = ['unseen/xs']", "belongs to the judge"),
        ("data = 'unseen'", "seeds = 0", "from 1 to 1000"),
    ] {
        project.write("wasmeval.toml", settings.replace(from, to));
        project.run(&["try", "-m", "x"]).is_refused(&[phrase]);
    }
}

#[test]
fn a_runner_takes_hidden_tests() {
    let project = Project::repository();
    let settings = "evaluator = 'seen'\nrunner = 'io'\ncandidate = 's.py'\n[holdout]\nevaluator = 'unseen'";
    for (path, text) in
        [("seen/a.in", "1"), ("seen/a.out", "1"), ("unseen/b.in", "2"), ("unseen/b.out", "2"), ("s.py", "")]
    {
        project.write(path, text);
    }
    for (wrong, phrase) in [("data = 'unseen'", "takes its tests from"), ("evaluator = 'seen/more'", "the search sees")]
    {
        project.write("wasmeval.toml", settings.replace("evaluator = 'unseen'", wrong));
        project.run(&["try", "-m", "x"]).is_refused(&[phrase]);
    }
    project.write("wasmeval.toml", settings);
    for (source, decision) in [("", "baseline"), ("print(1)", "discard"), ("print(input())", "keep")] {
        project.write("s.py", source);
        project.attempt("An edit", decision);
    }
}

#[test]
fn a_commands_holdout_data_is_out_of_scope_and_pinned() {
    let script =
        "[ $WASMEVAL_SPLIT = search ] || cat parts/held >/dev/null || exit 1; echo METRIC score=$(cat score.txt)";
    let mutator = "[mutator]\nguest = 'mutator.wasm'\nparams.script = [{write = ['parts/held', '']}, {add = 1}]";
    let project = Project::benchmarking(script, &format!("[holdout]\ndata = 'parts/held'\n{mutator}"));
    project.write(".gitignore", "held");
    project.write("parts/held", "secret");
    assert_eq!(project.result(&["run", "--iterations", "2"], 0)["best"], 11);
    assert!(project.logged("reason")[1].as_str().unwrap().contains("not in scope"));
    project.write("parts/held", "other");
    project.native(&["run", "--iterations", "1"]).is_refused(&["holdout", "--new-segment"]);
    project.remove_worktree();
}
