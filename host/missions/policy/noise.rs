//! Tells a gain from noise, by a sequential paired t-test.
//!
//! The test is made at a few numbers of pairs, each time at an equal share of the false-keep rate.
//! So looking early cannot raise the overall rate above that. Giving up early only lowers it.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::ledger::{Direction, Samples};

/// How often a baseline is measured.
pub const BASELINE_SAMPLES: usize = 5;

/// How many standard errors of good luck a candidate is allowed before it is given up.
const OPTIMISM: f64 = 1.28;

/// Segments pin it, under these names.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct PairedTest {
    pub max_pairs: usize,
    /// The chance that a change without effect is kept.
    pub false_keep_rate: f64,
    /// Whether each pair has a fresh seed.
    pub many_seeds: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PairedTestResult {
    Gain,
    NoGain,
    NotYet,
}

impl PairedTest {
    pub const USUAL: Self = Self { max_pairs: 24, false_keep_rate: 0.002, many_seeds: false };

    pub fn answer(&self, direction: Direction, samples: &Samples) -> PairedTestResult {
        let gains = gains(direction, samples);
        let (pairs, level) = (gains.len(), self.false_keep_rate / self.looks().count() as f64);
        let is_look = self.looks().any(|look| look == pairs) || (pairs == 2 && samples.exact && is_steady(samples));
        if is_look && p_value(direction, samples) <= level {
            return PairedTestResult::Gain;
        }
        let is_hopeless = match pairs {
            0 | 1 => false,
            2 | 3 => gains.iter().all(|gain| *gain < 0.0) || (samples.exact && is_steady(samples)),
            _ if deviation(&gains) == 0.0 => mean(&gains) <= 0.0,
            _ => {
                let needed = students_t(self.max_pairs).inverse_cdf(1.0 - level) / (self.max_pairs as f64).sqrt();
                mean(&gains) / deviation(&gains) + OPTIMISM / (pairs as f64).sqrt() < needed
            }
        };
        if is_hopeless || pairs >= self.max_pairs { PairedTestResult::NoGain } else { PairedTestResult::NotYet }
    }

    /// 4, 6, 8, 12, 16, 24 and so on, and the most.
    fn looks(&self) -> impl Iterator<Item = usize> {
        let steps = (1..).flat_map(|power| [2 << power, 3 << power]);
        steps.take_while(|pairs| *pairs < self.max_pairs).chain([self.max_pairs])
    }
}

/// The chance of pairs this much in the candidate's favour, if it is no better.
pub fn p_value(direction: Direction, samples: &Samples) -> f64 {
    let gains = gains(direction, samples);
    let (mean, deviation) = (mean(&gains), deviation(&gains));
    match gains.len() {
        0 | 1 => 1.0,
        pairs if deviation > 0.0 => {
            let t = mean / deviation * (pairs as f64).sqrt();
            if t.is_finite() { students_t(pairs).sf(t) } else { 1.0 }
        }
        _ if mean.is_nan() || mean <= 0.0 => 1.0,
        _ if is_steady(samples) => 0.0,
        // A coarse clock can give equal differences by chance, so only their signs count.
        pairs => 0.5f64.powi(pairs as i32),
    }
}

/// How far one measurement strays from the mean of its kind.
pub fn spread(samples: &Samples) -> f64 {
    let [own, best] = [&samples.scores, &samples.best].map(|scores| deviation(scores));
    if samples.best.is_empty() { own } else { own.hypot(best) / 2f64.sqrt() }
}

/// Exact for equal values, and without the last digits of noisy ones.
pub fn score(values: &[f64]) -> f64 {
    let (mean, deviation) = (mean(values), deviation(values));
    if deviation == 0.0 {
        return mean;
    }
    let digits = ((mean.abs() / deviation).log10().ceil() + 3.0).clamp(3.0, 16.0) as usize;
    format!("{mean:.digits$e}").parse().unwrap_or(mean)
}

pub fn is_steady(samples: &Samples) -> bool {
    is_constant(&samples.scores) && is_constant(&samples.best)
}

fn is_constant(values: &[f64]) -> bool {
    values.iter().all(|value| *value == values[0])
}

fn gains(direction: Direction, samples: &Samples) -> Vec<f64> {
    samples.scores.iter().zip(&samples.best).map(|(score, best)| direction.gain(*score, *best)).collect()
}

pub fn mean(values: &[f64]) -> f64 {
    match values {
        [first, ..] if is_constant(values) => *first,
        _ => values.iter().map(|value| value / values.len() as f64).sum(),
    }
}

fn deviation(values: &[f64]) -> f64 {
    let mean = mean(values);
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    if is_constant(values) { 0.0 } else { (squares / (values.len() - 1) as f64).sqrt() }
}

fn students_t(pairs: usize) -> StudentsT {
    StudentsT::new(0.0, 1.0, pairs.max(2) as f64 - 1.0).expect("the scale and the degrees of freedom are positive")
}

#[cfg(test)]
mod tests {
    use evaluation::values::random::Rng;
    use statrs::distribution::Normal;

    use super::*;

    /// The share of 10,000 edits that are kept, and the mean number of pairs. The best takes 100.
    fn simulate(time: f64, measure: impl Fn(f64, f64) -> f64) -> (f64, f64) {
        let (mut random, normal) = (Rng::from_u64(1), Normal::standard());
        let mut sample = |time| measure(time, normal.inverse_cdf(random.unit()));
        let (mut kept, mut pairs) = (0.0, 0.0);
        for _ in 0..10_000 {
            let mut samples = Samples::default();
            while PairedTest::USUAL.answer(Direction::Lower, &samples) == PairedTestResult::NotYet {
                samples.scores.push(sample(time));
                samples.best.push(sample(100.0));
            }
            kept += f64::from(PairedTest::USUAL.answer(Direction::Lower, &samples) == PairedTestResult::Gain);
            pairs += samples.best.len() as f64;
        }
        (kept / 1e4, pairs / 1e4)
    }

    #[test]
    fn noise_of_five_percent_hides_no_gain_of_ten_and_makes_none() {
        let measure = |time: f64, error: f64| time * (1.0 + 0.05 * error);
        let ((false_keeps, wasted), (true_keeps, needed)) = (simulate(100.0, measure), simulate(90.0, measure));
        assert!(false_keeps <= 0.002 && wasted < 6.0, "{false_keeps} in {wasted} pairs");
        assert!(true_keeps >= 0.97 && needed < 14.0, "{true_keeps} in {needed} pairs");
    }

    #[test]
    fn a_coarse_clock_or_a_long_tail_makes_no_gain_either() {
        assert!(simulate(100.0, |time, error| (time + 0.7 * error).round()).0 <= 0.002);
        assert!(simulate(100.0, |time, error| time + (1.5 * error).exp()).0 <= 0.002);
    }

    #[test]
    fn the_p_value_is_that_of_the_paired_t_test() {
        // Student's sleep data, for which t is 4.0621 and the one-sided p 0.001416.
        let best = vec![0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0];
        let scores = vec![1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4];
        let p = p_value(Direction::Higher, &Samples { scores, best, ..Samples::default() });
        assert!((p - 0.001416).abs() < 1e-6, "{p}");
    }
}
