//! Files on disk and in memory.

pub mod archive;
pub mod embedded;
pub mod folder;
pub mod output;
pub mod stored;
pub mod tree;
