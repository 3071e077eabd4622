//! Renders a report as CSV, escaped so that no spreadsheet runs a cell as a formula.
//!
//! The fixed columns are here. A numeric column that the page shows too belongs in `BUILT_IN_COLUMNS` in `ledger.rs`.

use anyhow::Result;
use evaluation::values::text::{self, number};

use super::model::ReportData;

/// The headings of the fixed columns, by which a file is also recognised as safe to overwrite.
pub const START: &str =
    "experiment,segment,kind,status,score,best_so_far,parent,time,commit,description,reason,feedback";

pub fn render(report: &ReportData) -> Result<String> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    let extra = report.columns.iter().map(|column| as_text(&column.key));
    csv.write_record(START.split(',').map(String::from).chain(extra))?;
    let figure = |value: Option<f64>| value.map(number).unwrap_or_default();
    for row in &report.rows {
        let cells = [
            row.number.to_string(),
            row.segment.to_string(),
            row.kind.name().into(),
            as_text(&row.status),
            figure(row.score),
            figure(row.best),
            row.parent.map(|parent| parent.to_string()).unwrap_or_default(),
            row.time.map(|time| time.to_string()).unwrap_or_default(),
            as_text(row.commit.as_deref().unwrap_or_default()),
            as_text(&row.description),
            as_text(&row.reason),
            as_text(&row.feedback),
        ];
        let extra = report.columns.iter().map(|column| figure(row.figures.get(&column.key).copied()));
        csv.write_record(cells.into_iter().chain(extra))?;
    }
    Ok(String::from_utf8(csv.into_inner()?)?)
}

/// Returns `text` as one line, with an apostrophe wherever a formula could start. That includes after a semicolon,
/// because spreadsheets in many locales split cells there.
fn as_text(text: &str) -> String {
    let escape = |part: &str| {
        let is_formula = part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        if is_formula { format!("'{part}") } else { part.to_owned() }
    };
    text::one_line(text, usize::MAX).split(';').map(escape).collect::<Vec<_>>().join(";")
}
