//! Claude Code's hooks.
