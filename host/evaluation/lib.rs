//! Runs an evaluator and a candidate as WebAssembly, and reports the verdict. It knows nothing of git.
//!
//! This crate is a part of `wasmeval`, which re-exports what is meant for other programs. All else here may
//! change in any release. Each module uses only those that are listed before it.

pub mod control;

pub mod values;

pub mod files;

pub mod sandbox;

pub mod native;

pub mod guest;

pub mod evaluate;
