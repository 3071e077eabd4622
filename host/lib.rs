//! A referee for untrusted programs.
//!
//! An evaluator and a candidate run as WebAssembly in separate stores, under limits of fuel, memory
//! and time, and exchange only data. The same inputs give the same verdict and the same fuel.
//!
//! ```no_run
//! use wasmeval::{Evaluation, Guest, Host, HostOptions};
//!
//! let mut options = HostOptions::new("cache");
//! options.compiler = wasmeval::serve_compiler()?;
//! let host = Host::new(options)?;
//!
//! let candidate = Guest::new("solution.py", "def sort(xs): return sorted(xs)");
//! let mut evaluation = Evaluation::new(Guest::open("evaluate.py")?, candidate);
//! evaluation.candidate_limits.fuel = 1_000_000_000;
//!
//! let report = host.evaluate(&evaluation)?;
//! println!("pass: {}, fuel: {}", report.pass, report.cost.candidate.fuel);
//! # anyhow::Ok(())
//! ```
//!
//! Whatever a guest does is in the [`Report`]. An error is the caller's or the host's, and
//! [`ErrorKind::of`] tells which. Make one [`Host`] and share it between threads, since it keeps
//! compiled code. The first Python or JavaScript guest builds its runtime into the cache, which takes
//! a network and about a minute.

#![warn(missing_docs)]

mod agent;
mod archive;
mod batch;
mod cancel;
#[doc(hidden)]
pub mod cli;
mod digest;
mod embedding;
mod error;
mod evaluation;
mod file_kind;
mod folder;
mod foreign;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;
mod guest;
mod history;
mod mcp;
mod mission;
mod model;
mod mutator;
mod native;
mod output;
mod reflect;
mod sandbox;
mod scope;
mod seed;
mod stored;
mod sync;
mod text;
mod time;
mod tree;
mod units;
mod view;

pub use cancel::Cancel;
pub use embedding::serve_compiler;
pub use error::ErrorKind;
pub use evaluation::{Cost, Data, Evaluation, Host, HostOptions, Pair, Party, Printed, Report};
pub use guest::Guest;
pub use native::Confinement;
pub use sandbox::{Limits, Outcome};

/// Files of this package, as an array of their names and bytes.
macro_rules! embedded {
    ($folder:literal: $($name:literal),* $(,)?) => {
        [$(($name, include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $folder, $name)) as &[u8])),*]
    };
}
use embedded;
