//! The skill.
