//! Getting a language runtime: building it, and carrying it to another machine.

use serde_json::Value;

use crate::support::{Project, Ran, wasmeval};

const EVALUATOR: &str = "import random\n\
    def evaluate(candidate): return {'pass': True, 'order': list(set('abcdefgh')), 'random': random.random()}";

/// Runs a command with a cache of its own. Only compiled code is shared, which saves compiling the runtime again.
fn with_cache(project: &Project, cache: &str, arguments: &[&str]) -> Ran {
    std::fs::create_dir_all(project.path(cache)).unwrap();
    let _ = std::os::unix::fs::symlink(crate::support::cache().join("code"), project.path(cache).join("code"));
    Ran::of(wasmeval(&project.folder).env("WASMEVAL_CACHE_DIR", project.path(cache)).args(arguments))
}

fn repeatable(ran: Ran) -> [Value; 2] {
    let result = ran.exits(0).json();
    [result["extra"].clone(), result["cost"].clone()]
}

#[test]
fn two_first_uses_at_once_build_the_runtime_that_every_machine_has() {
    let project = Project::empty();
    project.write("evaluate.py", EVALUATOR);
    let eval = ["eval", "--json", "evaluate.py"];
    let expected = repeatable(project.run(&eval));
    assert_eq!(with_cache(&project, "empty", &["doctor", "--json"]).json()["runtimes"]["python"]["installed"], false);

    let uses = std::thread::scope(|scope| {
        [(), ()].map(|()| scope.spawn(|| with_cache(&project, "empty", &eval))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(uses.iter().filter(|ran| ran.stderr.contains("downloading")).count(), 1, "{uses:?}");
    assert_eq!(uses.map(repeatable), [expected.clone(), expected]);
    let digest = |doctor: Ran| doctor.json()["runtimes"]["python"]["sha256"].as_str().unwrap().to_owned();
    assert_eq!(
        digest(with_cache(&project, "empty", &["doctor", "--json"])),
        digest(project.run(&["doctor", "--json"]))
    );
}

#[test]
fn an_exported_runtime_installs_without_a_download() {
    let project = Project::empty();
    project.write("evaluate.py", EVALUATOR);
    project.json(&["runtime", "export", "runtimes.tar.zst", "python"]);
    let bundle = std::fs::read(project.path("runtimes.tar.zst")).unwrap();
    project.write("cut", &bundle[..bundle.len() / 2]);
    for file in ["cut", "evaluate.py"] {
        with_cache(&project, "offline", &["runtime", "install", file]).is_refused(&[file, "runtime export"]);
    }
    with_cache(&project, "offline", &["runtime", "install", "runtimes.tar.zst"]).exits(0);
    let eval = ["eval", "--json", "evaluate.py"];
    assert_eq!(repeatable(with_cache(&project, "offline", &eval)), repeatable(project.run(&eval)));
    assert!(!project.path("offline/downloads").exists());
}

#[test]
fn a_missing_tool_is_named_and_is_nobodys_score() {
    let project = Project::empty();
    project.write("evaluate.py", "import numpy");
    let mut without_tools = wasmeval(&project.folder);
    without_tools.env("PATH", project.path("empty")).env("WASMEVAL_CACHE_DIR", project.path("cache"));
    let ran = Ran::of(without_tools.args(["eval", "evaluate.py"])).exits(3);
    assert!(ran.stderr.contains("it needs python3"), "{ran:?}");
}
