//! An argument that names an output may create a file, or replace an empty file or its own earlier output, but no
//! other.

use serde_json::json;

use crate::support::{Project, Ran, guest, wasmeval};

const WRITERS: [(&[&str], &str); 6] = [
    (&["check", "--junit"], "out.xml"),
    (&["export"], "out.history"),
    (&["report", "--output"], "out.csv"),
    (&["skill", "zip"], "out.zip"),
    (&["batch", "lines", "--resume", "--output"], "out.jsonl"),
    (&["batch", "--humaneval", "problems", "samples", "--output"], "out.rows"),
];

fn project() -> Project {
    let project = Project::scoring("");
    project.attempt("Baseline", "baseline");
    project.write("lines", json!({"id": 1, "evaluator": guest("prints-metrics.wat")}).to_string());
    let test = "def check(f): assert f() == 1";
    project.write("problems", json!({"task_id": "t", "prompt": "", "entry_point": "f", "test": test}).to_string());
    project.write("samples", json!({"task_id": "t", "completion": "def f(): return 1"}).to_string());
    project
}

#[test]
fn each_command_replaces_its_own_output_and_no_other() {
    let project = project();
    let write = |command: &[&str], file| project.run(&[command, &[file]].concat());
    for (command, file) in WRITERS {
        project.write(file, "");
        write(command, file).exits(0);
        write(command, file).exits(0);
    }
    let outputs = WRITERS.map(|(_, file)| std::fs::read(project.path(file)).unwrap());
    let users = [
        "def solve(): ...\n",
        "{ \"cut\": ",
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"pytest\" >",
    ];
    for ((command, file), own) in WRITERS.into_iter().zip(&outputs) {
        std::fs::remove_file(project.path(&format!("{file}.inputs"))).ok();
        let others = outputs.iter().filter(|other| *other != own).map(Vec::as_slice);
        for contents in others.chain(users.map(str::as_bytes)) {
            project.write(file, contents);
            let ran = write(command, file);
            ran.is_refused(&[file]);
            assert_eq!((&*ran.stdout, &*std::fs::read(project.path(file)).unwrap()), ("", contents), "{command:?}");
        }
    }
}

#[test]
fn a_link_or_a_name_beside_the_output_is_no_way_round() {
    let project = project();
    std::os::unix::fs::symlink("score.txt", project.path("link.xml")).unwrap();
    project.run(&["check", "--junit", "link.xml"]).is_refused(&["link.xml", "name another file"]);
    project.run(&["batch", "lines", "--output", "score.txt"]).is_refused(&["score.txt", "is not"]);
    project.write("out.inputs", "mine");
    project.run(&["batch", "lines", "--output", "out"]).is_refused(&["out.inputs"]);
    assert_eq!([project.read("score.txt"), project.read("out.inputs")], ["10\n", "mine"]);
    assert!(project.run(&["check", "--junit", "/dev/stdout"]).exits(0).stdout.contains("<testsuites"));
    assert_eq!(project.run(&["batch", "lines", "--output", "/dev/stdout"]).exits(0).json()["id"], 1);
}

#[test]
fn runtimes_are_not_built_for_a_file_that_is_refused() {
    let project = Project::empty();
    project.write("notes", "mine");
    let mut command = wasmeval(&project.folder);
    command.env("WASMEVAL_CACHE_DIR", project.path("cache")).args(["runtime", "export", "notes", "python"]);
    Ran::of(&mut command).is_refused(&["notes", "not an earlier export"]);
    assert!(project.read("notes") == "mine" && !project.path("cache/runtimes").exists());
}

#[test]
fn a_forced_zip_keeps_a_copy_of_what_it_replaces() {
    let project = Project::empty();
    project.write("notes", "mine");
    assert_eq!(project.json(&["skill", "zip", "notes", "--force"])["backup"], "notes.bak");
    assert_eq!(project.read("notes.bak"), "mine");
}
