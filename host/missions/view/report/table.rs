//! The rows as CSV, in which no spreadsheet finds a formula.

use anyhow::Result;
use evaluation::values::text::{self, number};

use super::model::ReportData;

pub const START: &str =
    "experiment,segment,kind,status,score,best_so_far,parent,time,commit,description,reason,feedback";

pub fn render(model: &ReportData) -> Result<String> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    let further = model.columns.iter().map(|column| as_text(&column.key));
    csv.write_record(START.split(',').map(String::from).chain(further))?;
    let figure = |value: Option<f64>| value.map(number).unwrap_or_default();
    for row in &model.rows {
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
        let further = model.columns.iter().map(|column| figure(row.figures.get(&column.key).copied()));
        csv.write_record(cells.into_iter().chain(further))?;
    }
    Ok(String::from_utf8(csv.into_inner()?)?)
}

/// One line, with an apostrophe wherever a formula could start. That is after a semicolon too, at which
/// spreadsheets split cells in much of the world.
fn as_text(text: &str) -> String {
    let defused = |part: &str| {
        let is_formula = part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        if is_formula { format!("'{part}") } else { part.to_owned() }
    };
    text::one_line(text, usize::MAX).split(';').map(defused).collect::<Vec<_>>().join(";")
}
