//! `wasmeval.toml`, as people really write it.

use crate::support::Project;

#[test]
fn a_file_from_any_editor_means_the_same() {
    let project = Project::scoring("direction = \"lower\"");
    project.attempt("baseline", "baseline");
    let typed = "\u{feff}# Mine\r\n\r\nevaluator = '.\\judge.wasm'\r\nscope = [\"score.txt\", \"parts/**\"]\r\ndirection = \"Lower\"\r\n";
    project.write("wasmeval.toml", typed);
    project.try_score("9", "keep");
    project.write("wasmeval.toml", typed.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    project.try_score("8", "keep");
}

#[test]
fn a_mission_outside_git_can_be_evaluated_but_not_tried() {
    let project = Project::empty();
    project.add_mission("");
    assert_eq!(project.at("inner").json(&["eval"])["score"], 10);
    project.run(&["try", "-m", "baseline"]).is_refused(&["git init"]);
}

#[test]
fn several_missions_are_told_apart() {
    let project = Project::repository();
    for folder in ["a/b", "a-b"] {
        project.at(folder).add_mission("");
    }
    project.run(&["status"]).is_refused(&["several missions", "--mission"]);
    project.commit_all("Two");
    project.run(&["status"]).is_refused(&["several missions", "--mission"]);
    project.json(&["-C", "a/b", "try", "-m", "baseline"]);
    project.run(&["--mission", "a-b", "try", "-m", "baseline"]).is_refused(&["is taken", "`name`"]);
}
