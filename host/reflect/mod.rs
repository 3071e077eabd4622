//! `reflect`.

pub mod claude;
pub mod transcript;
