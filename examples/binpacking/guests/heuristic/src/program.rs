//! Runs a compiled heuristic over many bins at once, so each step is dispatched only once.

/// The position of an earlier step, which stands for its result.
pub(crate) type Slot = usize;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    Constant(f64),
    Item,
    Free,
    Capacity,
    Previous(Slot),
    Bins(Slot),
    Apply(fn(f64) -> f64, Slot),
    Combine(Operator, Slot, Slot),
    Select { condition: Slot, then: Slot, otherwise: Slot },
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Min,
    Max,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Unequal,
    And,
    Or,
}

/// A compiled heuristic: a list of steps with no loops.
#[derive(Clone, Debug)]
pub struct Program {
    steps: Vec<Step>,
    priority: Slot,
    /// One column for each step, with one row for each bin. Kept to reuse its allocation.
    columns: Vec<f64>,
}

impl Program {
    pub(crate) fn new(steps: Vec<Step>, priority: Slot) -> Self {
        Self { steps, priority, columns: Vec::new() }
    }

    /// At most how many earlier bins a priority depends on.
    pub(crate) fn lookback(&self) -> usize {
        let looks_back = |step: &&Step| matches!(step, Step::Previous(_));
        self.steps.iter().filter(looks_back).count()
    }

    pub(crate) fn counts_bins(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Bins(_)))
    }

    /// The priorities of bins that are offered in this order with these free spaces. None is NaN.
    /// `bins` tells how many bins have a free space that is neither 0 nor the capacity.
    pub fn priorities(&mut self, capacity: u32, item: u32, free: &[u32], bins: impl Fn(u32) -> usize) -> &[f64] {
        let rows = free.len();
        if rows == 0 {
            return &[];
        }
        if self.columns.len() < self.steps.len() * rows {
            self.columns.resize(self.steps.len() * rows, 0.0);
        }
        for (slot, &step) in self.steps.iter().enumerate() {
            let (earlier, rest) = self.columns.split_at_mut(slot * rows);
            let column = |slot: Slot| &earlier[slot * rows..][..rows];
            let output = &mut rest[..rows];
            match step {
                Step::Constant(value) => output.fill(value),
                Step::Item => output.fill(item.into()),
                Step::Capacity => output.fill(capacity.into()),
                Step::Free => fill(output, free.iter().map(|&space| space.into())),
                Step::Previous(of) => {
                    output[0] = 0.0;
                    output[1..].copy_from_slice(&column(of)[..rows - 1]);
                }
                Step::Bins(of) => {
                    let is_partial = |x: f64| (1..capacity).contains(&(x as u32)) && f64::from(x as u32) == x;
                    fill(output, column(of).iter().map(|&x| if is_partial(x) { bins(x as u32) as f64 } else { 0.0 }));
                }
                Step::Apply(function, of) => fill(output, column(of).iter().map(|&x| function(x))),
                Step::Combine(operator, left, right) => {
                    combine(operator, output, column(left), column(right));
                }
                Step::Select { condition, then, otherwise } => {
                    let options = column(then).iter().zip(column(otherwise));
                    let cases = column(condition).iter().zip(options);
                    fill(output, cases.map(|(&c, (&a, &b))| if c != 0.0 { a } else { b }));
                }
            }
        }
        let priorities = &mut self.columns[self.priority * rows..][..rows];
        for priority in priorities.iter_mut().filter(|priority| priority.is_nan()) {
            *priority = f64::NEG_INFINITY;
        }
        priorities
    }
}

fn fill(output: &mut [f64], values: impl Iterator<Item = f64>) {
    for (cell, value) in output.iter_mut().zip(values) {
        *cell = value;
    }
}

fn combine(operator: Operator, output: &mut [f64], left: &[f64], right: &[f64]) {
    let pairs = left.iter().copied().zip(right.iter().copied());
    match operator {
        Operator::Add => fill(output, pairs.map(|(a, b)| a + b)),
        Operator::Subtract => fill(output, pairs.map(|(a, b)| a - b)),
        Operator::Multiply => fill(output, pairs.map(|(a, b)| a * b)),
        Operator::Divide => fill(output, pairs.map(|(a, b)| a / b)),
        Operator::Power => fill(output, pairs.map(|(a, b)| power(a, b))),
        Operator::Min => fill(output, pairs.map(|(a, b)| a.min(b))),
        Operator::Max => fill(output, pairs.map(|(a, b)| a.max(b))),
        Operator::Less => fill(output, pairs.map(|(a, b)| (a < b).into())),
        Operator::AtMost => fill(output, pairs.map(|(a, b)| (a <= b).into())),
        Operator::Greater => fill(output, pairs.map(|(a, b)| (a > b).into())),
        Operator::AtLeast => fill(output, pairs.map(|(a, b)| (a >= b).into())),
        Operator::Equal => fill(output, pairs.map(|(a, b)| (a == b).into())),
        Operator::Unequal => fill(output, pairs.map(|(a, b)| (a != b).into())),
        Operator::And => fill(output, pairs.map(|(a, b)| (a != 0.0 && b != 0.0).into())),
        Operator::Or => fill(output, pairs.map(|(a, b)| (a != 0.0 || b != 0.0).into())),
    }
}

/// Squares and cubes are common, and `powf` is slow.
fn power(base: f64, exponent: f64) -> f64 {
    match exponent {
        2.0 => base * base,
        3.0 => base * base * base,
        _ => base.powf(exponent),
    }
}
