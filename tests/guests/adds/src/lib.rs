//! The least evaluator that calls its candidate, for benchmarks.

use wasmeval_guest::{Candidate, Request, Result, Verdict};

/// The seed is the number of calls, which spares it from reading params.
fn evaluate(request: &Request) -> Result<Verdict> {
    let mut candidate = Candidate::start();
    let mut pass = true;
    for _ in 0..request.seed() {
        pass &= candidate.call::<f64>("add", (1, 2))? == 3.0;
    }
    Ok(Verdict::new(pass))
}

wasmeval_guest::evaluator!(evaluate);
