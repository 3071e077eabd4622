//! Draws the random choices and the short numbers that edits are made of.

use fastrand::Rng;

pub struct Dice {
    random: Rng,
    scale: f64,
}

impl Dice {
    pub fn new(seed: u128, scale: u32) -> Self {
        Self { random: Rng::with_seed((seed >> 64) as u64 ^ seed as u64), scale: scale.into() }
    }

    /// A number from 0 to 99.
    pub fn percent(&mut self) -> u32 {
        self.random.u32(0..100)
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> Option<T> {
        // Drawing a `usize` would differ between WebAssembly and native tests.
        let index = self.random.u32(0..options.len().max(1) as u32);
        options.get(index as usize).cloned()
    }

    pub fn either<T>(&mut self, first: T, second: T) -> T {
        if self.random.bool() { first } else { second }
    }

    /// A whole size, from 0 to the scale. Every order of magnitude is as likely as any other.
    pub fn size(&mut self) -> f64 {
        self.log_uniform(1.0, self.scale + 1.0).floor() - 1.0
    }

    /// A change of priority, from one that settles close calls to one that overrules all else.
    pub fn weight(&mut self) -> f64 {
        shorten(self.log_uniform(self.scale / 10.0, self.scale * 4.0))
    }

    /// A multiplier for a size.
    pub fn factor(&mut self) -> f64 {
        shorten(self.log_uniform(0.1, 10.0))
    }

    /// A number near this one, or sometimes an unrelated one.
    pub fn vary(&mut self, number: f64) -> f64 {
        let is_whole = number.fract() == 0.0;
        match self.percent() {
            0..50 if is_whole && number < self.scale / 2.0 => {
                let step = self.log_uniform(1.0, 5.0).floor();
                (number + self.either(step, -step)).max(0.0)
            }
            0..85 => {
                let scaled = number * self.log_uniform(0.5, 2.0);
                shorten(if is_whole { scaled.round() } else { scaled })
            }
            _ => self.size(),
        }
    }

    fn log_uniform(&mut self, low: f64, high: f64) -> f64 {
        low * (high / low).powf(self.random.f64())
    }
}

/// Rounds to two significant digits, by way of text so that it also prints that short.
fn shorten(number: f64) -> f64 {
    format!("{number:.1e}").parse().unwrap_or(number)
}
