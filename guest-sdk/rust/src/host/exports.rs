//! Runs a guest's function on behalf of its world's export.

use super::bindings::{judging, proposing};
use crate::{Context, Direction, Proposal, Request, Result, Verdict};
use serde::de::DeserializeOwned;

pub fn evaluate(
    request: judging::Request,
    evaluator: fn(&Request) -> Result<Verdict>,
) -> Result<judging::Verdict, String> {
    let request = Request { seed: join_seed(request.seed()), params: request.params(), split: request.split() };
    let verdict = evaluator(&request).map_err(|error| {
        match error.candidate_error() {
            Some(failure) => super::blame(failure),
            None => super::accept(),
        }
        error.to_string()
    })?;
    Ok(judging::Verdict {
        pass: verdict.pass,
        score: verdict.score,
        metrics: verdict.metrics,
        feedback: verdict.feedback,
        extra: verdict.extra,
    })
}

pub fn propose(
    context: proposing::Context,
    mutator: fn(&Context) -> Result<Proposal>,
) -> Result<proposing::Proposal, String> {
    let files = context.files().into_iter();
    let context = Context {
        seed: join_seed(context.seed()),
        params: context.params(),
        goal: context.goal(),
        direction: match context.direction().as_str() {
            "lower" => Direction::Lower,
            _ => Direction::Higher,
        },
        iteration: context.iteration(),
        files: files.map(|file| (file.path, file.contents)).collect(),
        parent: decode("parent", &context.parent())?,
        history: decode("history", &context.history())?,
    };
    let proposal = mutator(&context).map_err(|error| error.to_string())?;
    let changes = proposal.changes.into_iter();
    Ok(proposing::Proposal {
        description: proposal.description,
        changes: changes.map(|(path, contents)| proposing::Change { path, contents }).collect(),
        extra: None,
    })
}

fn join_seed((high, low): (u64, u64)) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

fn decode<T: DeserializeOwned>(name: &str, json: &str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| format!("cannot read the context's {name}: {error}"))
}
