//! The MCP server, which replaces the tools of the autoresearch plugins of two coding agents, OpenCode and pi.
//!
//! It translates tool calls into experiments, and writes the files that the plugins would write. It decides nothing
//! itself: [`missions::experiment::trial`] measures, keeps and discards.
//!
//! A **dialect** is one plugin's set of tools and files. A **session** is an agent's work on one benchmark, over many
//! tool calls. A **benchmark run** is one measurement that the agent asks for. The plugins call it a run, but it has
//! nothing to do with `wasmeval run`.
//!
//! The [`server`] calls the [`tools`], which work on a [`session`], which appends to the [`log`]. [`config`] holds a
//! session's settings, and [`plugin_files`] locates the plugins' files.

mod config;
mod log;
mod plugin_files;
mod server;
mod session;
mod tools;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use evaluation::control::cancel::Cancel;
use evaluation::evaluate::{Host, to_json};
use missions::mission::Environment;
use serde_json::Value;
pub use server::serve;

use crate::reflect::AgentMemory;

// The plugin whose tools and files the server imitates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Dialect {
    Opencode,
    Pi,
}

impl Dialect {
    fn name(self) -> &'static str {
        match self {
            Self::Opencode => "opencode",
            Self::Pi => "pi",
        }
    }
}

/// The options and services that the command line gives to the server.
pub struct ServerOptions {
    pub dialect: Dialect,
    pub folder: PathBuf,
    /// The mission for a session that names no command.
    pub mission: Option<String>,
    /// Whether the agent commits its attempts, so that a discard has to revert them.
    pub reverts_commits: bool,
    /// Builds a host for one call.
    pub host: Box<dyn Fn() -> Result<Host> + Send + Sync>,
    /// Returns the memory that the reflect tools work on.
    pub memory: Box<dyn Fn() -> Result<AgentMemory> + Send + Sync>,
    pub environment: Environment,
}

/// The context of one tool call: the server's options, a cancel flag and a callback for progress.
struct ToolCall {
    options: Arc<ServerOptions>,
    cancel: Cancel,
    progress: Arc<dyn Fn(&str) + Send + Sync>,
}

/// What a tool returns to the agent.
struct ToolAnswer {
    /// The answer as text. If it is `None`, the text is `fields` as JSON.
    prose: Option<String>,
    fields: Value,
    warnings: Vec<String>,
}

/// Removes an object's null fields, which OpenCode's reader would reject.
fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

/// Adds the fields of one object to another.
fn extend(object: &mut Value, more: Value) {
    if let (Value::Object(fields), Value::Object(more)) = (object, more) {
        fields.extend(more);
    }
}

/// Converts metrics to a JSON object.
fn numbers(metrics: &BTreeMap<String, f64>) -> Value {
    metrics.iter().map(|(name, value)| (name.clone(), to_json(*value))).collect()
}
