//! Summarises another tool's log for `status`.

use std::collections::BTreeMap;

use evaluation::evaluate::whole;
use serde::Serialize;

use super::{DirectionBasis, LogRow, LogSegment, LogTool, OtherLog};
use crate::ledger::Direction;

/// The counts and scores of another tool's log. `runs`, `kept` and `statuses` cover the whole log.
#[derive(Debug, Serialize)]
pub struct LogSummary {
    pub source: String,
    pub tool: LogTool,
    /// This is always false, because the figures are another tool's claims.
    verified: bool,
    #[serde(flatten)]
    pub counts: RowCounts,
    /// The scores of the last segment.
    #[serde(flatten)]
    pub scores: Option<SegmentScores>,
    pub segments: Vec<SegmentSummary>,
    pub skipped: u64,
    pub warnings: Vec<String>,
}

/// The counts and scores of one segment of a log.
#[derive(Debug, Serialize)]
pub struct SegmentSummary {
    pub segment: usize,
    #[serde(flatten)]
    pub counts: RowCounts,
    #[serde(flatten)]
    pub scores: SegmentScores,
}

/// The number of experiments in another tool's log: in total, kept, and with each status.
#[derive(Debug, Serialize)]
pub struct RowCounts {
    pub runs: usize,
    pub kept: usize,
    pub statuses: BTreeMap<String, usize>,
}

/// A segment's metric, with its baseline and best value.
#[derive(Debug, Serialize)]
pub struct SegmentScores {
    pub name: Option<String>,
    pub metric: String,
    pub unit: Option<String>,
    pub direction: Direction,
    pub direction_basis: DirectionBasis,
    #[serde(serialize_with = "whole")]
    pub baseline: Option<f64>,
    #[serde(serialize_with = "whole")]
    pub best: Option<f64>,
    pub best_run: Option<u64>,
}

impl LogSummary {
    pub fn new(source: &str, log: &OtherLog) -> Self {
        let segments = log.segments.iter().enumerate().map(|(number, segment)| SegmentSummary {
            segment: number,
            counts: RowCounts { runs: segment.rows.len(), kept: segment.kept(), statuses: statuses(&segment.rows) },
            scores: SegmentScores::of(segment),
        });
        Self {
            source: source.to_owned(),
            tool: log.tool,
            verified: false,
            counts: RowCounts { runs: log.runs(), kept: log.kept(), statuses: statuses(log.rows()) },
            scores: log.segments.last().map(SegmentScores::of),
            segments: segments.collect(),
            skipped: log.skipped,
            warnings: log.warnings.clone(),
        }
    }
}

fn statuses<'a>(rows: impl IntoIterator<Item = &'a LogRow>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for row in rows {
        *counts.entry(row.status.name().to_owned()).or_default() += 1;
    }
    counts
}

impl SegmentScores {
    fn of(segment: &LogSegment) -> Self {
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
