//! Shell evaluators.
