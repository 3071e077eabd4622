//! The missions that `init` writes and the compiled examples, with the real compilers.

use serde_json::json;

use crate::support::{Language, Project, ending};

/// Creates a mission with `init`. Asserts that a right candidate passes, a wrong one does not, and an added comment
/// gains nothing.
fn started(language: &str, candidate: &str, comment: &str, [right, wrong]: [&str; 2]) -> Project {
    let project = Project::empty();
    assert!(project.native(&["init", "--lang", language]).exits(0).stdout.contains("wasmeval try"));
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    match language {
        "c" => project.reuse_library(Language::C),
        "go" => project.reuse_library(Language::Go),
        _ => {}
    }
    let baseline = project.result(&["try", "-m", "baseline"], 0);
    assert!(baseline["pass"] == true && baseline["score"] == baseline["cost"]["candidate"]["fuel"], "{baseline}");
    assert!(baseline["printed"]["candidate"]["stdout"].as_str().is_none_or(str::is_empty), "{baseline}");

    project.write(candidate, format!("{}{comment} A remark.\n", project.read(candidate)));
    assert_eq!(project.result(&["try", "-m", "Remark"], 1)["pass"], true);
    project.replace(candidate, right, wrong);
    assert_eq!(ending(&project.result(&["try", "-m", "Reverse"], 1)), ("ok", "nobody"));
    assert_eq!(project.logged("pass"), json!([true, true, false]));
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    project
}

/// Replaces the evaluator or the candidate with the Rust template's. The other guest's build can still be reused.
fn switch_to_rust(project: &Project, role: &str) {
    project.copy_in(&format!("templates/rust/{role}"), "rust");
    let mut settings: toml::Table = project.read("wasmeval.toml").parse().unwrap();
    settings[role] = "rust/src/main.rs".into();
    settings.insert(format!("{role}_files"), "rust/Cargo.toml".into());
    let build = if role == "evaluator" { &mut settings["build"]["evaluator"] } else { &mut settings["build"] };
    build["command"] = "cd rust && cargo build --target wasm32-wasip2".into();
    build["output"] = format!("rust/target/wasm32-wasip2/debug/{role}.wasm").into();
    project.write("wasmeval.toml", settings.to_string());
}

#[test]
fn python_passes_at_once() {
    started("PY", "solution.py", "#", ["> x", "< x"]);
}

#[test]
fn javascript_passes_at_once() {
    started("js", "solution.js", "//", ["> x", "< x"]);
}

#[test]
fn rust_passes_at_once() {
    let project = started("Rust", "candidate/src/main.rs", "//", ["] > numbers", "] < numbers"]);
    project.replace("candidate/src/main.rs", "sort(&mut numbers)", "sort(numbers)");
    let result = project.result(&["try", "-m", "Drop the borrow"], 1);
    assert_eq!(ending(&result), ("build_failed", "candidate"));
    assert!(result["feedback"].as_str().unwrap().contains("--> src/main.rs:17"), "{result}");

    project.replace("candidate/src/main.rs", "sort(&mut numbers)", "panic!()");
    assert_eq!(ending(&project.result(&["try", "-m", "Give up"], 1)), ("trap", "candidate"));
    project.replace("candidate/src/main.rs", "sort(&mut numbers)", "numbers.sort_unstable()");
    assert_eq!(project.result(&["try", "-m", "Use the library"], 0)["decision"], "keep");
}

#[test]
fn c_passes_at_once_and_judges_rust() {
    let project = started("c", "solution.c", "//", ["> number", "< number"]);
    switch_to_rust(&project, "candidate");
    project.result(&["eval", "--allow-native"], 0);
}

#[test]
fn go_passes_at_once_and_judges_rust_and_is_judged_by_it() {
    let project = started("go", "candidate/main.go", "//", ["] > numbers", "] < numbers"]);
    let settings = project.read("wasmeval.toml");
    project.write("kept.wasm", built_candidate(&project));
    switch_to_rust(&project, "candidate");
    project.result(&["eval", "--allow-native"], 0);
    project.write("wasmeval.toml", settings);
    switch_to_rust(&project, "evaluator");
    project.result(&["eval", "--allow-native", "--candidate", "kept.wasm"], 0);
}

/// Returns the candidate that the baseline's build produced. Reusing it saves building Go's library once more.
fn built_candidate(project: &Project) -> Vec<u8> {
    std::fs::read(project.scratch_with("saved/source/candidate.wasm").join("output")).unwrap()
}

#[test]
fn init_overwrites_nothing_and_joins_a_repository() {
    let project = Project::scoring("");
    project.write("new/mission.md", "Mine.");
    project.native(&["init", "new"]).is_refused(&["mission.md", "overwrites nothing"]);
    assert_eq!(project.git(&["status", "--porcelain", "-uall"]), "?? new/mission.md");
    project.native(&["init", "--lang", "cobol"]).is_refused(&["python, javascript, rust, c, go"]);

    let result = project.result(&["init", "deep/sort"], 0);
    assert_eq!((&result["new_repository"], &result["trusted"]), (&json!(false), &json!([])));
    assert!(project.path("deep/sort/solution.py").exists() && !project.path("deep/sort/.git").exists());
    assert_eq!(project.subjects("main"), ["Start"]);
}

fn example(name: &str, language: Option<Language>) -> Project {
    let project = Project::repository();
    project.copy_in(&format!("examples/{name}"), "");
    language.into_iter().for_each(|language| project.reuse_library(language));
    project.native(&["trust"]).exits(0);
    assert_eq!(project.result(&["try", "-m", "baseline"], 0)["pass"], true);
    project
}

#[test]
fn the_rust_example_rewards_less_work() {
    let project = example("edit-distance", None);
    let file = "candidate/src/distance.rs";
    let skip = "    let same = from.iter().zip(to).take_while(|(a, b)| a == b).count();\n    \
                let (from, to) = (&from[same..], &to[same..]);\n    let mut table";
    project.replace(file, "    let mut table", skip);
    assert_eq!(project.result(&["try", "-m", "Skip a common start"], 0)["decision"], "keep");
    project.write(file, "pub fn distance(from: &[u8], to: &[u8]) -> usize { from.len().abs_diff(to.len()) }");
    assert_eq!(project.result(&["try", "-m", "Guess"], 1)["pass"], false);
}

/// Asserts that an example's evaluator refuses a wrong Python answer, and blames the candidate for an exception.
fn judges_python(name: &str, language: Language, function: &str) {
    let project = example(name, Some(language));
    project.write("solution.py", format!("def {function}(items):\n    return [0] * len(items)\n"));
    let result = project.result(&["try", "-m", "Cheat"], 1);
    assert_eq!((ending(&result), &result["pass"]), (("ok", "nobody"), &json!(false)));
    project.write("solution.py", format!("def {function}(items):\n    raise ValueError\n"));
    assert_eq!(ending(&project.result(&["try", "-m", "Fail"], 1)), ("error", "candidate"));
}

#[test]
fn the_c_example_judges_python() {
    judges_python("tour", Language::C, "tour");
}

#[test]
fn the_go_example_judges_python() {
    judges_python("colouring", Language::Go, "colour");
}
