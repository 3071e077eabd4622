//! Missions: experiments on files in a git repository, which are measured, kept or discarded, and recorded.
//!
//! This crate is a part of the `wasmeval` program, and may change in any release. Each module uses only
//! those that are listed before it.

pub mod scope;

pub mod git;

pub mod ledger;

pub mod other_logs;

pub mod model;

pub mod mutator;

pub mod view;

pub mod policy;

pub mod config;

pub mod mission;

pub mod measure;

pub mod experiment;

pub mod search;

pub mod check;

pub mod verify;
