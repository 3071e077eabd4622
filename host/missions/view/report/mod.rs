//! A history as a page, a chart or a table. A source fills one [`ReportData`], and each format reads only that.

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
pub use ledger::{DiffCache, of_history};
pub use log::of_log;
pub use model::ReportData;
pub use source::ReportSource;
