//! The guest's side of wasmeval: write an evaluator, a candidate or a mutator as plain functions.
//!
#![doc = include_str!("../README.md")]
#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod bytes;
mod candidate;
mod codec;
mod context;
mod error;
#[allow(missing_docs, reason = "public only for the macros")]
mod function;
#[allow(missing_docs, reason = "public only for the macros")]
mod host;
mod macros;
mod proposal;
mod request;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
mod verdict;

pub use bytes::Bytes;
pub use candidate::{Candidate, Cost, Exit, Limits, Printed};
pub use context::{Context, Direction, Experiment};
pub use error::{CandidateError, Error, Result};
pub use function::Arguments;
pub use proposal::Proposal;
pub use request::Request;
pub use serde_json::{Value, json};
pub use verdict::Verdict;

#[cfg(target_family = "wasm")]
include!(concat!(env!("OUT_DIR"), "/bind_world.rs"));

/// What the macros expand to. None of it is a stable interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::function::{
        FallibleReply, Function, Method, PlainReply, check_functions, exported_name, unknown_function,
    };
    #[cfg(not(target_family = "wasm"))]
    pub use crate::host::install_functions;
    #[cfg(target_family = "wasm")]
    pub use {
        crate::host::{
            bindings::{candidates, judging, proposing},
            exports::{evaluate, propose},
        },
        wit_bindgen,
    };
}
