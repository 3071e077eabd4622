//! The mutator: proposes one random edit to `heuristic.txt`.

mod dice;
mod edits;
mod rules;
#[cfg(test)]
mod tests;

use dice::Dice;
use serde::Deserialize;
use wasmeval_guest::{Context, Proposal, Result};

const FILE: &str = "heuristic.txt";
const ATTEMPTS: u32 = 200;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Params {
    /// About the size of a bin. New numbers are drawn to this scale.
    scale: u32,
    /// The heuristic does not grow beyond this many lines of code.
    max_lines: usize,
}

impl Default for Params {
    fn default() -> Self {
        Self { scale: 150, max_lines: 8 }
    }
}

fn propose(context: &Context) -> Result<Proposal> {
    let params: Params = context.params()?;
    if params.scale == 0 {
        return Err("bad [mutator.params]: `scale` must be at least 1".into());
    }
    let parent = context.text(FILE)?;
    heuristic::parse(parent).map_err(|error| format!("{FILE}: {error}"))?;
    let newline = if parent.contains("\r\n") { "\r\n" } else { "\n" };
    let parent_lines: Vec<String> = parent.lines().map(String::from).collect();
    let mut dice = Dice::new(context.seed(), params.scale);
    for _ in 0..ATTEMPTS {
        let mut lines = parent_lines.clone();
        let Some(description) = edits::edit(&mut lines, params.max_lines, &mut dice) else {
            continue;
        };
        let child = lines.join(newline) + newline;
        if lines != parent_lines && heuristic::parse(&child).is_ok() {
            return Ok(Proposal::new(description).write(FILE, child));
        }
    }
    Err(format!("found no valid edit to {FILE} in {ATTEMPTS} attempts").into())
}

wasmeval_guest::mutator!(propose);
