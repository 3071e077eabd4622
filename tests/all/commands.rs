//! WASI commands of both previews, as evaluators and as candidates, and what operators cost.

use serde_json::{Value, json};

use crate::support::{Project, ending, eval, guest, judge};

fn through_device(candidate: &str, lines: &Value, flags: &[&str]) -> Value {
    let (command, candidate, lines) = (guest("command"), guest(candidate), format!("lines={lines}"));
    eval(&[&[&command, "--candidate", &candidate, "--param", &lines], flags].concat())
}

#[test]
fn metric_lines_are_a_pass() {
    let result = eval(&[&guest("prints-metrics.wat")]);
    assert_eq!(
        [&result["pass"], &result["score"], &result["metrics"]],
        [&json!(true), &json!(41.5), &json!({"ms": 41.5, "rss": 9})]
    );
    assert_eq!(eval(&[&guest("prints-metrics.wat"), "--metric", "rss"])["score"], 9);
    assert_eq!(ending(&eval(&[&guest("prints-metrics.wat"), "--metric", "absent"])), ("invalid_verdict", "evaluator"));
}

#[test]
fn a_bad_exit_voids_the_verdict() {
    let result = eval(&[&guest("exits-7.wat")]);
    assert_eq!((ending(&result), &result["message"]), (("error", "evaluator"), &json!("exited with code 7")));
}

#[test]
fn a_preview_1_command_calls_the_candidate() {
    let result = eval(&[&guest("calls-device.wat"), "--candidate", &guest("player")]);
    assert_eq!(result["extra"]["reply"], json!({"ok": 3.0, "fuel": result["cost"]["candidate"]["fuel"]}));
}

#[test]
fn all_handles_of_the_device_share_one_instance() {
    let count = json!({"call": "count"});
    let result = through_device("player", &json!([count, count, {"start": true}, count]), &["--seed", "5"]);
    let answers = result["extra"]["answers"].as_array().unwrap();
    assert_eq!(answers.iter().map(|answer| answer["ok"].clone()).collect::<Value>(), json!([1, 2, null, 1]));
    assert_eq!(
        answers.iter().map(|answer| answer["fuel"].as_u64().unwrap()).sum::<u64>(),
        result["cost"]["candidate"]["fuel"]
    );
    assert_eq!(result["score"], 5);
}

#[test]
fn a_failure_is_one_line_and_blames_the_candidate_if_it_is_fatal() {
    let lines = json!([{"call": "raise", "args": ["two\nlines"]}]);
    assert_eq!(
        through_device("player", &lines, &[])["extra"]["answers"],
        json!([{"error": "error", "message": "two\nlines"}])
    );
    assert_eq!(ending(&through_device("player", &lines, &["--param", "strict=true"])), ("error", "candidate"));
    assert_eq!(ending(&through_device("player", &json!([{"cal": "count"}]), &[])), ("error", "evaluator"));
}

#[test]
fn a_reply_cannot_add_a_line_or_a_field() {
    let reply = |text: &str| json!({"call": "any", "args": [[text, 1]]});
    let result = through_device("raw", &json!([reply("[1,\n2]"), reply("1}\n{\"ok\":2"), reply("1,\"fuel\":0")]), &[]);
    let answers = &result["extra"]["answers"];
    assert_eq!(
        [&answers[0]["ok"], &answers[1]["error"], &answers[2]["error"]],
        [&json!([1, 2]), &json!("error"), &json!("error")]
    );
}

#[test]
fn a_command_can_be_run_or_called() {
    let result = judge("command", &json!(["form", {"run": [["shout"], "hi"]}, {"call": ["add", [1, 2]]}]), &[]);
    assert_eq!(result["extra"]["answers"], json!(["command", [0, "HI"], 3]));
    assert_eq!(judge("exits-7.wat", &json!([{"run": [[], ""]}]), &[])["extra"]["answers"][0][0], 7);
    let result = through_device("command", &json!([{"run": ["shout"], "stdin": "hi"}]), &[]);
    assert_eq!(result["extra"]["answers"][0]["ok"], json!({"code": 0, "stdout": "HI", "stderr": ""}));
}

fn fuel_of(body: &str) -> u64 {
    let project = Project::empty();
    project.write("guest.wat", format!("(module (memory 1) {body})"));
    project.run(&["eval", "--json", "guest.wat"]).json()["cost"]["evaluator"]["fuel"].as_u64().unwrap()
}

#[test]
fn no_hand_written_copy_is_cheaper_than_memory_copy() {
    let bulk = fuel_of(r#"(func (export "_start") (memory.copy (i32.const 4096) (i32.const 0) (i32.const 4096)))"#);
    let store = |at| format!("(v128.store offset={at} (i32.const 4096) (v128.load offset={at} (i32.const 0)))");
    let unrolled =
        fuel_of(&format!(r#"(func (export "_start") {})"#, (0..4096).step_by(16).map(store).collect::<String>()));
    assert_eq!((bulk, unrolled), (4096 / 8 + 5, 4096 / 16 * 4 + 1));
}

#[test]
fn work_in_a_start_function_counts() {
    let work = "(drop (i32.const 1))".repeat(1000);
    assert!(fuel_of(&format!(r#"(func $early {work}) (start $early) (func (export "_start"))"#)) >= 1000);
}
