//! Scores three sorts in this process: `cargo run --release --example embed -- CACHE`.

use anyhow::{Context, Result};
use wasmeval::{Evaluation, Guest, Host, HostOptions};

const EVALUATOR: &str = "
import wasmeval

def evaluate(candidate):
    ok = candidate.sort([3, 1, 2]) == [1, 2, 3]
    return {'pass': ok, 'score': wasmeval.cost(candidate).fuel}
";

const CANDIDATES: [(&str, &str); 3] = [
    ("right", "def sort(xs): return sorted(xs)"),
    ("wrong", "def sort(xs): return xs"),
    ("endless", "def sort(xs):\n    while True: pass"),
];

fn main() -> Result<()> {
    let compiler = wasmeval::serve_compiler()?;
    let mut options = HostOptions::new(std::env::args_os().nth(1).context("name a folder for the cache")?);
    options.compiler = compiler;
    let host = Host::new(options)?;

    for (name, source) in CANDIDATES {
        let mut evaluation = Evaluation::new(Guest::new("evaluate.py", EVALUATOR), Guest::new("solution.py", source));
        evaluation.candidate_limits.fuel = 100_000_000;
        let report = host.evaluate(&evaluation)?;
        println!("{name}: {:?}, pass {}, {} fuel", report.outcome, report.pass, report.cost.candidate.fuel);
    }
    Ok(())
}
