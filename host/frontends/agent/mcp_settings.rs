//! Builds the settings that register wasmeval's MCP server with each agent.

use serde::Serialize;
use serde_json::json;

use super::{Agent, AgentPaths};

/// The timeout for a tool call. One call may repeat a benchmark many times, and most agents would give up after a
/// minute.
const CALL_SECONDS: u64 = 3600;

/// What the user must add to an agent's settings, or run, to register the server.
#[derive(Serialize)]
pub struct McpSettings {
    /// The file to merge `text` into. If there is no file, `text` is a shell command to run.
    pub file: Option<String>,
    pub text: String,
    pub note: Option<&'static str>,
}

impl AgentPaths {
    pub fn mcp_settings(&self, allow_native: bool) -> McpSettings {
        let mut args = vec!["mcp"];
        if let Agent::Pi = self.agent {
            args.extend(["--dialect", "pi"]);
        }
        args.extend(allow_native.then_some("--allow-native"));
        let in_settings = |name| Some(self.settings.join(name));
        let (file, text, note) = match self.agent {
            Agent::Claude => {
                let scope = if self.is_project { "project" } else { "user" };
                let add = format!("claude mcp add --transport stdio --scope {scope} wasmeval -- wasmeval");
                (None, format!("{add} {}", args.join(" ")), None)
            }
            Agent::Opencode => {
                let command = [&["wasmeval"], &args[..]].concat();
                let server = json!({"type": "local", "command": command, "timeout": CALL_SECONDS * 1000});
                let folder = if self.is_project { &self.base } else { &self.settings };
                (Some(folder.join("opencode.json")), format!("{:#}", json!({"mcp": {"wasmeval": server}})), None)
            }
            Agent::Codex => {
                let server = format!("command = \"wasmeval\"\nargs = {args:?}\ntool_timeout_sec = {CALL_SECONDS}");
                (in_settings("config.toml"), format!("[mcp_servers.wasmeval]\n{server}"), None)
            }
            Agent::Pi => {
                let server =
                    json!({"command": "wasmeval", "args": args, "exposure": "direct", "timeout": CALL_SECONDS});
                let note = "Before version 0.99, pi needs an extension for MCP.";
                (in_settings("mcp.json"), format!("{:#}", json!({"mcpServers": {"wasmeval": server}})), Some(note))
            }
        };
        McpSettings { file: file.map(|file| file.display().to_string()), text, note }
    }
}
