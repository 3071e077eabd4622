//! `wasmeval.toml` and the user's `config.toml`, as they are written. Nothing here reads a mission's other files.

pub mod build;
pub mod ceilings;
pub mod holdout;
pub mod limits;
pub mod mutator;
pub mod omc;
pub mod search;
pub mod settings;
pub mod stages;
pub mod syntax;
pub mod tolerance;
pub mod user;
