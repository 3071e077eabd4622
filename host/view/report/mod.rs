//! A history as a page, a chart or a table. A source fills one [`Model`], and each format reads only that.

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

pub use file::{Format, Output};
pub use ledger::{Diffs, of_history};
pub use log::of_log;
pub use model::Model;
pub use source::Source;
