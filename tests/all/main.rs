//! End-to-end tests, of the real program with real guests and real git.
//!
//! They are one binary, because each further one would link Wasmtime again.

mod batch;
mod binpacking;
mod builds;
mod check;
mod commands;
mod confinement;
mod containment;
mod crashes;
mod evaluation;
mod holdout;
mod humaneval;
mod init;
mod javascript;
mod layout;
mod logs;
mod manual;
mod mcp;
mod models;
mod noise;
mod openevolve;
mod outputs;
mod pipes;
mod profile;
mod python;
mod reflect;
mod report;
mod repositories;
mod runners;
mod runs;
mod runtimes;
mod search;
mod settings;
mod shell;
mod skill;
mod support;
mod trials;
mod tuning;
mod typed;
mod verify;
