//! The function that experiments change.

/// The fewest insertions, deletions and substitutions that turn `from` into `to`.
pub fn distance(from: &[u8], to: &[u8]) -> usize {
    let mut table = vec![vec![0; to.len() + 1]; from.len() + 1];
    for row in 0..=from.len() {
        for column in 0..=to.len() {
            table[row][column] = if row == 0 || column == 0 {
                row + column
            } else {
                let substituted = table[row - 1][column - 1] + usize::from(from[row - 1] != to[column - 1]);
                substituted.min(table[row - 1][column] + 1).min(table[row][column - 1] + 1)
            };
        }
    }
    table[from.len()][to.len()]
}
