//! An evaluator that follows the `steps` in its params, and reports what each gave as `answers`.
//!
//! With no steps it judges `/candidate/score.txt`, whose first word is the score, `fail` or an act.

use std::time::Instant;

use serde::Deserialize;
use wasmeval_guest::{Candidate, CandidateError, Limits, Request, Result, Value, Verdict, json};

#[derive(Deserialize)]
struct Params {
    steps: Option<Vec<Step>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    /// Does something itself.
    Act(String, Value),
    /// Passes a failure on.
    Call(String, Vec<Value>),
    /// Takes a failure as an answer.
    Catch(String, Vec<Value>),
    /// Answers with the nanoseconds of a call.
    Time(String, Vec<Value>),
    /// Expects a string, and keeps none of it.
    Text(String, Vec<Value>),
    Run(Vec<String>, String),
    /// Goes on with a new instance. The old one stays alive.
    Start {
        fuel: Option<u64>,
        memory: Option<u64>,
    },
    /// Starts and calls instances without end, and keeps them or not.
    Swarm(bool),
    Cost,
    Printed,
    Form,
    Request,
    Error,
    Score(String),
    Metric(String),
    Metrics(usize),
    Feedback(String, usize),
}

fn evaluate(request: &Request) -> Result<Verdict> {
    let Some(steps) = request.params::<Params>()?.steps else { return judge_file() };
    let (mut verdict, mut answers) = (Verdict::new(true), Vec::new());
    let (mut candidate, mut earlier) = (Candidate::start(), Vec::new());
    let failed = |error: CandidateError| json!({"error": error.kind, "message": error.message});
    for step in steps {
        match step {
            Step::Act(name, argument) => answers.push(acts::perform(&name, &argument)),
            Step::Call(function, arguments) => answers.push(candidate.call(&function, &arguments[..])?),
            Step::Catch(function, arguments) => {
                answers.push(candidate.call(&function, &arguments[..]).unwrap_or_else(failed))
            }
            Step::Time(function, arguments) => {
                let started = Instant::now();
                candidate.call::<Value>(&function, &arguments[..])?;
                answers.push((started.elapsed().as_nanos() as u64).into());
            }
            Step::Text(function, arguments) => {
                answers.push(candidate.call::<String>(&function, &arguments[..])?.len().into())
            }
            Step::Run(arguments, stdin) => {
                let exit = Candidate::run(&arguments.iter().map(String::as_str).collect::<Vec<_>>(), stdin)?;
                answers.push(json!([exit.code, String::from_utf8_lossy(&exit.stdout)]));
            }
            Step::Start { fuel, memory } => {
                let limits =
                    Limits::default().with_fuel(fuel.unwrap_or(u64::MAX)).with_memory(memory.unwrap_or(u64::MAX));
                earlier.push(std::mem::replace(&mut candidate, Candidate::start_with(limits)));
            }
            Step::Swarm(keep) => loop {
                let mut one = Candidate::start();
                one.call::<u64>("count", ())?;
                earlier.extend(keep.then_some(one));
            },
            Step::Cost => answers.push(candidate.cost().fuel.into()),
            Step::Printed => answers.push(String::from_utf8_lossy(&candidate.printed().stdout).into()),
            Step::Form => answers.push(Candidate::form().into()),
            Step::Request => answers.push(json!([request.seed().to_string(), request.split()])),
            Step::Error => "the evaluator's own".parse::<u8>().map(drop)?,
            Step::Score(score) => verdict = verdict.with_score(score.parse::<f64>()?),
            Step::Metric(value) => verdict = verdict.with_metric("m", value.parse::<f64>()?),
            Step::Metrics(count) => {
                verdict = (0..count).fold(verdict, |verdict, n| verdict.with_metric(n.to_string(), 0.0))
            }
            Step::Feedback(text, times) => verdict = verdict.with_feedback(text.repeat(times)),
        }
    }
    Ok(verdict.with_extra(json!({"answers": answers})))
}

fn judge_file() -> Result<Verdict> {
    let text = std::fs::read_to_string("/candidate/score.txt")?;
    let mut words = text.split_whitespace();
    let first = words.next().unwrap_or_default();
    // A second number is work to do, for tests that need an evaluation to last.
    acts::perform("work", &words.next().and_then(|word| word.parse::<u64>().ok()).into());
    Ok(match first.parse::<f64>() {
        Ok(score) => Verdict::pass(score).with_metric("bytes", text.len() as f64),
        Err(_) if first == "fail" => Verdict::fail("told to fail").with_score(1e6),
        Err(_) => Verdict::new(acts::perform(first, &Value::Null).is_null()),
    })
}

wasmeval_guest::evaluator!(evaluate);
