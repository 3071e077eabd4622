//! The rows that every report is made from. `page/model.d.ts` is the same shape, as the page sees it.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::values::text;
use evaluation::values::time::Time;
use serde::Serialize;

use super::focus;
use crate::ledger::Direction;

const MAX_TEXT: usize = 8 << 10;

/// An evaluator may invent new names each time, and a table has a cell for each in every row.
const MAX_METRICS: usize = 64;

#[derive(Debug, Default, Serialize)]
pub struct ReportData {
    pub title: String,
    /// The tool whose word the rows are, if they were not measured here.
    pub unverified: Option<String>,
    pub warnings: Vec<String>,
    pub segments: Vec<ReportSegment>,
    pub columns: Vec<ReportColumn>,
    /// In the order of their numbers.
    pub rows: Vec<ReportRow>,
}

/// Rows whose scores can be compared.
#[derive(Debug, Default, Serialize)]
pub struct ReportSegment {
    pub number: u64,
    pub about: String,
    pub metric: String,
    pub direction: Direction,
    pub baseline: Option<f64>,
    /// The number of the best row.
    pub best: Option<u64>,
    /// The lowest and highest score that a chart shows.
    pub focus: Option<(f64, f64)>,
}

/// A figure that rows may have. Every format shows the columns that it finds here.
#[derive(Debug, Serialize)]
pub struct ReportColumn {
    /// Its key in [`ReportRow::figures`], and its heading in a CSV.
    pub key: String,
    pub label: String,
    pub unit: ColumnUnit,
    /// Whether the page's table has it, and not only an experiment's details.
    pub listed: bool,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnUnit {
    Plain,
    Count,
    Bytes,
    Seconds,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RowKind {
    Baseline,
    Keep,
    #[default]
    Discard,
    /// It did not pass, with a verdict or without.
    Failure,
}

#[derive(Debug, Default, Serialize)]
pub struct ReportRow {
    pub number: u64,
    pub segment: u64,
    pub kind: RowKind,
    /// A closer word than the kind, such as `timeout`.
    pub status: String,
    pub score: Option<f64>,
    /// The segment's best score once this row was decided.
    pub best: Option<f64>,
    pub parent: Option<u64>,
    pub time: Option<Time>,
    pub commit: Option<String>,
    pub description: String,
    pub reason: String,
    pub feedback: String,
    pub figures: BTreeMap<String, f64>,
    /// None if it is not in the report, and empty if nothing changed.
    pub diff: Option<String>,
}

impl RowKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Keep => "keep",
            Self::Discard => "discard",
            Self::Failure => "failure",
        }
    }
}

impl ReportRow {
    /// Where a chart puts it. A failure's score was not earned, so it has no place on the scale.
    pub fn plotted(&self) -> Option<f64> {
        self.score.filter(|_| self.kind != RowKind::Failure)
    }

    pub fn add_metrics(&mut self, metrics: &BTreeMap<String, f64>) {
        self.figures.extend(metrics.iter().map(|(name, value)| (format!("metrics.{}", line(name)), *value)));
    }
}

impl ReportData {
    pub fn rows_of(&self, segment: u64) -> impl DoubleEndedIterator<Item = &ReportRow> {
        self.rows.iter().filter(move |row| row.segment == segment)
    }

    /// The segment that was worked on last.
    pub fn latest_segment(&self) -> Option<&ReportSegment> {
        let last = self.rows.last()?;
        self.segments.iter().find(|segment| segment.number == last.segment)
    }

    /// Leaves out every other segment.
    pub fn narrow(&mut self, segment: u64) -> Result<()> {
        if !self.segments.iter().any(|it| it.number == segment) {
            return Err(match self.segments.last() {
                Some(last) => usage!("there is no segment {segment}; they go from 0 to {}", last.number),
                None => usage!("there are no segments yet; leave out --segment"),
            });
        }
        self.segments.retain(|it| it.number == segment);
        self.rows.retain(|row| row.segment == segment);
        Ok(())
    }

    /// Derives what is the same for every source, and drops the columns that no row has.
    pub(super) fn finish(mut self) -> Self {
        let mut by_segment = BTreeMap::<u64, Vec<&ReportRow>>::new();
        for row in &self.rows {
            by_segment.entry(row.segment).or_default().push(row);
        }
        for segment in &mut self.segments {
            segment.focus = by_segment.get(&segment.number).and_then(|rows| focus::of(rows, segment.direction));
        }
        self.columns.retain(|column| self.rows.iter().any(|row| row.figures.contains_key(&column.key)));
        self.add_metric_columns();
        self
    }

    fn add_metric_columns(&mut self) {
        let (mut known, mut is_cut) = (HashSet::new(), false);
        for row in &mut self.rows {
            row.figures.retain(|key, _| {
                let Some(name) = key.strip_prefix("metrics.").filter(|_| !known.contains(key)) else { return true };
                if known.len() == MAX_METRICS {
                    is_cut = true;
                    return false;
                }
                known.insert(key.clone());
                self.columns.push(ReportColumn {
                    key: key.clone(),
                    label: name.into(),
                    unit: ColumnUnit::Plain,
                    listed: false,
                });
                true
            });
        }
        self.warnings.extend(is_cut.then(|| format!("Only the first {MAX_METRICS} names of metrics are reported.")));
    }
}

/// Somebody's text, short and inert.
pub fn passage(text: &str) -> String {
    text::inert(&text::clip(text.to_owned(), MAX_TEXT))
}

/// Somebody's name for a thing.
pub fn line(text: &str) -> String {
    text::one_line(text, 200)
}
