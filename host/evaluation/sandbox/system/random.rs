//! Random streams that follow from a seed.

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use crate::values::digest::Digest;

/// Names one stream. Streams are hashed from the seed, so none gives away another.
#[derive(Clone, Copy, Debug)]
pub struct RandomKey {
    pub seed: u128,
    pub purpose: &'static str,
    pub index: u64,
}

impl RandomKey {
    /// A seed for further streams, from which this key's own seed cannot be worked out.
    pub fn as_seed(&self) -> u128 {
        self.digest().0.iter().take(16).fold(0, |seed, byte| seed << 8 | u128::from(*byte))
    }

    fn digest(&self) -> Digest {
        Digest::of_parts([self.purpose.as_bytes(), &self.seed.to_le_bytes(), &self.index.to_le_bytes()])
    }
}

pub struct RandomStream {
    key: RandomKey,
    /// Made on first use, since most instances draw nothing.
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
