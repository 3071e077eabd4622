//! A mutator that follows the `script` in its params, round and round.

use serde::Deserialize;
use wasmeval_guest::{Context, Proposal, Result, Value};

#[derive(Deserialize)]
struct Params {
    script: Vec<Move>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Move {
    /// Adds to the number in `score.txt`.
    Add(f64),
    /// Adds a number from -5 to 4 that follows from the seed.
    Wander,
    Write(String, String),
    /// Proposes a file of this many bytes.
    Inflate(usize),
    /// Adds 1, and describes that with what the act gave.
    Act(String, Value),
    /// Adds 1, and describes that with what it was told.
    Recite,
}

fn propose(context: &Context) -> Result<Proposal> {
    let script = context.params::<Params>()?.script;
    let score: f64 = context.text("score.txt")?.trim().parse().unwrap_or(0.0);
    let add =
        |step: f64, description: String| Proposal::new(description).write("score.txt", format!("{}\n", score + step));
    Ok(match &script[(context.iteration() as usize - 1) % script.len()] {
        Move::Add(step) => add(*step, format!("Add {step}")),
        Move::Wander => add((context.seed() % 10) as f64 - 5.5, "Wander".into()),
        Move::Write(path, contents) => Proposal::new(format!("Write {path}")).write(path, contents.as_str()),
        Move::Inflate(bytes) => Proposal::new("Inflate").write("score.txt", vec![b' '; *bytes]),
        Move::Act(name, argument) => add(1.0, acts::perform(name, argument).to_string()),
        Move::Recite => {
            let scores: Vec<_> = context.history().iter().map(|experiment| experiment.score).collect();
            add(1.0, format!("{} {:?} {scores:?}", context.goal().trim(), context.parent().score))
        }
    })
}

wasmeval_guest::mutator!(propose);
