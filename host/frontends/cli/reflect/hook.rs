//! `wasmeval reflect before-chat` prints the rules for a chat, and `wasmeval reflect install` makes Claude Code call it
//! before each message.

use std::io::Read;

use anyhow::{Context, Result};
use serde_json::json;

use crate::agent::Agent;
use crate::cli::{Invocation, ProgramExit, environment, skill};
use crate::reflect::{AgentMemory, claude, hook};

/// The most bytes that are read from stdin. The limit is high because a hook's input holds the whole prompt.
const MAX_INPUT: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct BeforeChatArgs {
    /// The system prompt that the rules are added to
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    system: Option<String>,
    /// Act as Claude Code's UserPromptSubmit hook, and have that conversation reviewed
    #[arg(long, conflicts_with = "system")]
    claude: bool,
}

#[derive(clap::Args)]
pub struct InstallArgs {
    /// Only for you in this project, not in every project
    #[arg(long)]
    project: bool,
    /// Take the hook out again
    #[arg(long)]
    remove: bool,
}

/// Prints the rules. It always succeeds, so that no error can interrupt the user's chat.
pub fn before_chat(invocation: &Invocation, memory: Result<AgentMemory>, flags: &BeforeChatArgs) -> ProgramExit {
    let memory = memory.inspect_err(|error| invocation.terminal.note(&format!("warning: {error:#}"))).ok();
    let rules = memory.as_ref().map(hook::rules).unwrap_or_default();
    if flags.claude {
        let mut input = Vec::new();
        let _ = std::io::stdin().take(MAX_INPUT).read_to_end(&mut input);
        let transcript = claude::transcript_in(&input);
        memory.zip(transcript).inspect(|(memory, transcript)| hook::announce(memory, transcript));
        if !rules.is_empty() {
            let output = claude::output(&rules);
            invocation.terminal.result(&output, || output.to_string());
        }
    } else {
        let parts = flags.system.iter().chain([&rules]).map(|part| part.trim_end()).filter(|part| !part.is_empty());
        let system = parts.collect::<Vec<_>>().join("\n\n");
        invocation.terminal.result(&json!({"system": system}), || system.clone());
    }
    ProgramExit::Success
}

pub fn install(invocation: &Invocation, memory: &AgentMemory, flags: &InstallArgs) -> Result<()> {
    // The hook's command contains paths of this machine, so it must stay out of a project's shared settings.
    let name = if flags.project { "settings.local.json" } else { "settings.json" };
    let file = skill::agent_paths(Agent::Claude, flags.project)?.settings_file(name)?;
    let program = std::env::current_exe().context("cannot find this program")?;
    let command = claude::settings::hook_command(&program, &environment::data_folder()?, &memory.name)?;
    let changed = claude::settings::set_hook(&file, (!flags.remove).then_some(&command))?;
    invocation.terminal.result(&json!({"path": file.to_string_lossy(), "changed": changed}), || match flags.remove {
        true => format!("{} has no hook of wasmeval's now.", file.display()),
        false => format!(
            "The hook is in {}. New conversations get the rules, and are noted for review.\n\
             `wasmeval reflect start --model NAME` starts learning, and sends those conversations to that model.",
            file.display()
        ),
    });
    Ok(())
}
