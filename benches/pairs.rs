//! How many fresh evaluator and candidate pairs run in a second, beside bubblewrap starting
//! `/bin/true`. Run it with `cargo bench`.

#[path = "../tests/all/support/guests.rs"]
mod guests;

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use wasmeval::{Evaluation, Guest, Host, HostOptions};

/// The contenders take turns, so that a busy moment of the machine slows all of them.
const ROUNDS: usize = 9;
const TURN: Duration = Duration::from_millis(300);

const CALLS: u128 = 10_000;

fn main() -> Result<()> {
    let mut options = HostOptions::new(guests::cache());
    options.compiler = env!("CARGO_BIN_EXE_wasmeval").into();
    let host = Host::new(options)?;
    let evaluate = |calls| {
        let mut evaluation =
            Evaluation::new(Guest::open(guests::guest("adds"))?, Guest::open(guests::guest("player"))?);
        evaluation.seed = calls;
        let host = &host;
        anyhow::Ok(move || {
            let report = host.evaluate(&evaluation)?;
            ensure!(report.pass, "the evaluation failed: {report:?}");
            Ok(())
        })
    };
    let [pair, calls, bubblewrap] = median_microseconds([&evaluate(1)?, &evaluate(CALLS)?, &start_under_bubblewrap])?;
    println!("bubblewrap starting /bin/true     {bubblewrap:8.1} µs");
    println!("fresh evaluator and candidate     {pair:8.1} µs   {:.0} times bubblewrap's rate", bubblewrap / pair);
    println!("one call between them             {:8.2} µs", (calls - pair) / (CALLS - 1) as f64);
    Ok(())
}

fn start_under_bubblewrap() -> Result<()> {
    let flags = ["--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "/bin/true"];
    let status = Command::new("bwrap").args(flags).status().context("cannot run bwrap; install bubblewrap")?;
    ensure!(status.success(), "bwrap failed");
    Ok(())
}

fn median_microseconds<const N: usize>(contenders: [&dyn Fn() -> Result<()>; N]) -> Result<[f64; N]> {
    let mut turns = [(); N].map(|()| Vec::new());
    for _ in 0..ROUNDS {
        for (work, turns) in contenders.iter().zip(&mut turns) {
            // Once unmeasured, which the first time also compiles.
            work()?;
            let (started, mut count) = (Instant::now(), 0.0);
            while started.elapsed() < TURN {
                work()?;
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
