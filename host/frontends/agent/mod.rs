//! Sets up coding agents to use wasmeval.
//!
//! This file knows where each agent keeps its files. `skill` installs the skill, and `mcp_settings` builds the settings
//! for the MCP server.

mod mcp_settings;
pub mod skill;

use std::path::{Path, PathBuf};

use anyhow::Result;
use evaluation::control::error::usage;

// A coding agent that wasmeval can install its skill for.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Agent {
    #[value(alias = "claude-code")]
    Claude,
    Opencode,
    Codex,
    Pi,
}

impl Agent {
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Opencode => "OpenCode",
            Self::Codex => "Codex",
            Self::Pi => "pi",
        }
    }
}

/// The locations of one agent's files, either for the user or for one project.
pub struct AgentPaths {
    agent: Agent,
    is_project: bool,
    /// The root of the project, or the home folder for the user's own files.
    base: PathBuf,
    /// The agent's settings folder.
    settings: PathBuf,
}

impl AgentPaths {
    /// Returns the user's own paths. `variable` reads the environment variables that can move the settings folder.
    pub fn personal(agent: Agent, home: PathBuf, variable: impl Fn(&str) -> Option<PathBuf>) -> Self {
        let (usual, moved) = match agent {
            Agent::Claude => (".claude", variable("CLAUDE_CONFIG_DIR")),
            Agent::Opencode => (".config/opencode", variable("XDG_CONFIG_HOME").map(|base| base.join("opencode"))),
            Agent::Codex => (".codex", variable("CODEX_HOME")),
            Agent::Pi => (".pi/agent", variable("PI_CODING_AGENT_DIR")),
        };
        let settings = moved.filter(|moved| moved.is_absolute()).unwrap_or_else(|| home.join(usual));
        Self { agent, is_project: false, base: home, settings }
    }

    /// Returns the paths for the repository around `here`, or for `here` itself outside a repository. `here` must
    /// contain no symbolic link.
    pub fn project(agent: Agent, here: &Path) -> Self {
        let root = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(here);
        let settings = root.join(match agent {
            Agent::Claude => ".claude",
            Agent::Opencode => ".opencode",
            Agent::Codex => ".codex",
            Agent::Pi => ".pi",
        });
        Self { agent, is_project: true, base: root.to_owned(), settings }
    }

    /// Returns the path at which to write the settings file `name`.
    pub fn settings_file(&self, name: &str) -> Result<PathBuf> {
        self.require_inside_project(self.settings.join(name))
    }

    fn skill_file(&self, name: &str) -> Result<PathBuf> {
        let folder = if let Agent::Codex = self.agent { &self.base.join(".agents") } else { &self.settings };
        self.require_inside_project(folder.join("skills").join(name))
    }

    /// Refuses a project's file that a symbolic link leads out of the project. A cloned repository could contain such a
    /// link in order to have files written elsewhere.
    fn require_inside_project(&self, file: PathBuf) -> Result<PathBuf> {
        // A dangling link is refused too, since writing through it would create its target.
        let deepest = file.ancestors().find(|path| path.symlink_metadata().is_ok());
        let real = deepest.and_then(|path| path.canonicalize().ok());
        if !self.is_project || real.is_some_and(|real| real.starts_with(&self.base)) {
            return Ok(file);
        }
        Err(usage!("a link leads {} out of the project; remove the link, or install without --project", file.display()))
    }
}
