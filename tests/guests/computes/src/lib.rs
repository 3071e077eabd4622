//! An evaluator that only computes, for benchmarks: a sieve, a sort and a B-tree.

use std::collections::BTreeMap;

use wasmeval_guest::{Request, Result, Verdict};

fn primes_below(limit: usize) -> usize {
    let mut is_prime = vec![true; limit];
    for number in 2..=limit.isqrt() {
        if is_prime[number] {
            is_prime[number * number..].iter_mut().step_by(number).for_each(|multiple| *multiple = false);
        }
    }
    is_prime[2..].iter().filter(|is_prime| **is_prime).count()
}

fn evaluate(request: &Request) -> Result<Verdict> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    let mut numbers: Vec<u64> = std::iter::successors(Some(request.seed() as u64), next).take(200_000).collect();
    let tree: BTreeMap<u64, usize> = numbers.iter().enumerate().fold(BTreeMap::new(), |mut tree, (index, number)| {
        tree.insert(*number, index);
        tree
    });
    numbers.sort_unstable();
    Ok(Verdict::new(tree.keys().eq(&numbers) && primes_below(2_000_000) == 148_933))
}

wasmeval_guest::evaluator!(evaluate);
