//! Small values, and how they are read and written: text, times, units, seeds and digests.

pub mod digest;
pub mod encoding;
pub mod random;
pub mod seed;
pub mod text;
pub mod time;
pub mod units;
