//! `wasmeval mcp` starts the MCP server on stdin and stdout.

use anyhow::{Context, Result};

use super::{Invocation, ProgramExit, environment};
use crate::mcp::{self, Dialect, ServerOptions};

#[derive(clap::Args)]
pub struct McpArgs {
    /// Whose tools and files to stand in for
    #[arg(long, value_enum, default_value = "opencode", ignore_case = true)]
    dialect: Dialect,
    /// For an agent that commits each attempt before it is measured: let a discard revert those commits
    #[arg(long)]
    revert_commits: bool,
    /// The memory of the reflect tools
    #[arg(long, value_name = "NAME", env = "WASMEVAL_MEMORY", default_value = "default")]
    memory: String,
}

pub fn serve(invocation: &Invocation, args: McpArgs) -> Result<ProgramExit> {
    mcp::serve(ServerOptions {
        dialect: args.dialect,
        folder: std::env::current_dir().context("cannot find the current folder")?,
        mission: invocation.mission.clone(),
        reverts_commits: args.revert_commits,
        host: Box::new(|| environment::host(0)),
        memory: Box::new(move || super::reflect::memory(&args.memory)),
        environment: invocation.environment()?,
    })?;
    Ok(ProgramExit::Success)
}
