//! Times a piece of code before and after an optimisation. In the sandbox, the clock counts fuel.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::hint::black_box;
use std::time::Instant;

pub struct Bench {
    pub rounds: u32,
}

impl Bench {
    /// Runs `before` and `after` in turn. For each call it prints which ran, the nanoseconds and a digest of the
    /// answer.
    pub fn compare<T: Hash>(self, mut before: impl FnMut() -> T, mut after: impl FnMut() -> T) {
        for _ in 0..self.rounds {
            run("before", &mut before);
            run("after", &mut after);
        }
    }
}

fn run<T: Hash>(side: &str, work: &mut dyn FnMut() -> T) {
    let start = Instant::now();
    // The call is opaque, so that the compiler moves no work past the clock.
    let answer = black_box(black_box(work)());
    let nanoseconds = start.elapsed().as_nanos();
    let mut digest = Digest::default();
    answer.hash(&mut digest);
    println!("{side}\t{nanoseconds}\t{:x}", digest.finish());
}

/// A hasher that gives the same result on 32-bit and 64-bit targets.
#[derive(Default)]
struct Digest(DefaultHasher);

impl Hasher for Digest {
    fn write(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    fn write_usize(&mut self, number: usize) {
        self.0.write_u64(number as u64);
    }

    fn finish(&self) -> u64 {
        self.0.finish()
    }
}
