//! A log while it is being read: where segments begin, and which way is better.

use std::collections::BTreeSet;

use super::{Basis, Log, Row, Segment, Status, Tool};
use crate::history::Direction;
use crate::text;

/// How many skipped lines or unknown statuses a warning names.
const MAX_NAMED: usize = 5;

/// What a log says about the rows that follow.
#[derive(Clone, Default)]
pub struct Heading {
    pub name: Option<String>,
    pub metric: Option<String>,
    pub unit: Option<String>,
    pub direction: Option<Direction>,
}

pub struct Draft {
    pub tool: Tool,
    segments: Vec<(Heading, Vec<Row>)>,
    skipped: Vec<usize>,
    warnings: Vec<String>,
}

impl Draft {
    pub fn new(tool: Tool) -> Self {
        Self { tool, segments: Vec::new(), skipped: Vec::new(), warnings: Vec::new() }
    }

    /// Opens a segment. One that has no rows is replaced.
    pub fn open(&mut self, heading: Heading) {
        self.segments.pop_if(|(_, rows)| rows.is_empty());
        self.segments.push((heading, Vec::new()));
    }

    /// The latest segment. Rows before any heading get an empty one.
    pub fn current(&mut self) -> &mut (Heading, Vec<Row>) {
        if self.segments.is_empty() {
            self.open(Heading::default());
        }
        let last = self.segments.len() - 1;
        &mut self.segments[last]
    }

    pub fn push(&mut self, row: Row) {
        self.current().1.push(row);
    }

    pub fn skip(&mut self, line: usize) {
        self.skipped.push(line);
    }

    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    /// None if nothing at all was recognised.
    pub fn finish(self) -> Option<Log> {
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
            _ => warnings.push(format!("skipped {} lines that are not records: {}", skipped.len(), some(&skipped))),
        }
        if !unknown.is_empty() {
            warnings.push(format!("an unknown status counts as a run, never as a keep: {}", some(&unknown)));
        }
        let lacks_value = |row: &&Row| matches!(row.status, Status::Keep | Status::Baseline) && row.value.is_none();
        let blank: Vec<_> = segments.iter().flat_map(|segment| &segment.rows).filter(lacks_value).collect();
        if !blank.is_empty() && tool != Tool::Omc {
            warnings
                .push(format!("a keep or baseline without a value: run {}", some(blank.iter().map(|row| row.number))));
        }
        (!segments.is_empty()).then_some(Log { tool, segments, skipped: skipped.len() as u64, warnings })
    }
}

fn some(items: impl IntoIterator<Item: ToString>) -> String {
    let mut items = items.into_iter();
    let named: Vec<_> = items.by_ref().take(MAX_NAMED).map(|item| item.to_string()).collect();
    named.join(", ") + if items.next().is_some() { ", …" } else { "" }
}

fn segment(tool: Tool, Heading { name, metric, unit, direction }: Heading, mut rows: Vec<Row>) -> Segment {
    let metric = metric.unwrap_or_else(|| "metric".into());
    for row in &mut rows {
        row.value = row.value.filter(|_| row.status != Status::Crash);
        row.metrics.remove(&metric);
    }
    let stated = direction.or((super::cells::key(&metric) == "valbpb").then_some(Direction::Lower));
    let (direction, direction_basis) = match (stated, trend(&rows), tool) {
        (Some(stated), ..) => (stated, Basis::Stated),
        (None, Some(trend), _) => (trend, Basis::Inferred),
        (None, None, Tool::Udit | Tool::Omc) => (Direction::Higher, Basis::Assumed),
        (None, None, _) => (Direction::Lower, Basis::Assumed),
    };
    Segment { name, metric, unit, direction, direction_basis, rows }
}

/// The way that most steps between kept values go. Where those tie, the way from the first to the last.
fn trend(rows: &[Row]) -> Option<Direction> {
    let kept: Vec<f64> = rows.iter().filter_map(Row::kept_value).collect();
    let sign = |from: f64, to: f64| i64::from(to > from) - i64::from(to < from);
    let steps: i64 = kept.windows(2).map(|pair| sign(pair[0], pair[1])).sum();
    match if steps == 0 { sign(*kept.first()?, *kept.last()?) } else { steps } {
        0 => None,
        1.. => Some(Direction::Higher),
        _ => Some(Direction::Lower),
    }
}
