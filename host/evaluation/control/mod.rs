//! Control flow that all layers share: kinds of error, cancellation and locks between threads.

pub mod cancel;
pub mod error;
pub mod sync;
