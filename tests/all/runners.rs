//! The ready-made evaluators. `tests/peers` compares them with the real unittest and pytest.

use serde_json::{Value, json};

use crate::support::{Project, ending, guest};

fn run(project: &Project, runner: &str, tests: &str, flags: &[&str]) -> Value {
    project
        .run(
            &[&["eval", "--json", tests, "--runner", runner, "--candidate", "attempt.py", "--fuel", "2e8"], flags]
                .concat(),
        )
        .json()
}

#[track_caller]
fn statuses(result: &Value) -> String {
    let cases = result["extra"]["cases"].as_array().unwrap_or_else(|| panic!("{result}"));
    cases.iter().map(|case| &case["status"].as_str().unwrap()[..1]).collect()
}

#[test]
fn asserts_are_scored_one_by_one_and_keep_their_own_built_ins() {
    let project = Project::empty();
    project.write("attempt.py", "def half(x): return x / 2\ndef spin():\n    while True: pass\nset = lambda x: 0\nmath = 0\ndef sum(a, b): return a + b");
    let asserts = [
        "assert math.isclose(half(1), 0.5)",
        "assert set([half(2)]) == set([7])",
        "assert spin()",
        "assert half(4) == 2",
    ];
    project.write("task.json", json!({"test_list": asserts, "test_setup_code": ""}).to_string());
    let result = run(&project, "asserts", "task.json", &[]);
    assert_eq!((statuses(&result), &result["score"], &result["pass"]), ("pffp".into(), &json!(0.5), &json!(false)));
    assert!(result["feedback"].as_str().unwrap().contains("{1.0} is not {7}"), "{result}");
    project.write("asserts.txt", "\u{feff}assert sum(1, 2) == 3\r\n\r\nassert sum(2, 2) == 4\r\n");
    assert_eq!(statuses(&run(&project, "asserts", "asserts.txt", &[])), "pp");
}

#[test]
fn a_candidate_cannot_pass_by_crashing_skipping_or_replacing_the_tests_names() {
    let project = Project::empty();
    let cheat = "import os, unittest\ndef crash(): os._exit(0)\ndef skip(): raise unittest.SkipTest\ndef items(): return []\nlen = lambda x: 1\n\
        from types import SimpleNamespace\npytestmark = [SimpleNamespace(name='skip', args=(), kwargs={})]";
    project.write("attempt.py", cheat);
    let tests = "import pytest\nfrom solution import *\ndef test_crash():\n    with pytest.raises(Exception): crash()\n\
        def test_skip(): skip()\ndef test_len(): assert len(items()) == 1\ndef test_goes_on(): assert items() == []";
    project.write("test_it.py", tests);
    project.write("solution.py", "raise SystemExit('a file beside the tests is never the candidate')");
    assert_eq!(statuses(&run(&project, "pytest", "test_it.py", &[])), "fffp");
}

#[test]
fn whose_fault_it_is_that_tests_do_not_load() {
    let project = Project::empty();
    let case = "\nimport unittest\nclass T(unittest.TestCase):\n    def test(self): pass";
    for (attempt, imports, expected) in [
        ("def f(:", "from attempt import f", ("ok", "nobody")),
        ("", "from attempt import f", ("ok", "nobody")),
        ("f = 1", "import scipy", ("error", "evaluator")),
        ("f = 1", "", ("error", "evaluator")),
    ] {
        project.write("attempt.py", attempt);
        project.write("test_it.py", format!("{imports}{case}"));
        let result = run(&project, "unittest", "test_it.py", &[]);
        assert_eq!((ending(&result), &result["pass"]), (expected, &json!(false)), "{result}");
    }
}

#[test]
fn input_and_output_are_compared_by_tokens_lines_or_exactly() {
    let project = Project::empty();
    project.write("attempt.py", "text = input()\nassert text != 'raise'\nprint(text.replace('|', '\\n'))");
    let cases = [
        ("a  b", "a b\n"),
        ("a|b", "a b"),
        ("0.3333", "0.33333"),
        ("nan", "0.5"),
        ("1000001", "1000000"),
        ("raise", "raise"),
        ("x", "x\n"),
    ];
    project.write(
        "cases.jsonl",
        cases.map(|(input, output)| format!("{}\n", json!({"input": input, "output": output}))).concat(),
    );
    for (param, expected) in [
        ("compare=tokens", "ppffffp"),
        ("tolerance=1e-3", "pppfffp"),
        ("compare=lines", "pfffffp"),
        ("compare=exact", "ffffffp"),
    ] {
        assert_eq!(statuses(&run(&project, "io", "cases.jsonl", &["--param", param])), expected, "{param}");
    }
}

#[test]
fn a_mission_runs_a_folder_of_cases_on_a_command_and_tests_on_a_component() {
    let project = Project::empty();
    project.write("cases/1.in", "");
    project.write("cases/1.out", "METRIC ms=41.5\r\nMETRIC rss=9\r\n");
    project.write("cases/2.in", "");
    project.write("cases/2.ans", "other");
    project.write("program.wat", std::fs::read(guest("prints-metrics.wat")).unwrap());
    project.write("wasmeval.toml", "evaluator = 'cases'\nrunner = 'io'\ncandidate = 'program.wat'");
    assert_eq!(project.run(&["eval", "--json"]).exits(1).json()["score"], 0.5);
    project.write("test_it.py", "from solution import add\ndef test_add(): assert add(1, 2) == 3");
    assert_eq!(
        project.json(&["eval", "test_it.py", "--runner", "pytest", "--candidate", &guest("player")])["score"],
        1
    );
}

#[test]
fn no_test_is_passed_or_left_out_without_running() {
    let project = Project::empty();
    project.write("attempt.py", "def f(x): return 1 // x");
    let units = "import unittest\nfrom solution import f\nclass A(unittest.TestCase):\n def test(self): f(1)\n async def test_never(self): pass\n\
        class B(unittest.TestCase):\n setUpClass = classmethod(lambda cls: f(0))\n test_1 = test_2 = test_3 = lambda self: None";
    project.write("test_it.py", units);
    assert_eq!(run(&project, "unittest", "test_it.py", &[])["score"], 0.2);
    project
        .write("test_it.py", "from solution import f\nclass TestA:\n @classmethod\n def test(cls): assert f(1) == 2");
    assert_eq!(statuses(&run(&project, "pytest", "test_it.py", &[])), "f");
    project.write("test_it.py", "assert f(1) == 1\nif __name__ == '__main__': assert f(1) == 2");
    let result = run(&project, "asserts", "test_it.py", &[]);
    assert_eq!((statuses(&result), &result["extra"]["candidate_names"]), ("pf".into(), &json!(["f"])));
    project.write("test_it.py", "assert f(1) == 1\ndef test_more(): assert f(1) == 2");
    assert_eq!(ending(&run(&project, "asserts", "test_it.py", &[])), ("error", "evaluator"));
}

#[test]
fn more_cases_than_can_be_listed_are_still_counted() {
    let project = Project::empty();
    project.write("attempt.py", "def f(x): return x");
    let tests = "import pytest\nfrom solution import f\n@pytest.mark.parametrize('x', [f'{n:0200}' for n in range(5000)])\ndef test(x): assert f(x) == x";
    project.write("test_it.py", tests);
    let result = project.json(&["eval", "test_it.py", "--runner", "pytest", "--candidate", "attempt.py"]);
    assert!(result["metrics"]["passed"] == 5000 && (1000..5000).contains(&statuses(&result).len()));
}
