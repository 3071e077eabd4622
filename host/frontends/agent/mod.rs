//! Where each coding agent keeps its skills and settings, and what wasmeval puts there.

mod mcp_settings;
pub mod skill;

use std::path::{Path, PathBuf};

use anyhow::Result;
use evaluation::control::error::usage;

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

/// One agent's files, for a user or for a project.
pub struct AgentPaths {
    agent: Agent,
    is_project: bool,
    /// The root of the repository, or else the home folder.
    base: PathBuf,
    settings: PathBuf,
}

impl AgentPaths {
    /// `variable` reads the environment, which may move an agent's settings.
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

    /// `here` has no link in it. Outside a repository, it is itself the project.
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

    /// Where to write a file of the agent's settings.
    pub fn settings_file(&self, name: &str) -> Result<PathBuf> {
        self.refuse_a_way_out(self.settings.join(name))
    }

    fn skill_file(&self, name: &str) -> Result<PathBuf> {
        let folder = if let Agent::Codex = self.agent { &self.base.join(".agents") } else { &self.settings };
        self.refuse_a_way_out(folder.join("skills").join(name))
    }

    /// A cloned repository could bring a link, to have files written elsewhere.
    fn refuse_a_way_out(&self, file: PathBuf) -> Result<PathBuf> {
        // A link to nothing counts too, since writing through it would create its target.
        let deepest = file.ancestors().find(|path| path.symlink_metadata().is_ok());
        let real = deepest.and_then(|path| path.canonicalize().ok());
        if !self.is_project || real.is_some_and(|real| real.starts_with(&self.base)) {
            return Ok(file);
        }
        Err(usage!("a link leads {} out of the project; remove the link, or install without --project", file.display()))
    }
}
