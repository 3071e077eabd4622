//! Chooses the next values to try. The only input is the best attempts so far, whose positions around the parent give
//! the length and the direction of a step.

use evaluation::values::random::Rng;

use super::model;

/// The values that one number may take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NumberDomain {
    pub low: f64,
    pub high: f64,
    pub whole: bool,
}

/// The values of all tuned numbers in one attempt, and how well that attempt did.
pub struct ScoredPoint {
    pub values: Vec<f64>,
    /// A lower loss is better. The loss is infinite for an attempt that failed.
    pub loss: f64,
}

/// A strategy for choosing the next values. The variant's name appears in the experiment's description.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TuningMove {
    /// Changes one number, by a step of any size.
    Probe,
    /// Changes several numbers independently.
    Shake,
    /// Changes all numbers, along the differences between strong attempts.
    Drift,
    /// Moves near the mean of the strongest attempts, which averages out a bumpy score.
    Blend,
    /// Moves to the lowest point of a quadratic fit.
    Fit,
}

/// The attempts from which the next values are chosen, and the domain of each number.
pub struct KnownPoints<'a> {
    pub domains: &'a [NumberDomain],
    pub parent: &'a ScoredPoint,
    /// The other attempts, the best first.
    pub others: &'a [ScoredPoint],
}

impl KnownPoints<'_> {
    /// Picks a move at random, and returns it with the new values. The values are within their domains, but may have
    /// been tried before.
    pub fn step(&self, rng: &mut Rng) -> (TuningMove, Vec<f64>) {
        // Until each number has been tried a few times, there are too few points for any move but the first two.
        let is_early = self.others.len() < (3 * self.domains.len()).min(24);
        let chosen = match rng.unit() * if is_early { 0.3 } else { 1.0 } {
            ..0.2 => TuningMove::Probe,
            ..0.3 => TuningMove::Shake,
            ..0.45 => TuningMove::Drift,
            ..0.55 => TuningMove::Blend,
            _ => TuningMove::Fit,
        };
        let (values, digits) = match chosen {
            TuningMove::Probe => (self.vary(1, rng), 2),
            TuningMove::Shake => (self.vary(2 + rng.below(self.domains.len().min(8)), rng), 2),
            TuningMove::Drift => (self.drift(rng), 3),
            TuningMove::Blend => (self.blend(rng), 3),
            TuningMove::Fit => match self.fit(rng) {
                Some(values) => (values, 4),
                None => return self.step(rng),
            },
        };
        let proposed = self.domains.iter().zip(&self.parent.values).zip(values);
        (chosen, proposed.map(|((domain, old), new)| domain.round_to_domain(*old, new, digits, rng)).collect())
    }

    /// Returns the parent's values with `count` randomly chosen numbers changed.
    fn vary(&self, count: usize, rng: &mut Rng) -> Vec<f64> {
        let mut values = self.parent.values.clone();
        for _ in 0..count {
            let index = rng.below(values.len());
            values[index] = self.probe(index, values[index], rng);
        }
        values
    }

    /// Returns a random new value for the number at `index`, which is now `value`.
    fn probe(&self, index: usize, value: f64, rng: &mut Rng) -> f64 {
        let NumberDomain { low, high, whole } = self.domains[index];
        let width = high - low;
        let is_narrow = width < 1e9;
        let distances = self.others.iter().map(|other| (other.values[index] - value).abs());
        let distances: Vec<f64> = distances.filter(|distance| *distance > 0.0).take(16).collect();
        let step = match (rng.unit(), distances.get(rng.below(distances.len()))) {
            (..0.4, Some(distance)) => distance * rng.magnitude(0.2, 8.0),
            (0.85.., _) if is_narrow && low > 0.0 && high > 100.0 * low => return rng.magnitude(low, high),
            (0.85.., _) if is_narrow => return low + width * rng.unit(),
            _ if value == 0.0 && is_narrow => width * rng.magnitude(0.003, 0.5),
            // A zero gives no hint of its scale, so the step is usually near 1 and sometimes very far from 1.
            _ if value == 0.0 => 10f64.powf(rng.normal() * if rng.chance(0.8) { 1.0 } else { 4.0 }),
            (0.4..0.44, _) => return if rng.chance(0.5) { -value } else { 0.0 },
            (0.44..0.52, _) => rng.magnitude(0.1, 10.0),
            (0.52..0.72, _) => return value * 10f64.powf(rng.sign() * rng.magnitude(0.15, 3.0)),
            _ => value.abs() * rng.magnitude(0.02, 1.0),
        };
        value + rng.sign() * if whole { step.max(1.0) } else { step }
    }

    /// Returns the parent and a random number of the best other points. A few points follow a curved valley better,
    /// while many give a more stable estimate.
    fn elite(&self, least: usize, rng: &mut Rng) -> Vec<&ScoredPoint> {
        let most = self.others.len().clamp(1, (2 * self.coefficients()).max(32));
        let count = rng.magnitude(least.min(most) as f64, most as f64 + 1.0) as usize;
        std::iter::once(self.parent).chain(self.others.iter().take(count)).collect()
    }

    /// Returns how many points it takes to determine a quadratic.
    fn coefficients(&self) -> usize {
        (self.domains.len() + 1) * (self.domains.len() + 2) / 2
    }

    fn drift(&self, rng: &mut Rng) -> Vec<f64> {
        let elite = self.elite(2 + self.domains.len(), rng);
        let (centre, onward) = (mean(&elite), 2.5 * rng.unit());
        // The parent is better than the other attempts, so continuing in its direction may gain more.
        let ahead = self.parent.values.iter().zip(&centre).map(|(value, centre)| value + onward * (value - centre));
        let size = rng.magnitude(0.4, 2.5);
        ahead.zip(scatter(&elite, size, rng)).map(|(value, step)| value + step).collect()
    }

    fn blend(&self, rng: &mut Rng) -> Vec<f64> {
        let elite = self.elite(8, rng);
        let centre = mean(&elite[..elite.len().div_ceil(3)]);
        let size = rng.magnitude(0.7, 2.5);
        centre.iter().zip(scatter(&elite, size, rng)).map(|(value, step)| value + step).collect()
    }

    fn fit(&self, rng: &mut Rng) -> Option<Vec<f64>> {
        let elite = self.elite(2 * self.domains.len() + 1, rng);
        let losses: Vec<f64> = elite.iter().map(|point| point.loss - self.parent.loss).collect();
        let fits_separately = elite.len() < self.coefficients() && rng.chance(0.4);
        let descend = if fits_separately { model::descend_separately } else { model::descend };
        let step = descend(&offsets(&elite, &self.parent.values), &losses, rng.magnitude(0.5, 8.0))?;
        Some(self.parent.values.iter().zip(step).map(|(value, step)| value + step).collect())
    }
}

impl NumberDomain {
    /// Returns a value of this domain near `new`, rounded so that its change from `old` has at most `digits` digits.
    fn round_to_domain(self, old: f64, new: f64, digits: i32, rng: &mut Rng) -> f64 {
        let rounded = if new == old || !new.is_finite() {
            old
        } else if self.whole {
            // The rounding is partly random, so that the neighbours of an already tried point can be reached.
            (new + 0.25 + 0.5 * rng.unit()).floor()
        } else if new == 0.0 {
            new
        } else {
            let finer = (new.abs().log10().floor() - (new - old).abs().log10().floor()).max(0.0) as i32;
            let decimals = (digits - 1 + finer).min(16) as usize;
            format!("{new:.decimals$e}").parse().unwrap_or(old)
        };
        // Adding 0 turns -0 into 0.
        rounded.clamp(self.low, self.high) + 0.0
    }
}

fn mean(points: &[&ScoredPoint]) -> Vec<f64> {
    // The mean is computed from offsets, so that a number which is equal in all points stays exactly the same.
    let origin = &points[0].values;
    let shift = model::combine(&offsets(points, origin), &vec![1.0 / points.len() as f64; points.len()]);
    origin.iter().zip(shift).map(|(value, shift)| value + shift).collect()
}

fn offsets(points: &[&ScoredPoint], origin: &[f64]) -> Vec<Vec<f64>> {
    points.iter().map(|point| point.values.iter().zip(origin).map(|(value, origin)| value - origin).collect()).collect()
}

/// Returns a normally distributed step that has the covariance of the points, scaled by `size`.
fn scatter(points: &[&ScoredPoint], size: f64, rng: &mut Rng) -> Vec<f64> {
    let shares: Vec<f64> = points.iter().map(|_| rng.normal() * size / (points.len() as f64).sqrt()).collect();
    let offsets = offsets(points, &mean(points));
    let mut step = model::combine(&offsets, &shares);
    // Add independent noise. Steps that only mix earlier ones would eventually confine the points to a plane that
    // misses the optimum.
    if rng.chance(0.8) {
        let share = size * rng.magnitude(0.3, 1.0);
        for (index, value) in step.iter_mut().enumerate() {
            let variance = offsets.iter().map(|offset| offset[index].powi(2)).sum::<f64>() / points.len() as f64;
            *value += share * variance.sqrt() * rng.normal();
        }
    }
    step
}
