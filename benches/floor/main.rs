//! Times Rust guests under wasmeval, and the same guests in a bare Wasmtime. It prints microseconds as one line of
//! JSON, which `scripts/bench` reads.

mod bare;
#[path = "../../tests/all/support/guests.rs"]
mod guests;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bare::Bare;
use serde_json::json;
use wasmeval::{Evaluation, Guest, Host, HostOptions};

/// The contenders take turns, so that a busy moment of the machine slows all of them.
const ROUNDS: usize = 9;
const TURN: Duration = Duration::from_millis(200);

const CALLS: u64 = 10_000;

fn main() -> Result<()> {
    let mut options = HostOptions::new(guests::cache());
    options.compiler = env!("CARGO_BIN_EXE_wasmeval").into();
    let host = Host::new(options)?;
    let [adds, computes, player] = ["adds", "computes", "player"].map(guests::guest);
    let compare = |evaluator: &str, seed: u64| -> Result<[f64; 2]> {
        let bare = Bare::new(evaluator, &player)?;
        let mut evaluation = Evaluation::new(Guest::open(evaluator)?, Guest::open(&player)?);
        evaluation.seed = seed.into();
        median_microseconds([&|| bare.evaluate(seed), &|| Ok(host.evaluate(&evaluation)?.pass)])
    };
    let (pair, calls, compute) = (compare(&adds, 1)?, compare(&adds, CALLS)?, compare(&computes, 1)?);
    let call = [0, 1].map(|side| (calls[side] - pair[side]) / (CALLS - 1) as f64);
    let both = |[floor, wasmeval]: [f64; 2]| json!({"floor": floor, "wasmeval": wasmeval});
    let guests = json!({"evaluator": adds, "candidate": player});
    println!("{}", json!({"pair": both(pair), "call": both(call), "compute": both(compute), "guests": guests}));
    Ok(())
}

fn median_microseconds<const N: usize>(contenders: [&dyn Fn() -> Result<bool>; N]) -> Result<[f64; N]> {
    let mut turns = [(); N].map(|()| Vec::new());
    for _ in 0..ROUNDS {
        for (passes, turns) in contenders.iter().zip(&mut turns) {
            // Each turn starts with an unmeasured evaluation, which in the first round also compiles the guests.
            passes()?;
            let (started, mut count) = (Instant::now(), 0.0);
            while started.elapsed() < TURN {
                ensure!(passes()?, "an evaluation did not pass");
                count += 1.0;
            }
            turns.push(started.elapsed().as_secs_f64() * 1e6 / count);
        }
    }
    Ok(turns.map(|mut turns| {
        turns.sort_by(f64::total_cmp);
        turns[ROUNDS / 2]
    }))
}
