//! The deterministic random bytes that guests receive. Their price is `RANDOM_BYTE` in `sandbox/fuel.rs`.

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use crate::values::digest::Digest;

/// Identifies one random stream. Each stream is derived from the seed by hashing, so no stream reveals another.
#[derive(Clone, Copy, Debug)]
pub struct RandomKey {
    pub seed: u128,
    pub purpose: &'static str,
    pub index: u64,
}

impl RandomKey {
    /// Derives a seed for further streams. This key's own seed cannot be recovered from it.
    pub fn as_seed(&self) -> u128 {
        self.digest().0.iter().take(16).fold(0, |seed, byte| seed << 8 | u128::from(*byte))
    }

    fn digest(&self) -> Digest {
        Digest::of_parts([self.purpose.as_bytes(), &self.seed.to_le_bytes(), &self.index.to_le_bytes()])
    }
}

/// The random bytes of one instance.
pub struct RandomStream {
    key: RandomKey,
    /// The generator is created on first use, since most instances never draw a random number.
    stream: Option<Box<ChaCha20Rng>>,
}

impl RandomStream {
    pub fn new(key: RandomKey) -> Self {
        Self { key, stream: None }
    }

    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        let stream = self.stream.get_or_insert_with(|| Box::new(ChaCha20Rng::from_seed(self.key.digest().0)));
        let mut bytes = vec![0; count];
        stream.fill_bytes(&mut bytes);
        bytes
    }
}
