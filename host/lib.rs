//! A referee for untrusted programs.
//!
//! An evaluator and a candidate run as WebAssembly in separate stores, under limits of fuel, memory
//! and time, and exchange only data. The same inputs give the same verdict and the same fuel.
//!
//! ```no_run
//! use wasmeval::{Evaluation, Guest, Host, HostOptions};
//!
//! let host = Host::new(HostOptions::new("cache"))?;
//! let evaluation = Evaluation::new(Guest::open("evaluator.wasm")?, Guest::open("candidate.wasm")?);
//! let report = host.evaluate(&evaluation)?;
//! println!("pass: {}, fuel: {}", report.pass, report.cost.candidate.fuel);
//! # anyhow::Ok(())
//! ```

#![warn(missing_docs)]

mod archive;
mod batch;
mod cancel;
#[doc(hidden)]
pub mod cli;
mod digest;
mod error;
mod evaluation;
mod folder;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;
mod guest;
mod history;
mod mcp;
mod mission;
mod mutator;
mod native;
mod sandbox;
mod scope;
mod seed;
mod text;
mod time;
mod tree;
mod units;
mod view;

pub use cancel::Cancel;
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
