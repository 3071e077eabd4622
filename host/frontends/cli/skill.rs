//! `wasmeval skill` installs the instructions for coding agents, or writes them to a zip file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evaluation::control::error::usage;
use serde_json::json;

use super::{Invocation, ProgramExit, environment, render};
use crate::agent::skill::{self, InstalledSkill};
use crate::agent::{Agent, AgentPaths};

#[derive(clap::Subcommand)]
pub enum SkillCommand {
    /// Install the skill `autoresearch` for an agent, and print that agent's MCP settings
    #[command(after_help = "\
Examples:
  wasmeval skill install
  wasmeval skill install codex --project")]
    Install {
        #[arg(default_value = "claude", ignore_case = true)]
        agent: Agent,
        /// For this repository, not for you in every repository
        #[arg(long)]
        project: bool,
        /// Replace somebody else's skill of that name, or one that was edited. A copy of it is kept
        #[arg(long)]
        force: bool,
    },
    /// Write the skill as a zip file, to upload
    Zip {
        #[arg(default_value = "autoresearch.zip")]
        file: PathBuf,
        /// Replace the file if it has other contents. A copy of it is kept
        #[arg(long)]
        force: bool,
    },
}

pub fn skill(invocation: &Invocation, command: SkillCommand) -> Result<ProgramExit> {
    match command {
        SkillCommand::Install { agent, project, force } => install(invocation, agent, project, force),
        SkillCommand::Zip { file, force } => zip(invocation, &file, force),
    }
}

/// Returns the agent's paths in the current project, or the user's own paths if `for_project` is false.
pub fn agent_paths(agent: Agent, for_project: bool) -> Result<AgentPaths> {
    if for_project {
        return Ok(AgentPaths::project(agent, &std::env::current_dir().context("cannot find the current folder")?));
    }
    let home = std::env::home_dir().filter(|home| home.is_absolute());
    let home = home.ok_or_else(|| usage!("there is no home folder; set HOME, or add --project"))?;
    Ok(AgentPaths::personal(agent, home, environment::variable))
}

fn install(invocation: &Invocation, agent: Agent, for_project: bool, force: bool) -> Result<ProgramExit> {
    let paths = agent_paths(agent, for_project)?;
    let InstalledSkill { file, action, backup } = skill::install(&paths, force)?;
    let mcp = paths.mcp_settings(invocation.allow_native);
    let json = json!({"action": action, "path": file.to_string_lossy(), "backup": backup, "mcp": mcp});
    invocation.terminal.result(&json, || {
        let backup = backup.as_ref().map(|backup| format!(" The earlier one is now {backup}.")).unwrap_or_default();
        format!(
            "The skill for {} is {action}: {}.{backup}\n\n\
             It works through the command line alone. For the MCP tools too, {}:\n\n{}\n\n{}",
            agent.name(),
            render::path(&file),
            mcp.file.as_ref().map_or_else(|| "run".into(), |file| format!("merge this into {file}")),
            mcp.text.trim_end(),
            mcp.note.unwrap_or_default()
        )
    });
    Ok(ProgramExit::Success)
}

fn zip(invocation: &Invocation, file: &Path, force: bool) -> Result<ProgramExit> {
    let backup = skill::write_zip(file, force)?.map(|backup| backup.display().to_string());
    invocation.terminal.result(&json!({"path": file.to_string_lossy(), "backup": backup}), || {
        let backup = backup.as_ref().map(|backup| format!(" The earlier file is now {backup}.")).unwrap_or_default();
        format!("Wrote {}.{backup} The agent that gets it needs `wasmeval` on its PATH.", file.display())
    });
    Ok(ProgramExit::Success)
}
