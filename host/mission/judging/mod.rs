//! From files in scope to a decision: builds, stages, the evaluator, checks, noise, the policy and the holdout.

pub(super) mod bench;
pub(super) mod build;
pub(super) mod commands;
pub(super) mod direction;
mod editable;
pub(super) mod fresh_clone;
pub(super) mod holdout;
pub(super) mod inputs;
pub(super) mod measuring;
pub(super) mod noise;
pub(super) mod policy;
pub(super) mod stages;
