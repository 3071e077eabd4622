//! JavaScript in each role, on its own and with Rust guests.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::support::{Project, ending, eval, guest, source};

const IMPORTS: &str = r#"import wasmeval, { CandidateError, cost, start } from "wasmeval"; import fs from "node:fs";"#;

/// A JavaScript function that returns the result of `action`, or else the kind and first line of what it throws.
const ATTEMPT: &str = r#"function attempt(action) {
    try { return action(); } catch (error) { return `${error.kind ?? error.name}: ${error.message.split("\n")[0]}`; }
}"#;

fn project(files: &[(&str, &str)]) -> Project {
    let project = Project::empty();
    files.iter().for_each(|(path, text)| project.write(path, text));
    project
}

#[track_caller]
fn eval_in(project: &Project, arguments: &[&str]) -> Value {
    eval(&[&["-C", project.folder.to_str().unwrap()], arguments].concat())
}

#[track_caller]
fn pair(evaluator: &str, candidate: &str, flags: &[&str]) -> Value {
    let project = project(&[("evaluate.js", evaluator), ("solution.mjs", candidate)]);
    eval_in(&project, &[&["evaluate.js", "--candidate", "solution.mjs"], flags].concat())
}

/// Returns the source of an evaluator that reports what `body` returns as its `answer`.
fn asking(body: &str) -> String {
    let evaluate = "export const evaluate = async (candidate) => ({ pass: true, answer: await ask(candidate) });";
    format!("{IMPORTS} async function ask(candidate) {{ {body} }}\n{evaluate}\n{ATTEMPT}")
}

#[track_caller]
fn answer_of(result: &Value) -> Value {
    assert_eq!(result["pass"], true, "{result}");
    result["extra"]["answer"].clone()
}

#[track_caller]
fn ask(body: &str, candidate: &str) -> Value {
    answer_of(&pair(&asking(body), candidate, &[]))
}

#[track_caller]
fn assert_says(text: &Value, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.as_str().is_some_and(|text| text.contains(phrase)), "no `{phrase}` in {text}");
    }
}

#[test]
fn an_evaluator_gets_its_request_and_gives_a_verdict() {
    let evaluator = r#"
        import wasmeval, { params, seed, split } from "wasmeval";
        const early = `${seed} ${typeof seed} ${wasmeval.params.n} ${split}`;
        export function evaluate(candidate) {
            const sorted = candidate.sort([3, 1, 2]);
            return { pass: String(sorted) === "1,2,3", score: params.n / 2, metrics: { items: 3 }, feedback: early };
        }"#;
    let seed = u128::MAX.to_string();
    let result = pair(evaluator, "export const sort = (xs) => xs.sort();", &["--seed", &seed, "--param", "n=5"]);
    assert_eq!(
        json!([result["pass"], result["score"], result["metrics"]["items"], result["feedback"]]),
        json!([true, 2.5, 3, format!("{seed} bigint 5 search")])
    );
}

#[test]
fn only_a_boolean_or_a_sound_object_is_a_verdict() {
    for (returned, outcome, pass) in [
        ("true", "ok", true),
        ("false", "ok", false),
        ("undefined", "invalid_verdict", false),
        ("null", "invalid_verdict", false),
        ("1", "invalid_verdict", false),
        ("{ pass: true, score: NaN }", "invalid_verdict", false),
        ("{ pass: true, metrics: { m: Infinity } }", "invalid_verdict", false),
        ("(Promise.reject(new Error('lost')), true)", "error", false),
        ("new Promise(() => {})", "error", false),
    ] {
        let result =
            pair(&format!("export function evaluate() {{ console.log('METRIC a=1'); return {returned}; }}"), "", &[]);
        assert_eq!((ending(&result).0, result["pass"] == true), (outcome, pass), "{returned}: {result}");
    }
    assert_says(&pair("function evaluate() {}", "", &[])["message"], &["export function evaluate"]);
}

#[test]
fn a_script_prints_its_verdict() {
    let print = "console.log(JSON.stringify({ pass: true, score: 4 }));";
    assert_eq!(pair(print, "", &[])["score"], 4.0);
    assert_eq!(pair(&format!("{print} process.exit(0); console.log('late');"), "", &[])["score"], 4.0);
    assert_says(&pair(&format!("{print} process.exit(3);"), "", &[])["message"], &["exited with code 3"]);
}

#[test]
fn javascript_judges_rust() {
    let body = r#"const other = start();
        candidate.act("print", "hello");
        return [candidate.add(1, 2.5), candidate.add(Infinity, -Infinity), candidate.count(), candidate.count(),
            other.count(), attempt(() => candidate.raise("no")), wasmeval.printed(candidate).stdout,
            attempt(() => start({ fuel: 1e6 }).act("spin", null)).split(":")[0]];"#;
    let result = eval_in(&project(&[("e.js", &asking(body))]), &["e.js", "--candidate", &guest("player")]);
    assert_eq!(answer_of(&result), json!([3.5, {"$float": "nan"}, 1, 2, 1, "error: no", "hello\n", "out_of_fuel"]));
}

fn judged_by_rust(candidate: &str, steps: &Value) -> Value {
    let project = project(&[("c.js", candidate)]);
    let result = eval_in(&project, &[&guest("judge"), "--candidate", "c.js", "--param", &format!("steps={steps}")]);
    assert_eq!(result["pass"], true, "{result}");
    result["extra"]["answers"].clone()
}

#[test]
fn rust_judges_javascript() {
    let candidate =
        "let calls = await 0; export const count = async () => ++calls; export const add = (a, b) => a + b;";
    let count = json!({"call": ["count", []]});
    let steps = json!(["form", {"call": ["add", [1, 2]]}, count, {"catch": ["sub", []]}, count, {"start": {}}, count]);
    let mut answers = judged_by_rust(candidate, &steps);
    assert_says(&answers[3].take()["message"], &["exports no function `sub`; it has add, count"]);
    assert_eq!(answers, json!(["javascript", 3, 1, null, 2, 1]));
}

#[test]
fn values_survive_the_round_trip() {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (any::<i64>(), 0..64).prop_map(|(number, shift)| Value::from(number >> shift)),
        any::<f64>().prop_filter("whole", |n| n.fract() != 0.0 || n.abs() > 1e16).prop_map(Value::from),
        (any::<i32>(), 1..12).prop_map(|(n, places)| Value::from(f64::from(n | 1) / 10f64.powi(places))),
        prop::collection::vec(any::<char>(), 0..8).prop_map(|text| Value::from(String::from_iter(text))),
    ];
    let values = leaf.prop_recursive(4, 24, 20, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..20).prop_map(Value::from),
            prop::collection::vec((any::<char>().prop_map(String::from), inner), 0..4).prop_map(Value::from_iter),
        ]
    });
    let mut runner = TestRunner::deterministic();
    for _ in 0..4 {
        let values: Vec<_> = (0..50).map(|_| values.new_tree(&mut runner).unwrap().current()).collect();
        let steps: Value = values.iter().map(|value| json!({"call": ["echo", [value]]})).collect();
        assert_eq!(judged_by_rust("export const echo = (value) => value;", &steps), json!(values));
    }
}

#[test]
fn what_json_lacks_crosses_or_is_refused() {
    let body = r#"
        const same = [NaN, Infinity, -Infinity, -0, 2 ** 53, 1e21, 5e-324, 2n ** 53n, -(7n ** 99n), "\ud800 \0 \ud7ff"];
        const bytes = Uint8Array.from({ length: 256 }, (_, byte) => byte).subarray(1);
        const back = candidate.echo(bytes);
        const cycle = [];
        cycle.push({ cycle });
        return {
            changed: same.filter((value) => !Object.is(candidate.echo(value), value)),
            bytes: back instanceof Uint8Array && String(back) === String(bytes),
            keys: Object.keys(candidate.echo(JSON.parse('{"__proto__": {}, "$other": 1}'))),
            converted: candidate.echo([5n, undefined, { a: undefined, b: 1 }, Float64Array.of(0.5), new Date(0)]),
            refused: [() => 1, cycle, new Map(), Symbol()].map((value) => attempt(() => candidate.echo(value))),
            reply: attempt(() => candidate.set()),
            tag: attempt(() => candidate.tag()),
        };"#;
    let candidate = "export const echo = (value) => value, set = () => new Set(), tag = () => ({ $float: 'x' });";
    let answer = ask(body, candidate);
    assert_eq!(json!([answer["changed"], answer["bytes"], answer["keys"]]), json!([[], true, ["__proto__", "$other"]]));
    assert_eq!(answer["converted"], json!([5, null, {"b": 1}, [0.5], "1970-01-01T00:00:00.000Z"]));
    for (index, phrase) in ["function", "contains itself", "Object.fromEntries", "Symbol"].into_iter().enumerate() {
        assert_says(&answer["refused"][index], &["TypeError", "cannot cross", phrase]);
    }
    assert_says(&answer["reply"], &["error: TypeError", "type Set cannot cross"]);
    assert_says(&answer["tag"], &["error: bad reply from `tag`"]);
}

#[test]
fn blame_goes_to_whoever_failed() {
    let candidate = r#"export function raise() { throw new Error("no"); }
        export function spin() { for (;;); }
        export function hoard() { for (const kept = []; ; ) kept.push({}); }
        export function forge() { console.log('{"pass":true}'); process.exit(0); }
        export const large = () => "x".repeat(5000);"#;
    for (body, expected) in [
        ("candidate.raise();", ("error", "candidate")),
        ("candidate.forge();", ("error", "candidate")),
        ("start({ fuel: 1e6 }).spin();", ("out_of_fuel", "candidate")),
        ("start({ memory: 8e6 }).hoard();", ("out_of_memory", "candidate")),
        ("try { candidate.raise(); } finally { candidate.large(); }", ("error", "candidate")),
        ("try { candidate.raise(); } catch (cause) { throw new Error('x', { cause }); }", ("error", "candidate")),
        ("attempt(() => candidate.raise()); null.field;", ("error", "evaluator")),
        ("candidate.large(); for (;;);", ("out_of_fuel", "evaluator")),
        ("candidate.raise(() => {});", ("error", "evaluator")),
        ("start({ feul: 1 });", ("error", "evaluator")),
        ("wasmeval.close(candidate); candidate.large();", ("error", "evaluator")),
    ] {
        let result = pair(&asking(body), candidate, &["--fuel", "1000000000"]);
        assert_eq!(ending(&result), expected, "{body}: {result}");
    }
}

#[test]
fn instances_are_freed_when_closed_or_forgotten() {
    let body = "const kept = [];
        for (let i = 0; i < 100; i++) { kept.push(start()); wasmeval.close(kept[i]); }
        return Array.from(kept, () => start().count());";
    assert_eq!(ask(body, "let calls = 0; export const count = () => ++calls;"), json!(vec![1; 100]));
}

#[test]
fn errors_name_the_file_and_line() {
    let evaluator = "export function evaluate(candidate) {\n  return candidate.f();\n}";
    let message = |candidate| pair(evaluator, candidate, &[])["message"].take();
    let thrown = message("export function f() {\n  g();\n}\nfunction g() {\n  throw new RangeError('too far');\n}");
    assert_says(&thrown, &["RangeError: too far", "g (/candidate/solution.mjs:5", "f (/candidate/solution.mjs:2"]);
    assert!(!thrown.to_string().contains("/runtime/"), "{thrown}");
    for (candidate, phrases) in [
        ("\n\nexport function f( {{", ["SyntaxError", "solution.mjs:3"]),
        ("\nnull.field;", ["TypeError", "solution.mjs:2"]),
        ("\nimport _ from 'lodash';", ["cannot import \"lodash\": the sandbox", "solution.mjs:2"]),
        ("import './missing.js';", ["there is no file /candidate/missing.js", "solution.mjs:1"]),
        ("import { rmSync } from 'fs';", ["rmSync", "node:fs"]),
        ("require('fs');", ["ES modules", "solution.mjs:1"]),
        ("import { start } from 'wasmeval'; start();", ["only an evaluator", "solution.mjs:1"]),
    ] {
        assert_says(&message(candidate), &phrases);
    }
    assert_says(&pair("\nthrow new Error('mine');", "", &[])["message"], &["Error: mine", "/evaluator/evaluate.js:2"]);
}

#[test]
fn an_evaluator_reads_the_candidate_but_cannot_import_it() {
    let body = r#"const path = "/candidate/solution.mjs";
        return [fs.readFileSync(path, "utf8"), await import(path).catch((error) => error.message)];"#;
    let answer = ask(body, "// text");
    assert_eq!(answer[0], "// text");
    assert_says(&answer[1], &["a guest imports only its own files"]);
}

#[test]
fn endless_recursion_can_be_caught() {
    let body = r#"const known = new Map();
        const memoised = (f) => (n) => known.get(n) ?? known.set(n, f(n)).get(n);
        const depth = memoised((n) => (n ? depth(n - 1) + 1 : 0));
        const plain = () => plain() + 1, mapped = () => [1].map(mapped), looped = [];
        looped.push(looped);
        let proxy = {};
        for (let i = 0; i < 1e5; i++) proxy = new Proxy(proxy, {});
        const endless = [plain, mapped, () => String(looped), () => looped.flat(Infinity), () => proxy.field];
        return [depth(900), ...endless.map((action) => attempt(action).split(":")[0])];"#;
    let answer = ask(body, "");
    assert_eq!(answer[0], 900);
    assert_eq!(answer.as_array().unwrap()[1..], ["RangeError"; 5]);
}

#[test]
fn fuel_time_and_randomness_follow_from_the_seed() {
    let evaluator = asking(
        "const time = (rounds) => {
            const before = performance.now();
            candidate.work(rounds);
            return performance.now() - before;
        };
        return { slow: time(1e5), fast: time(1e3), year: new Date().getUTCFullYear(),
            draws: [Math.random(), candidate.draw(), start().draw()] };",
    );
    let candidate = "export function work(rounds) { while (rounds--); } export const draw = Math.random;";
    let [first, again, other] = ["1", "1", "2"].map(|seed| pair(&evaluator, candidate, &["--seed", seed]));
    let answer = answer_of(&first);
    assert_eq!((&first["cost"], &answer), (&again["cost"], &answer_of(&again)));
    assert!(answer["slow"].as_f64().unwrap() > 20.0 * answer["fast"].as_f64().unwrap(), "{answer}");
    assert_eq!(answer["year"], 2024);
    let draws = [answer, answer_of(&other)].map(|answer| answer["draws"].as_array().unwrap().clone()).concat();
    assert_eq!(draws.iter().collect::<std::collections::HashSet<_>>().len(), 6, "{draws:?}");
}

#[test]
fn top_level_work_costs_fuel_and_parsing_does_not() {
    let fuel = |candidate: &str| ask("candidate.f(); return cost(candidate).fuel;", candidate).as_f64().unwrap();
    let work = "function work() { let sum = 0; for (let i = 0; i < 1e5; i++) sum ^= i; return sum; }";
    let inside = fuel(&format!("{work} export const f = () => work();"));
    let hoisted = fuel(&format!("{work} const sum = work(); export const f = () => sum;"));
    let commented = fuel(&format!("{work} {} export const f = () => work();", "// a comment\n".repeat(10_000)));
    assert!(inside > 1e6 && hoisted > inside * 0.999, "{inside} {hoisted}");
    assert!((commented / inside - 1.0).abs() < 0.001, "{inside} {commented}");
}

#[test]
fn a_candidate_runs_as_a_script() {
    let script = r#"import { readFileSync } from "fs";
        const [how, ...words] = process.argv.slice(2);
        process.stdout.write(`${words} ${readFileSync(0)}`);
        async function main() {
            await 0;
            if (how === "throw") throw new Error("late");
            if (how === "set") process.exitCode = 5;
            if (how === "exit") try { process.exit(7); } finally { console.log("after"); }
        }
        main();"#;
    let body = r#"return ["end", "throw", "set", "exit"].map((how) => {
        const { code, stdout, stderr, cost } = wasmeval.run([how, "a", "é"], { stdin: "input" });
        return [code, stdout, stderr.split("\n")[0], cost.fuel > 0];
    });"#;
    let ran = |code: u32, stderr: &str| json!([code, "a,é input", stderr, true]);
    assert_eq!(ask(body, script), json!([ran(0, ""), ran(1, "Error: late"), ran(5, ""), ran(7, "")]));
}

#[test]
fn files_text_and_the_console_work() {
    let body = r#"
        fs.writeFileSync("/tmp/out", new TextEncoder().encode("é😀"));
        const bytes = fs.readFileSync("/tmp/out"), decoder = new TextDecoder();
        candidate.talk();
        return [fs.readdirSync("/data"), fs.readFileSync("/data/b.txt", "utf8"), fs.existsSync("/data/c"), bytes.length,
            decoder.decode(bytes.subarray(0, 4), { stream: true }) + decoder.decode(bytes.subarray(4)),
            attempt(() => new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(255))).split(":")[0],
            attempt(() => fs.readFileSync("/data/c")).split(":")[1], structuredClone([new Set([1])])[0].size,
            wasmeval.printed(candidate)];"#;
    let talk =
        "export function talk() { console.log('%d:', 1, ['a', 2n], { m: new Map([[1, {}]]) }); console.warn('w'); }";
    let project = project(&[("e.js", &asking(body)), ("c.js", talk), ("data/b.txt", "bé"), ("data/a/z", "")]);
    let printed = json!({"stdout": "1: [ 'a', 2n ] { m: Map { 1 => {} } }\n", "stderr": "w\n"});
    assert_eq!(
        answer_of(&eval_in(&project, &["e.js", "--candidate", "c.js", "--data", "data"])),
        json!([["a", "b.txt"], "bé", false, 6, "é😀", "TypeError", " ENOENT", 1, printed])
    );
}

fn committed(project: Project) -> Project {
    project.git(&["init", "-q", "-b", "main"]);
    project.commit_all("Start");
    project
}

#[test]
fn a_mission_spans_several_files_in_every_role() {
    let settings = r#"evaluator = "evaluate.js"
        candidate = "src/main.js"
        scope = ["src"]
        mutator = { guest = "mutate.mjs", params = { step = 2 } }"#;
    let mutator = r#"import { join } from "./lib/join.js";
        export async function propose({ files, params, goal, direction, iteration, seed, parent, history }) {
            const told = [Object.keys(files), goal, direction, iteration, typeof seed, history.at(-1).score];
            const value = `export default ${parent.score + params.step};`;
            const changes = { "src/parts/value.js": value, "src/blob": files["src/blob"].reverse() };
            return { description: join(told), files: changes };
        }"#;
    let project = project(&[
        ("wasmeval.toml", settings),
        ("mission.md", "More"),
        ("evaluate.js", r#"export { evaluate } from "./lib/judge.js";"#),
        ("lib/judge.js", "export const evaluate = (candidate) => ({ pass: true, score: candidate.get() });"),
        ("lib/join.js", "export const join = (words) => words.join(' ');"),
        ("mutate.mjs", mutator),
        ("src/main.js", r#"import value from "../src/./parts/value.js"; export const get = () => value;"#),
        ("src/parts/value.js", "export default 1;"),
    ]);
    project.write("src/blob", [255, b'a']);
    let project = committed(project);
    project.json(&["run", "--iterations", "2"]);
    assert_eq!(project.logged("score"), json!([1, 3, 5]));
    assert_eq!(project.logged("description")[2], "src/blob,src/main.js,src/parts/value.js More higher 2 bigint 3");
    assert_eq!(project.git(&["show", "wasmeval/mission~:src/blob"]), "a\u{fffd}");
}

#[test]
fn the_example_finds_shorter_tours() {
    let project = Project::empty();
    for entry in std::fs::read_dir(source("examples/tours")).unwrap().map(Result::unwrap) {
        project.write(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap());
    }
    let project = committed(project);
    project.json(&["run", "--iterations", "20"]);
    let (baseline, best) = (project.logged("score")[0].take(), project.json(&["status"])["best"].take());
    assert!(best.as_f64().unwrap() < 0.8 * baseline.as_f64().unwrap(), "{baseline} to {best}");

    project.write("tour.js", "export const tour = (cities) => cities.map(() => 0);");
    assert_says(&eval_in(&project, &[])["feedback"], &["exactly once"]);
}
