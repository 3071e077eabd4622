//! The evaluator: hands the candidate one item at a time, checks each placement and counts bins.

mod file;
mod generate;
mod params;
mod set;
#[cfg(test)]
mod tests;

use params::Params;
use set::{Instance, Set};
use wasmeval_guest::{Candidate, CandidateError, Request, Result, Verdict};

fn evaluate(request: &Request) -> Result<Verdict> {
    let params: Params = request.params()?;
    let set = match &params.file {
        Some(name) => file::read(name)?,
        None => generate::generate(&params, request)?,
    };
    Ok(judge(&set)?)
}

wasmeval_guest::evaluator!(evaluate);

fn judge(set: &Set) -> Result<Verdict, CandidateError> {
    let mut candidate = Candidate::start();
    let mut bins = 0;
    for instance in &set.instances {
        match pack(&mut candidate, set.capacity, instance)? {
            Packing::Valid { bins: used } => bins += used,
            Packing::Invalid { reason } => return Ok(Verdict::fail(reason)),
        }
    }
    let lower_bound = set.lower_bound();
    let excess = 100.0 * (bins - lower_bound) as f64 / lower_bound as f64;
    Ok(Verdict::pass(bins as f64)
        .with_metric("bins", bins as f64)
        .with_metric("lower_bound", lower_bound as f64)
        .with_metric("excess", excess)
        .with_feedback(format!("{bins} bins, {excess:.2}% above the lower bound of {lower_bound}")))
}

enum Packing {
    Valid { bins: u64 },
    Invalid { reason: String },
}

fn pack(
    candidate: &mut Candidate,
    capacity: u32,
    Instance { name, items }: &Instance,
) -> Result<Packing, CandidateError> {
    let mut free = vec![capacity; items.len()];
    candidate.call::<serde::de::IgnoredAny>("begin", (capacity, free.len()))?;
    for (number, &item) in (1..).zip(items) {
        let bin: i64 = candidate.call("place", (item,))?;
        let fault = match usize::try_from(bin).ok().and_then(|bin| free.get_mut(bin)) {
            Some(space) if *space >= item => {
                *space -= item;
                continue;
            }
            Some(space) => format!("which has only {space} free"),
            None => format!("but the bins are numbered 0 to {}", items.len() - 1),
        };
        let reason = format!("{name}: item {number}, of size {item}, went to bin {bin}, {fault}");
        return Ok(Packing::Invalid { reason });
    }
    let bins = free.iter().filter(|&&space| space < capacity).count() as u64;
    Ok(Packing::Valid { bins })
}
