//! Lays out rows of text in aligned columns.

use comfy_table::presets::NOTHING;
use comfy_table::{CellAlignment, ColumnConstraint, Table, Width};

const GAP: u16 = 2;

/// The alignment of a column, with its minimum width.
#[derive(Clone, Copy)]
pub enum Align {
    Left(u16),
    Right(u16),
}

/// Lays out cells that are already safe to print.
pub fn columns<const N: usize>(aligns: [Align; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING).add_rows(rows);
    for (column, align) in table.column_iter_mut().zip(aligns) {
        let (alignment, width) = match align {
            Align::Left(width) => (CellAlignment::Left, width),
            Align::Right(width) => (CellAlignment::Right, width),
        };
        column.set_padding((0, GAP)).set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(width + GAP)));
        column.set_cell_alignment(alignment);
    }
    table.lines().map(|line| format!("{}\n", line.trim_end())).collect()
}

/// Lists values beside their labels.
pub fn labelled(rows: Vec<(&str, String)>) -> String {
    columns([Align::Left(9), Align::Left(0)], rows.into_iter().map(|(label, value)| [label.to_owned(), value]))
}
