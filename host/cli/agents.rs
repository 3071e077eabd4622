//! Where each coding agent keeps its skills, and how it is told of an MCP server.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;

use super::environment::variable;
use crate::error::usage;

/// A call measures many times over, and most agents would give up on it after a minute.
const CALL_SECONDS: u64 = 3600;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Agent {
    #[value(alias = "claude-code")]
    Claude,
    Opencode,
    Codex,
    Pi,
}

/// Whom an installation serves.
pub enum Reach {
    /// With the home folder.
    Personal(PathBuf),
    /// With the root of the repository.
    Project(PathBuf),
}

impl Reach {
    pub fn personal() -> Result<Self> {
        let home = std::env::home_dir().filter(|home| home.is_absolute());
        home.map(Self::Personal).ok_or_else(|| usage!("there is no home folder; set HOME, or add --project"))
    }

    /// Outside a repository, the current folder is the project.
    pub fn project() -> Result<Self> {
        let here = std::env::current_dir().context("cannot find the current folder")?;
        Ok(Self::Project(here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here).to_owned()))
    }
}

#[derive(Serialize)]
pub struct McpSettings {
    /// Where `text` belongs. Without one, `text` is a command.
    pub file: Option<String>,
    pub text: String,
    pub note: Option<&'static str>,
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

    pub fn skills(self, reach: &Reach) -> PathBuf {
        match (self, reach) {
            (Self::Codex, Reach::Personal(base) | Reach::Project(base)) => base.join(".agents/skills"),
            _ => self.settings_folder(reach).join("skills"),
        }
    }

    pub fn settings_folder(self, reach: &Reach) -> PathBuf {
        let (in_project, in_home, moved) = match self {
            Self::Claude => (".claude", ".claude", variable("CLAUDE_CONFIG_DIR")),
            Self::Opencode => {
                (".opencode", ".config/opencode", variable("XDG_CONFIG_HOME").map(|base| base.join("opencode")))
            }
            Self::Codex => (".codex", ".codex", variable("CODEX_HOME")),
            Self::Pi => (".pi", ".pi/agent", variable("PI_CODING_AGENT_DIR")),
        };
        match reach {
            Reach::Project(root) => root.join(in_project),
            Reach::Personal(home) => moved.filter(|moved| moved.is_absolute()).unwrap_or_else(|| home.join(in_home)),
        }
    }

    pub fn mcp_settings(self, reach: &Reach, allow_native: bool) -> McpSettings {
        let mut args = vec!["mcp"];
        if let Self::Pi = self {
            args.extend(["--dialect", "pi"]);
        }
        args.extend(allow_native.then_some("--allow-native"));
        let in_settings = |name| Some(self.settings_folder(reach).join(name));
        let (file, text, note) = match self {
            Self::Claude => {
                let scope = if let Reach::Project(_) = reach { "project" } else { "user" };
                let add = format!("claude mcp add --transport stdio --scope {scope} wasmeval -- wasmeval");
                (None, format!("{add} {}", args.join(" ")), None)
            }
            Self::Opencode => {
                let command = [&["wasmeval"], &args[..]].concat();
                let server = json!({"type": "local", "command": command, "timeout": CALL_SECONDS * 1000});
                let file = match reach {
                    Reach::Project(root) => Some(root.join("opencode.json")),
                    Reach::Personal(_) => in_settings("opencode.json"),
                };
                (file, format!("{:#}", json!({"mcp": {"wasmeval": server}})), None)
            }
            Self::Codex => {
                let server = format!("command = \"wasmeval\"\nargs = {args:?}\ntool_timeout_sec = {CALL_SECONDS}");
                (in_settings("config.toml"), format!("[mcp_servers.wasmeval]\n{server}"), None)
            }
            Self::Pi => {
                let server =
                    json!({"command": "wasmeval", "args": args, "exposure": "direct", "timeout": CALL_SECONDS});
                let note = "Before version 0.99, pi needs an extension for MCP.";
                (in_settings("mcp.json"), format!("{:#}", json!({"mcpServers": {"wasmeval": server}})), Some(note))
            }
        };
        McpSettings { file: file.map(|file| file.display().to_string()), text, note }
    }
}
