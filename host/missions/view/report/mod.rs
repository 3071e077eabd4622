//! Writes a history as an HTML page, an SVG chart or a CSV table.
//!
//! A [`ReportSource`] is read into one [`ReportData`], by `ledger` for a mission or by `log` for another tool's log.
//! `page`, `chart` and `table` each render that data, and [`ReportFile`] writes the result. The page's script and style
//! are in `page/`.

mod chart;
mod file;
mod focus;
mod holdout;
mod ledger;
mod log;
mod model;
mod page;
mod source;
mod table;

pub use file::{ReportFile, ReportFormat};
pub use ledger::DiffCache;
pub use model::ReportData;
pub use source::ReportSource;
