//! How work stops and waits: errors, cancelling and locks.

pub mod cancel;
pub mod error;
pub mod sync;
