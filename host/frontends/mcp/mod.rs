//! The MCP server, which stands in for the tools of OpenCode's and pi's autoresearch plugins.
//!
//! It translates their calls into trials and writes their files. It decides nothing: what is
//! measured, kept or discarded is up to [`missions::experiment::trial`].
//!
//! The [`server`] calls the [`tools`], which work on a [`session`], which writes the [`log`].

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

/// What the command line provides.
pub struct ServerOptions {
    pub dialect: Dialect,
    pub folder: PathBuf,
    /// The mission for a session that names no command.
    pub mission: Option<String>,
    /// Whether the agent commits its attempts, so that a discard has to revert them.
    pub reverts_commits: bool,
    pub host: Box<dyn Fn() -> Result<Host> + Send + Sync>,
    pub memory: Box<dyn Fn() -> Result<AgentMemory> + Send + Sync>,
    pub environment: Environment,
}

/// One call of a tool.
struct ToolCall {
    setting: Arc<ServerOptions>,
    cancel: Cancel,
    progress: Arc<dyn Fn(&str) + Send + Sync>,
}

struct ToolAnswer {
    /// Without it, the text of the answer is its fields as JSON.
    prose: Option<String>,
    fields: Value,
    warnings: Vec<String>,
}

/// An object without its null fields, which OpenCode's reader would refuse.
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

fn numbers(metrics: &BTreeMap<String, f64>) -> Value {
    metrics.iter().map(|(name, value)| (name.clone(), to_json(*value))).collect()
}
