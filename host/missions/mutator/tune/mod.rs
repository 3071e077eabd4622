//! Optimises the numbers in the editable regions, with no model. It keeps nothing between proposals.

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

/// Enough to determine a quadratic in 11 numbers.
const OTHERS: usize = 80;
const DRAWS: usize = 100;

struct Tuner {
    bounds: BTreeMap<String, NumberBounds>,
}

/// `params` is `[mutator.params]`.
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

    fn tune(&self, brief: &MutatorInput) -> Result<Proposal> {
        let numbers = TunableNumbers::find(&brief.parent.files, &self.bounds)
            .map_err(|fault| usage!("cannot tune: {}", text::one_line(&fault, 500)))?;
        let loss =
            |told: &ExperimentSummary| told.score.filter(|_| told.pass).map(|score| brief.direction.gain(0.0, score));
        let parent = ScoredPoint {
            values: numbers.iter().map(|number| number.literal.value).collect(),
            loss: loss(&brief.parent.told).unwrap_or(f64::INFINITY),
        };
        let others = brief.others.iter();
        let others: Vec<ScoredPoint> = others
            .filter_map(|it| Some(ScoredPoint { loss: loss(&it.told)?, values: numbers.values_in(&it.files)? }))
            .collect();
        let domains: Vec<_> = numbers.iter().map(|number| number.literal.domain).collect();
        let landscape = KnownPoints { domains: &domains, parent: &parent, others: &others };

        let mut rng = Rng::from_u128(brief.seed);
        for _ in 0..DRAWS {
            let (chosen, values) = landscape.step(&mut rng);
            let changes = format!(": {}", numbers.describe(&values));
            let is_known = others.iter().chain([&parent]).any(|point| point.values == values)
                || brief.dead_ends.iter().any(|told| told.description.ends_with(&changes));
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

    fn propose(&self, _: &Host, brief: &MutatorInput) -> Result<Proposal> {
        self.tune(brief)
    }

    fn others_wanted(&self) -> usize {
        OTHERS
    }
}
