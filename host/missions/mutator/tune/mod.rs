//! The `tune` mutator, which optimises the numbers in the editable regions without a language model. It keeps no state
//! between proposals.
//!
//! `language`, `scan` and `literal` find the numbers in a file, `bounds` reads the user's limits for them, and
//! `numbers` lists them across all files. `moves` chooses the next values, with the help of the quadratic fit in
//! `model`.

mod bounds;
mod language;
mod literal;
mod model;
mod moves;
mod numbers;
mod scan;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::Result;
use bounds::NumberBounds;
use evaluation::control::error::usage;
use evaluation::evaluate::Host;
use evaluation::values::random::Rng;
use evaluation::values::text;
use moves::{KnownPoints, ScoredPoint};
use numbers::TunableNumbers;
use serde_json::{Map, Value};

use super::{ExperimentSummary, Mutator, MutatorInput, Proposal};

/// How many earlier attempts to ask for. This many are enough to determine a quadratic in 11 numbers.
const OTHERS: usize = 80;
/// How many times to draw new values before concluding that all have been tried.
const MAX_DRAWS: usize = 100;

/// The `tune` mutator, with the bounds that the settings give to numbers by name.
struct Tuner {
    bounds: BTreeMap<String, NumberBounds>,
}

/// Creates the `tune` mutator from the `[mutator.params]` table.
pub fn tuner(params: &Map<String, Value>) -> Result<Box<dyn Mutator>> {
    Ok(Box::new(Tuner::new(params)?))
}

impl Tuner {
    fn new(params: &Map<String, Value>) -> Result<Self> {
        const EXAMPLE: &str = r#"bounds = { rate = "0..1", seed = "fixed" }"#;
        if let Some(key) = params.keys().find(|key| *key != "bounds") {
            let key = text::one_line(key, 40);
            return Err(usage!("wasmeval.toml: `tune` has no `{key}` in [mutator.params]; it takes only {EXAMPLE}"));
        }
        let table: BTreeMap<String, String> = match params.get("bounds") {
            Some(table) => serde_json::from_value(table.clone())
                .map_err(|_| usage!("wasmeval.toml: in [mutator.params], write each bound as a string: {EXAMPLE}"))?,
            None => BTreeMap::new(),
        };
        let parse = |(name, bounds): (String, String)| match bounds.parse() {
            Ok(bounds) => Ok((name, bounds)),
            Err(fault) => Err(usage!("wasmeval.toml: in the bounds of `{}`, {fault}", text::one_line(&name, 60))),
        };
        Ok(Self { bounds: table.into_iter().map(parse).collect::<Result<_>>()? })
    }

    fn tune(&self, input: &MutatorInput) -> Result<Proposal> {
        let numbers = TunableNumbers::find(&input.parent.files, &self.bounds)
            .map_err(|fault| usage!("cannot tune: {}", text::one_line(&fault, 500)))?;
        let loss = |summary: &ExperimentSummary| {
            summary.score.filter(|_| summary.pass).map(|score| input.direction.gain(0.0, score))
        };
        let parent = ScoredPoint {
            values: numbers.iter().map(|number| number.literal.value).collect(),
            loss: loss(&input.parent.summary).unwrap_or(f64::INFINITY),
        };
        let others = input.others.iter();
        let others: Vec<ScoredPoint> = others
            .filter_map(|it| Some(ScoredPoint { loss: loss(&it.summary)?, values: numbers.values_in(&it.files)? }))
            .collect();
        let domains: Vec<_> = numbers.iter().map(|number| number.literal.domain).collect();
        let known_points = KnownPoints { domains: &domains, parent: &parent, others: &others };

        let mut rng = Rng::from_u128(input.seed);
        for _ in 0..MAX_DRAWS {
            let (chosen, values) = known_points.step(&mut rng);
            let changes = format!(": {}", numbers.describe(&values));
            let is_known = others.iter().chain([&parent]).any(|point| point.values == values)
                || input.dead_ends.iter().any(|summary| summary.description.ends_with(&changes));
            if !is_known {
                return Ok(Proposal::new(format!("{chosen:?}{changes}"), Ok(numbers.edits(&values))));
            }
        }
        Ok(Proposal::new("no proposal".into(), Err("`tune` found no values within the bounds that are new".into())))
    }
}

impl Mutator for Tuner {
    fn name(&self) -> String {
        "tune".into()
    }

    fn propose(&self, _: &Host, input: &MutatorInput) -> Result<Proposal> {
        self.tune(input)
    }

    fn others_wanted(&self) -> usize {
        OTHERS
    }
}
