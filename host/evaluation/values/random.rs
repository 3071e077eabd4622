//! The host's seeded random numbers.
//!
//! The draws are computed here and not by `rand`, whose distributions may change between its releases. A seed
//! must give the same run in every release of wasmeval.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng as _, SeedableRng};

/// A stream of random numbers that depends only on its seed.
pub struct Rng(ChaCha8Rng);

impl Rng {
    pub fn from_u128(seed: u128) -> Self {
        let mut key = [0; 32];
        key[..16].copy_from_slice(&seed.to_le_bytes());
        Self(ChaCha8Rng::from_seed(key))
    }

    pub fn from_u64(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn next_u64(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// Draws a position in a list of `length` items, or 0 if the list is empty.
    pub fn index(&mut self, length: usize) -> usize {
        (self.next_u64() % length.max(1) as u64) as usize
    }

    /// Draws a number that is at least 0 and less than 1.
    pub fn unit(&mut self) -> f64 {
        (self.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Draws a number below `count` by scaling [`Rng::unit`].
    pub fn below(&mut self, count: usize) -> usize {
        (self.unit() * count as f64) as usize
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.unit() < probability
    }

    pub fn sign(&mut self) -> f64 {
        if self.chance(0.5) { 1.0 } else { -1.0 }
    }

    /// Draws a number between the positive bounds `low` and `high`. Each order of magnitude is equally likely.
    pub fn magnitude(&mut self, low: f64, high: f64) -> f64 {
        low * (high / low).powf(self.unit())
    }

    /// Draws from the standard normal distribution.
    pub fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.unit()).ln()).sqrt() * (std::f64::consts::TAU * self.unit()).cos()
    }
}
