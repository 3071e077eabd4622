//! Collects rows into segments while a log is read, and works out whether a higher or lower value is better.

use std::collections::BTreeSet;

use evaluation::values::text;

use super::{DirectionBasis, LogRow, LogSegment, LogTool, OtherLog, RowStatus, cells};
use crate::ledger::Direction;

/// How many skipped lines or unknown statuses a warning names.
const MAX_NAMED: usize = 5;

/// The name, metric and direction that a log declares for the rows that follow.
#[derive(Clone, Default)]
pub struct LogHeading {
    pub name: Option<String>,
    pub metric: Option<String>,
    pub unit: Option<String>,
    pub direction: Option<Direction>,
}

/// The segments, skipped lines and warnings of a log that is still being read.
pub struct LogBuilder {
    pub tool: LogTool,
    segments: Vec<(LogHeading, Vec<LogRow>)>,
    skipped: Vec<usize>,
    warnings: Vec<String>,
}

impl LogBuilder {
    pub fn new(tool: LogTool) -> Self {
        Self { tool, segments: Vec::new(), skipped: Vec::new(), warnings: Vec::new() }
    }

    /// Opens a segment. If the previous segment has no rows, the new one replaces it.
    pub fn open(&mut self, heading: LogHeading) {
        self.segments.pop_if(|(_, rows)| rows.is_empty());
        self.segments.push((heading, Vec::new()));
    }

    /// Returns the latest segment. If there is none yet, opens one with an empty heading.
    pub fn current(&mut self) -> &mut (LogHeading, Vec<LogRow>) {
        if self.segments.is_empty() {
            self.open(LogHeading::default());
        }
        let last = self.segments.len() - 1;
        &mut self.segments[last]
    }

    pub fn push(&mut self, row: LogRow) {
        self.current().1.push(row);
    }

    pub fn skip(&mut self, line: usize) {
        self.skipped.push(line);
    }

    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    /// Numbers the rows and adds the warnings. Returns `None` if nothing at all was recognised.
    pub fn finish(self) -> Option<OtherLog> {
        let Self { tool, segments, mut skipped, mut warnings } = self;
        let mut segments: Vec<_> = segments.into_iter().map(|(heading, rows)| segment(tool, heading, rows)).collect();
        let mut unknown = BTreeSet::new();
        for (row, number) in segments.iter_mut().flat_map(|segment| &mut segment.rows).zip(1..) {
            row.number = number;
            unknown.extend(row.status.is_unknown().then(|| format!("`{}`", text::one_line(row.status.name(), 30))));
        }
        skipped.sort_unstable();
        match skipped[..] {
            [] => {}
            [line] => warnings.push(format!("skipped 1 line that is not a record: line {line}")),
            _ => {
                warnings.push(format!("skipped {} lines that are not records: {}", skipped.len(), first_few(&skipped)))
            }
        }
        if !unknown.is_empty() {
            warnings.push(format!("an unknown status counts as a run, never as a keep: {}", first_few(&unknown)));
        }
        let lacks_value =
            |row: &&LogRow| matches!(row.status, RowStatus::Keep | RowStatus::Baseline) && row.value.is_none();
        let blank: Vec<_> = segments.iter().flat_map(|segment| &segment.rows).filter(lacks_value).collect();
        if !blank.is_empty() && tool != LogTool::Omc {
            warnings.push(format!(
                "a keep or baseline without a value: run {}",
                first_few(blank.iter().map(|row| row.number))
            ));
        }
        (!segments.is_empty()).then_some(OtherLog { tool, segments, skipped: skipped.len() as u64, warnings })
    }
}

/// Joins the first few items with commas, and adds an ellipsis if there are more.
fn first_few(items: impl IntoIterator<Item: ToString>) -> String {
    let mut items = items.into_iter();
    let named: Vec<_> = items.by_ref().take(MAX_NAMED).map(|item| item.to_string()).collect();
    named.join(", ") + if items.next().is_some() { ", …" } else { "" }
}

fn segment(
    tool: LogTool,
    LogHeading { name, metric, unit, direction }: LogHeading,
    mut rows: Vec<LogRow>,
) -> LogSegment {
    let metric = metric.unwrap_or_else(|| "metric".into());
    for row in &mut rows {
        row.value = row.value.filter(|_| row.status != RowStatus::Crash);
        row.metrics.remove(&metric);
    }
    let stated = direction.or((cells::key(&metric) == "valbpb").then_some(Direction::Lower));
    let (direction, direction_basis) = match (stated, trend(&rows), tool) {
        (Some(stated), ..) => (stated, DirectionBasis::Stated),
        (None, Some(trend), _) => (trend, DirectionBasis::Inferred),
        (None, None, LogTool::Udit | LogTool::Omc) => (Direction::Higher, DirectionBasis::Assumed),
        (None, None, _) => (Direction::Lower, DirectionBasis::Assumed),
    };
    LogSegment { name, metric, unit, direction, direction_basis, rows }
}

/// Infers the direction from the way that most steps between kept values go. In a tie, compares the first kept value
/// with the last.
fn trend(rows: &[LogRow]) -> Option<Direction> {
    let kept: Vec<f64> = rows.iter().filter_map(LogRow::kept_value).collect();
    let sign = |from: f64, to: f64| i64::from(to > from) - i64::from(to < from);
    let steps: i64 = kept.windows(2).map(|pair| sign(pair[0], pair[1])).sum();
    match if steps == 0 { sign(*kept.first()?, *kept.last()?) } else { steps } {
        0 => None,
        1.. => Some(Direction::Higher),
        _ => Some(Direction::Lower),
    }
}
