//! The `tune` mutator in real runs. Its unit tests cover syntax and convergence.

use crate::support::{Project, source};

const TUNE: &str = "[mutator]\ntune = true";

fn weibull() -> Project {
    let project = Project::repository();
    for name in ["evaluator.wasm", "candidate.wasm", "wasmeval.toml", "heuristic.txt"] {
        project.write(name, std::fs::read(source("examples/weibull").join(name)).unwrap());
    }
    let settings = project.read("wasmeval.toml");
    project.write("wasmeval.toml", settings.replace("instances = 3", "instances = 1").replace("5000", "2000"));
    project.commit_all("Start");
    project
}

#[test]
fn the_weibull_mission_starts_at_best_fit_and_halves_its_excess_on_other_instances() {
    let project = weibull();
    let unseen =
        || project.json(&["eval", "--seed", "99", "--param", "items=5000"])["metrics"]["excess"].as_f64().unwrap();
    let (start, weights) = (unseen(), project.read("heuristic.txt"));
    project.write("heuristic.txt", std::fs::read(source("examples/binpacking/heuristics/best-fit.txt")).unwrap());
    assert_eq!(unseen(), start);
    project.write("heuristic.txt", weights);

    project.json(&["run", "--iterations", "120", "--jobs", "2"]);
    project.json(&["apply"]);
    assert!(unseen() < start / 2.0, "{start} to {}", unseen());
}

#[test]
fn a_run_reaches_the_bound_and_repeats_exactly() {
    let one = Project::scoring(&format!("{TUNE}\nparams.bounds = {{ 'score.txt:1' = '..500' }}"));
    let two = one.copy();
    for project in [&one, &two] {
        assert_eq!(project.json(&["run", "--iterations", "40", "--jobs", "2"])["best"], 500);
    }
    assert_eq!(one.logged("description"), two.logged("description"));
}

#[test]
fn a_bad_bound_stops_the_run_with_its_line() {
    let project = Project::scoring(TUNE);
    project.stage("parts/a.py", "\nrate = 0.5  # tune: small\n");
    project.commit_all("Add a rate");
    project.run(&["run", "--iterations", "5"]).is_refused(&["parts/a.py, line 2", "LOW..HIGH"]);
}
