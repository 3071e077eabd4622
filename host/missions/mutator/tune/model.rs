//! Fits a quadratic to scored points, and finds where it is lowest.

type Matrix = Vec<Vec<f64>>;

/// How strongly the fit prefers to explain a loss by slope instead of curvature, when the points allow both.
const SLOPE_PREFERENCE: f64 = 100.0;
/// Keeps the fit solvable when there are more points than coefficients.
const RIDGE: f64 = 1e-9;

/// Fits a quadratic to the `losses` at the `offsets`, and returns the step to its lowest point. The step is at most
/// `reach` times as long as a typical offset.
///
/// Lengths are measured relative to the spread of the offsets. So if the points lie along a valley, a step can go far
/// along the valley but hardly across it, whatever the units of each number.
pub fn descend(offsets: &[Vec<f64>], losses: &[f64], reach: f64) -> Option<Vec<f64>> {
    let points = whiten(offsets);
    let rank = points.first()?.len();
    let (slope, weights) = regress(&points, losses, |a, b| dot(&points[a], &points[b]).powi(2))?;
    let row = |axis: usize| {
        let shares: Vec<f64> = points.iter().zip(&weights).map(|(point, weight)| 2.0 * weight * point[axis]).collect();
        combine(&points, &shares)
    };
    let curvature: Matrix = (0..rank).map(row).collect();
    let downhill: Vec<f64> = slope.iter().map(|value| -value).collect();
    let radius = reach * (rank as f64 / points.len() as f64).sqrt();
    let step = damped(&slope, radius, |damping| solve(&curvature, damping, &downhill))?;
    let shares: Vec<f64> = points.iter().map(|point| dot(point, &step)).collect();
    Some(combine(offsets, &shares))
}

/// Works like [`descend`], but fits a separate parabola to each number, which needs far fewer points.
pub fn descend_separately(offsets: &[Vec<f64>], losses: &[f64], reach: f64) -> Option<Vec<f64>> {
    let column = |number: usize| offsets.iter().map(|offset| offset[number]).collect::<Vec<_>>();
    let scales: Vec<f64> = (0..offsets.first()?.len()).map(|number| length(&column(number)).max(1e-300)).collect();
    let scaled = |offset: &Vec<f64>| offset.iter().zip(&scales).map(|(value, scale)| value / scale).collect();
    let points: Matrix = offsets.iter().map(scaled).collect();
    let squares: Matrix = points.iter().map(|point| point.iter().map(|value| value * value).collect()).collect();
    let (slope, weights) = regress(&points, losses, |a, b| dot(&squares[a], &squares[b]))?;
    let curvatures = combine(&squares, &weights);
    let radius = reach * (scales.len() as f64 / points.len() as f64).sqrt();
    let step = damped(&slope, radius, |damping| {
        let along = |(slope, curvature): (&f64, &f64)| {
            Some(2.0 * curvature + damping).filter(|it| *it > 0.0).map(|it| -slope / it)
        };
        slope.iter().zip(&curvatures).map(along).collect()
    })?;
    Some(step.iter().zip(scales).map(|(value, scale)| value * scale).collect())
}

/// Returns the weighted sum of `rows`, with `shares` as the weights.
pub fn combine(rows: &[Vec<f64>], shares: &[f64]) -> Vec<f64> {
    let mut sum = vec![0.0; rows.first().map_or(0, Vec::len)];
    for (row, share) in rows.iter().zip(shares) {
        add(&mut sum, *share, row);
    }
    sum
}

/// Returns the points in coordinates in which they spread equally in all directions. It uses Gram-Schmidt.
fn whiten(offsets: &[Vec<f64>]) -> Matrix {
    let mut axes: Matrix = Vec::new();
    for number in 0..offsets.first().map_or(0, Vec::len) {
        let mut axis: Vec<f64> = offsets.iter().map(|offset| offset[number]).collect();
        let whole = length(&axis);
        for earlier in &axes {
            let overlap = dot(&axis, earlier);
            add(&mut axis, -overlap, earlier);
        }
        let rest = length(&axis);
        if rest > 1e-7 * whole {
            axes.push(axis.iter().map(|value| value / rest).collect());
        }
    }
    (0..offsets.len()).map(|point| axes.iter().map(|axis| axis[point]).collect()).collect()
}

/// Fits the least curved quadratic by kernel regression, which works with any number of points. `square_kernel` is the
/// kernel of the quadratic terms. Returns the gradient at 0 and each point's weight.
fn regress(
    points: &Matrix,
    losses: &[f64],
    square_kernel: impl Fn(usize, usize) -> f64,
) -> Option<(Vec<f64>, Vec<f64>)> {
    let kernel = |a: usize, b: usize| SLOPE_PREFERENCE * (1.0 + dot(&points[a], &points[b])) + square_kernel(a, b);
    let gram: Matrix = (0..points.len()).map(|a| (0..=a).map(|b| kernel(a, b)).collect()).collect();
    let weights = solve(&gram, RIDGE, losses)?;
    Some((combine(points, &weights).iter().map(|value| SLOPE_PREFERENCE * value).collect(), weights))
}

/// Returns Newton's step, with the damping raised until the step is no longer than `radius`.
fn damped(slope: &[f64], radius: f64, newton: impl Fn(f64) -> Option<Vec<f64>>) -> Option<Vec<f64>> {
    let least = 1e-3 * length(slope) / radius;
    let mut dampings = (0..30).map(|doublings| least * (f64::from(1 << doublings) - 1.0));
    dampings.find_map(|damping| newton(damping).filter(|step| length(step) <= radius))
}

/// Solves `(matrix + shift I) x = right` by Cholesky's method, which reads only the lower triangle. Returns `None` if
/// `matrix + shift I` is not positive definite.
fn solve(matrix: &Matrix, shift: f64, right: &[f64]) -> Option<Vec<f64>> {
    let (mut lower, mut solution): (Matrix, Vec<f64>) = Default::default();
    for (index, given) in matrix.iter().enumerate() {
        let mut row = Vec::with_capacity(index + 1);
        for (column, above) in lower.iter().enumerate() {
            row.push((given[column] - dot(&row, above)) / above[column]);
        }
        let pivot = Some(given[index] + shift - dot(&row, &row)).filter(|square| *square > 0.0)?.sqrt();
        solution.push((right[index] - dot(&row, &solution)) / pivot);
        row.push(pivot);
        lower.push(row);
    }
    for (index, row) in lower.iter().enumerate().rev() {
        solution[index] /= row[index];
        let solved = solution[index];
        add(&mut solution[..index], -solved, row);
    }
    Some(solution)
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

fn length(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}

fn add(sum: &mut [f64], share: f64, vector: &[f64]) {
    sum.iter_mut().zip(vector).for_each(|(total, value)| *total += share * value);
}
