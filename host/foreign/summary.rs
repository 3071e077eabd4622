//! The counts of a log, as `status` gives them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Basis, Log, Row, Segment, Tool};
use crate::evaluation::whole;
use crate::history::Direction;

/// `runs`, `kept` and `statuses` count the whole log.
#[derive(Debug, Serialize)]
pub struct Summary {
    pub source: String,
    pub tool: Tool,
    /// Never true: these are another tool's words.
    verified: bool,
    #[serde(flatten)]
    pub counts: Counts,
    /// That of the last segment.
    #[serde(flatten)]
    pub standing: Option<Standing>,
    pub segments: Vec<SegmentSummary>,
    pub skipped: u64,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct SegmentSummary {
    pub segment: usize,
    #[serde(flatten)]
    pub counts: Counts,
    #[serde(flatten)]
    pub standing: Standing,
}

#[derive(Debug, Serialize)]
pub struct Counts {
    pub runs: usize,
    pub kept: usize,
    pub statuses: BTreeMap<String, usize>,
}

#[derive(Debug, Serialize)]
pub struct Standing {
    pub name: Option<String>,
    pub metric: String,
    pub unit: Option<String>,
    pub direction: Direction,
    pub direction_basis: Basis,
    #[serde(serialize_with = "whole")]
    pub baseline: Option<f64>,
    #[serde(serialize_with = "whole")]
    pub best: Option<f64>,
    pub best_run: Option<u64>,
}

impl Summary {
    pub fn new(source: &str, log: &Log) -> Self {
        let segments = log.segments.iter().enumerate().map(|(number, segment)| SegmentSummary {
            segment: number,
            counts: Counts { runs: segment.rows.len(), kept: segment.kept(), statuses: statuses(&segment.rows) },
            standing: Standing::of(segment),
        });
        Self {
            source: source.to_owned(),
            tool: log.tool,
            verified: false,
            counts: Counts { runs: log.runs(), kept: log.kept(), statuses: statuses(log.rows()) },
            standing: log.segments.last().map(Standing::of),
            segments: segments.collect(),
            skipped: log.skipped,
            warnings: log.warnings.clone(),
        }
    }
}

fn statuses<'a>(rows: impl IntoIterator<Item = &'a Row>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for row in rows {
        *counts.entry(row.status.name().to_owned()).or_default() += 1;
    }
    counts
}

impl Standing {
    fn of(segment: &Segment) -> Self {
        let best = segment.best();
        Self {
            name: segment.name.clone(),
            metric: segment.metric.clone(),
            unit: segment.unit.clone(),
            direction: segment.direction,
            direction_basis: segment.direction_basis,
            baseline: segment.baseline().and_then(|row| row.value),
            best: best.and_then(|row| row.value),
            best_run: best.map(|row| row.number),
        }
    }
}
