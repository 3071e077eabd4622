//! A small language for bin packing heuristics, and a packer that follows one.
//!
//! `mission.md` describes the language.

mod packer;
mod parser;
mod program;
mod ranking;
mod scanning;
mod tokens;

pub use packer::Packer;
pub use parser::{MAX_TEXT_BYTES, ParseError, parse};
pub use program::Program;
pub use tokens::{Token, TokenKind, tokenize};
