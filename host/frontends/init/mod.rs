//! Creates the files of a new mission.
//!
//! The contents come from a `template` or from an `openevolve` task, and `scaffold` writes them to disk.

pub mod openevolve;
pub mod scaffold;
pub mod template;
