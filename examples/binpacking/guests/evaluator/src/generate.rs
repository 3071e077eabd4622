//! Draws a set of instances from the request's seed.

use crate::params::{Distribution, Params};
use crate::set::{Instance, Set};
use fastrand::Rng;
use wasmeval_guest::{Request, Result};

const MAX_TOTAL_ITEMS: u64 = 10_000_000;
const WEIBULL_SCALE: f64 = 45.0;

pub fn generate(params: &Params, request: &Request) -> Result<Set> {
    let total = u64::from(params.instances) * u64::from(params.items);
    if !(1..=MAX_TOTAL_ITEMS).contains(&total) {
        return Err(format!("`instances` times `items` must be 1 to {MAX_TOTAL_ITEMS}").into());
    }
    let seed = (request.seed() >> 64) as u64 ^ request.seed() as u64;
    // A holdout must not repeat the instances of the search.
    let mut random = Rng::with_seed(if request.split() == "search" { seed } else { !seed });
    let (capacity, draw): (u32, fn(&mut Rng) -> u32) = match params.distribution {
        Distribution::Uniform => (150, |random| random.u32(20..=100)),
        Distribution::Weibull => (100, draw_weibull),
    };
    let instances = (1..=params.instances).map(|number| Instance {
        name: format!("instance {number}"),
        items: (0..params.items).map(|_| draw(&mut random)).collect(),
    });
    Ok(Set { capacity, instances: instances.collect() })
}

/// The cube root of an exponential variable has Weibull shape 3.
fn draw_weibull(random: &mut Rng) -> u32 {
    let exponential = -(1.0 - random.f64()).ln();
    (WEIBULL_SCALE * exponential.cbrt()).round().clamp(1.0, 100.0) as u32
}
