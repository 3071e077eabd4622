//! `mcp`.

use anyhow::Result;

use super::{Exit, Session};

#[derive(clap::Args)]
pub struct McpArgs {}

pub fn serve(_session: &Session, _args: McpArgs) -> Result<Exit> {
    anyhow::bail!("the MCP server is not built yet")
}
