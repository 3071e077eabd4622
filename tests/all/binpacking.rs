//! The bin packing example, against published results, and the demo that is made of it.

use serde_json::json;

use crate::support::{Project, shared, source};

fn example(data: &std::path::Path, file: &str) -> Project {
    let project = Project::repository();
    for name in ["wasmeval.toml", "heuristic.txt", "evaluator.wasm", "candidate.wasm", "mutator.wasm"] {
        std::fs::copy(source("examples/binpacking").join(name), project.path(name)).unwrap();
    }
    project.write(&format!("data/{file}"), std::fs::read(data.join(file)).unwrap());
    let settings = project.read("wasmeval.toml");
    let (before, after) = (settings.split("[params]").next().unwrap(), settings.split("[mutator]").nth(1).unwrap());
    project.write("wasmeval.toml", format!("data = \"data\"\n{before}[params]\nfile = \"{file}\"\n[mutator]{after}"));
    project.commit_all("Start");
    project
}

#[test]
#[ignore = "needs ../shared"]
fn the_published_heuristics_give_the_published_totals() {
    let data = shared("data/binpacking");
    for (file, funsearch, expected) in [
        ("or1.json", "funsearch-or", [1044, 1038, 1033]),
        ("or2.json", "funsearch-or", [2162, 2154, 2116]),
        ("or3.json", "funsearch-or", [4255, 4240, 4149]),
        ("or4.json", "funsearch-or", [8430, 8407, 8209]),
        ("weibull5k.json", "funsearch-weibull", [10359, 10335, 10007]),
    ] {
        let project = example(&data, file);
        let totals = ["first-fit", "best-fit", funsearch].map(|name| {
            project.write(
                "heuristic.txt",
                std::fs::read(source(&format!("examples/binpacking/heuristics/{name}.txt"))).unwrap(),
            );
            project.json(&["eval"])["score"].clone()
        });
        assert_eq!(totals, expected, "{file}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn a_search_on_or3_beats_best_fit_there_and_on_or4() {
    let data = shared("data/binpacking");
    let project = example(&data, "or3.json");
    let status = project.json(&["run", "--iterations", "100"]);
    assert!(status["baseline"] == 4240 && status["best"].as_u64().unwrap() < 4240, "{status}");
    project.json(&["apply"]);
    let unseen = project.json(&["eval", "--data", data.to_str().unwrap(), "--param", "file=or4.json"]);
    assert!(unseen["score"].as_u64().unwrap() < 8407, "{unseen}");
}

#[test]
fn the_demo_beats_best_fit_and_repeats_exactly() {
    let project = Project::empty();
    let result = project.json(&["demo", "one"]);
    let unseen = |heuristic: &str| result["unseen"][heuristic].as_u64().unwrap();
    assert!(unseen("evolved") + 30 < unseen("best_fit"), "{result}");
    assert!(project.read(result["decision_log"].as_str().unwrap()).contains("## Iteration 300"));

    project.git(&["clone", "-q", "--single-branch", "one", "two"]);
    let (one, two) = (project.at("one"), project.at("two"));
    two.json(&["run", "--iterations", "30"]);
    for field in ["score", "cost", "decision", "description"] {
        assert_eq!(one.logged(field).as_array().unwrap()[..=30], two.logged(field).as_array().unwrap()[..], "{field}");
    }
    assert_eq!(json!(one.subjects("wasmeval/binpacking").len() - 1), one.json(&["status"])["kept"]);
    assert_eq!(one.git(&["status", "--porcelain"]), "");
    project.run(&["demo", "."]).is_refused(&["not an empty folder"]);
}
