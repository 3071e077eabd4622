//! What a mission is: where it lies, what its settings say, and which files are whose.

pub mod adopt;
pub(super) mod ceilings;
pub(super) mod find;
pub(super) mod left_out;
pub(super) mod limits;
pub(super) mod omc;
pub mod openevolve;
pub(super) mod paths;
pub(super) mod protect;
pub mod scaffold;
pub(super) mod scripts;
pub mod settings;
pub mod syntax;
pub mod template;
pub mod user;
