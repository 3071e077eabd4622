//! Reads logs that are tables, even after a spreadsheet has saved them in another form. `karpathy/autoresearch`,
//! `uditgoenka/autoresearch` and oh-my-claudecode each write such a `results.tsv`.

use std::collections::HashSet;

use super::builder::{LogBuilder, LogHeading};
use super::cells::{self, NumberNotation};
use super::columns::TableColumns;
use super::{LogRow, LogTool, RowStatus};
use crate::ledger::Direction;

const SEPARATORS: [char; 4] = ['\t', ',', ';', '|'];
const SPREADSHEET_ERRORS: [&str; 7] = ["DIV/0!", "N/A", "NAME?", "NULL!", "NUM!", "REF!", "VALUE!"];
/// The header is searched for only in this many lines, and only in lines up to `MAX_HEADER_BYTES` long.
const MAX_PREAMBLE_LINES: usize = 1000;
const MAX_HEADER_BYTES: usize = 16 << 10;

/// One record of a table, split into cells, with the number of the line on which it starts.
struct TableLine {
    number: usize,
    cells: Vec<String>,
}

impl TableLine {
    fn cell(&self, column: impl Into<Option<usize>>) -> &str {
        column.into().and_then(|column| self.cells.get(column)).map_or("", |cell| cell.trim())
    }

    fn is_header(&self) -> bool {
        self.comment().is_none() && TableColumns::is_header(&self.cells)
    }

    /// Returns the first cell's text after `#` if the line is a comment. `#` and `#12` belong to a column of row
    /// numbers, and `#REF!` is a spreadsheet's error, so those are not comments.
    fn comment(&self) -> Option<&str> {
        let is_cell = |rest: &str| rest.bytes().all(|byte| byte.is_ascii_digit()) || SPREADSHEET_ERRORS.contains(&rest);
        self.cell(0).strip_prefix('#').filter(|rest| !is_cell(rest))
    }

    fn fault(&self, fault: String) -> String {
        format!("line {}: {fault}", self.number)
    }
}

/// Parses a table. Returns `None` if the text has no header.
pub fn parse(text: &str) -> Result<Option<LogBuilder>, String> {
    let mut candidates = text.lines().take(MAX_PREAMBLE_LINES).filter(|line| line.len() <= MAX_HEADER_BYTES);
    let separator = candidates.find_map(|line| {
        let separators = SEPARATORS.into_iter().filter(|separator| line.contains(*separator));
        separators.into_iter().find(|separator| split(line, *separator).iter().any(TableLine::is_header))
    });
    let Some(separator) = separator else { return Ok(None) };
    let mut table = TableReader {
        separator,
        builder: LogBuilder::new(LogTool::Karpathy),
        heading: LogHeading::default(),
        columns: None,
        rows: vec![],
    };
    for line in split(text, separator) {
        table.read(line)?;
    }
    table.close_segment()?;
    Ok(Some(table.builder))
}

/// Splits text into records and cells. A spreadsheet quotes cells but `echo` does not, so quoting is honoured only
/// where it is well formed and does not swallow later rows.
fn split(text: &str, separator: char) -> Vec<TableLine> {
    let record_at = |text: &str| {
        let mut reader = csv::ReaderBuilder::new();
        reader.has_headers(false).delimiter(separator as u8).buffer_capacity(256);
        let (mut reader, mut record) = (reader.from_reader(text.as_bytes()), csv::StringRecord::new());
        reader.read_record(&mut record).ok()?;
        let raw = text.get(..reader.position().byte() as usize)?;
        let is_well_formed = |cell: &str| {
            let is_verbatim =
                !cell.contains('\n') && raw.split(separator).any(|plain| plain.trim_end() == cell.trim_end());
            let swallows_rows = cell.lines().skip(1).any(|line| line.split(separator).any(is_decision));
            is_verbatim || (raw.contains(&format!("\"{}\"", cell.replace('"', "\"\""))) && !swallows_rows)
        };
        record.iter().all(is_well_formed).then(|| (record.iter().map(str::to_owned).collect(), raw.len()))
    };
    let (mut lines, mut rest, mut number) = (Vec::new(), text, 1);
    while let Some(first) = rest.split_inclusive('\n').next() {
        let plain = || (first.trim_end_matches('\n').split(separator).map(str::to_owned).collect(), first.len());
        let has_quoted_cell = first.split(separator).any(|cell| cell.starts_with('"'));
        let (cells, length) = has_quoted_cell.then(|| record_at(rest)).flatten().unwrap_or_else(plain);
        lines.push(TableLine { number, cells });
        number += rest[..length].matches('\n').count();
        rest = &rest[length..];
    }
    lines
}

fn is_decision(cell: &str) -> bool {
    !matches!(RowStatus::parse(cell), RowStatus::Undecided | RowStatus::Other(_))
}

/// Turns the lines of a table into segments and rows.
struct TableReader {
    separator: char,
    builder: LogBuilder,
    /// The name and direction that the table's comments have given so far.
    heading: LogHeading,
    columns: Option<TableColumns>,
    /// The rows of the current segment, which are parsed when the segment ends.
    rows: Vec<TableLine>,
}

impl TableReader {
    fn read(&mut self, mut line: TableLine) -> Result<(), String> {
        // A horizontal rule, such as the one under a Markdown table's header, counts as a blank line.
        if line.cells.iter().all(|cell| cell.chars().all(|c| c.is_whitespace() || "-:=#".contains(c))) {
            return Ok(());
        } else if line.comment().is_some() {
            return self.read_comment(&line);
        } else if line.is_header() {
            let names: Vec<_> = line.cells.iter().map(|name| name.trim().to_owned()).collect();
            let columns = TableColumns::of(&names).map_err(|fault| line.fault(fault))?;
            if self.columns.as_ref().is_some_and(|earlier| earlier.names != columns.names) {
                self.close_segment()?;
            }
            self.columns = Some(columns);
            return Ok(());
        }
        let columns = self.columns.as_ref().filter(|columns| cells::filled(line.cell(columns.status)).is_some());
        let Some(columns) = columns else {
            self.builder.skip(line.number);
            return Ok(());
        };
        let width = columns.names.len();
        while line.cells.len() > width && line.cells.pop_if(|cell| cell.trim().is_empty()).is_some() {}
        if line.cells.len() > width {
            // Extra cells are accepted only as parts of a description in the last column. If the status has moved, the
            // cause is something else, such as a number with a comma.
            let is_in_place = is_decision(line.cell(columns.status)) || !line.cells.iter().any(|c| is_decision(c));
            if columns.description != Some(width - 1) || !is_in_place {
                let cells = line.cells.len();
                return Err(line.fault(format!("it has {cells} cells under {width} names; quote or remove the extra")));
            }
            let description = line.cells.split_off(width - 1).join(&self.separator.to_string());
            line.cells.push(description);
        }
        self.rows.push(line);
        Ok(())
    }

    /// Reads a comment such as `# metric_direction: lower_is_better`. A direction after a row starts a new segment.
    fn read_comment(&mut self, line: &TableLine) -> Result<(), String> {
        let comment = line.cells.join(&self.separator.to_string());
        let Some((label, value)) = comment.split_once([':', '=']) else { return Ok(()) };
        let value = value.trim_matches(|c: char| c == self.separator || c.is_whitespace());
        match &*cells::key(label) {
            "metricdirection" | "direction" => {
                let direction = cells::direction(value).map_err(|fault| line.fault(fault))?;
                if !self.rows.is_empty() {
                    self.close_segment()?;
                }
                self.heading.direction = Some(direction);
            }
            "goal" => self.heading.name = cells::filled(value),
            _ => {}
        }
        Ok(())
    }

    fn close_segment(&mut self) -> Result<(), String> {
        let Some(columns) = &self.columns else { return Ok(()) };
        let mut lines = std::mem::take(&mut self.rows);
        // Restore the order of a table that was sorted by another column, but only if all its iteration numbers differ.
        let iteration = |line: &TableLine| line.cell(columns.iteration).parse::<u64>().ok();
        if lines.iter().filter_map(iteration).collect::<HashSet<_>>().len() == lines.len() {
            lines.sort_by_key(iteration);
        }
        let notation = |column| NumberNotation::of(lines.iter().map(|line| line.cell(column)), self.separator == ';');
        let primary = notation(columns.metric);
        let secondary: Vec<_> = columns.secondary.iter().map(|&column| (column, notation(column))).collect();

        let LogHeading { name, direction, .. } = std::mem::take(&mut self.heading);
        let direction = direction.or((columns.tool == LogTool::Omc).then_some(Direction::Higher));
        let metric = Some(columns.names[columns.metric].clone());
        self.builder.tool = columns.tool;
        self.builder.open(LogHeading { name, metric, unit: primary.unit.clone(), direction });
        for line in &lines {
            let status = RowStatus::parse(line.cell(columns.status));
            let value = match primary.number(line.cell(columns.metric)) {
                Err(_) if status.is_failure() || status.is_unknown() => None,
                value => value.map_err(|fault| line.fault(fault))?,
            };
            let metrics = secondary.iter().filter_map(|(column, notation)| {
                Some((columns.names[*column].clone(), notation.number(line.cell(*column)).ok()??))
            });
            self.builder.push(LogRow {
                status,
                value,
                pass: cells::flag(line.cell(columns.pass)),
                metrics: metrics.collect(),
                description: cells::filled(line.cell(columns.description)).unwrap_or_default(),
                commit: cells::filled(line.cell(columns.commit)),
                time: cells::time(line.cell(columns.time)),
                ..LogRow::default()
            });
        }
        Ok(())
    }
}
