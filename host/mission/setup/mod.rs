//! What a mission is: where it lies, what its settings say, and which files are whose.

pub mod adopt;
pub(super) mod ceilings;
mod command_words;
pub(super) mod find;
pub(super) mod judge_files;
pub(super) mod limits;
pub(super) mod omc;
pub mod openevolve;
pub(super) mod paths;
pub(super) mod protect;
pub mod scaffold;
pub mod settings;
pub mod syntax;
pub mod template;
pub mod user;
