//! Chooses the range of scores that a chart shows, so that a few outliers do not flatten the progress.

use super::model::ReportRow;
use crate::ledger::Direction;

/// With fewer scores than this, outliers cannot be told from the rest.
const MIN_SCORES: usize = 5;

/// Returns a range that covers the line of best scores and the better half of all scores, with some margin. Returns the
/// full range if zooming in would gain little, and `None` if there are no scores.
pub fn of(rows: &[&ReportRow], direction: Direction) -> Option<(f64, f64)> {
    let mut scores: Vec<f64> = rows.iter().filter_map(|row| row.plotted()).collect();
    scores.sort_by(f64::total_cmp);
    if direction == Direction::Higher {
        scores.reverse();
    }
    let all = range(scores.iter().copied())?;
    if scores.len() < MIN_SCORES {
        return Some(all);
    }
    let at_fifth = |fifths: usize| scores[(scores.len() - 1) * fifths / 5];
    let (median, spread) = (scores[scores.len() / 2], (at_fifth(4) - at_fifth(1)).abs());
    // An early best, such as the baseline, may itself be an outlier. The final best is always shown.
    let bests = rows.iter().filter_map(|row| row.best);
    let typical = bests.clone().filter(|best| spread == 0.0 || (best - median).abs() <= 50.0 * spread);
    let (low, high) = range(typical.chain(bests.clone().next_back()).chain([median, at_fifth(1)]))?;
    let margin = (high - low) * 0.75;
    let near = range(scores.iter().copied().filter(|score| (low - margin..=high + margin).contains(score)))?;
    let is_worth_it = near.1 > near.0 && all.1 - all.0 > 2.5 * (near.1 - near.0);
    Some(if is_worth_it { near } else { all })
}

fn range(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    values.map(|value| (value, value)).reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))
}
