//! Seeded choices, for tests that try many random cases.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};

use evaluation::values::random::Rng;

pub struct Random(Rng);

impl Random {
    /// Runs `case` on all cores, for `usual` seeds or for the range in `WASMEVAL_TEST_SEEDS`, such as `0..2000`.
    pub fn for_each_seed(usual: u64, case: impl Fn(&mut Self) + Sync) {
        let asked = std::env::var("WASMEVAL_TEST_SEEDS").unwrap_or(format!("0..{usual}"));
        let (first, end) = asked.split_once("..").expect("write the seeds like 0..2000");
        let (next, end) = (AtomicU64::new(first.parse().unwrap()), end.parse::<u64>().unwrap());
        let work = || {
            let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < end);
            let fails = |seed: &u64| catch_unwind(AssertUnwindSafe(|| case(&mut Self(Rng::from_u64(*seed))))).is_err();
            seeds.filter(fails).take(3).collect::<Vec<_>>()
        };
        let failed: Vec<_> = std::thread::scope(|threads| {
            let workers: Vec<_> =
                (0..std::thread::available_parallelism().unwrap().get()).map(|_| threads.spawn(work)).collect();
            workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
        });
        assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.index(end)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}
