//! Works out what a session's `command` refers to: a mission, an evaluator for the sandbox, or a shell command.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use missions::config::settings::EvaluatorSetting;
use missions::mission::Mission;
use missions::mission::session::{self, NewMissionSettings};
use regex::Regex;

use crate::mcp::ToolCall;
use crate::mcp::config::SessionConfig;

const GUESTS: [&str; 5] = ["py", "js", "mjs", "wasm", "wat"];
const SETTINGS: &str = missions::config::settings::FILE;

/// Returns the mission that `command` names. For an evaluator or a shell command, it creates a mission from `config`
/// and stores it as the checkout's session.
pub fn mission(call: &ToolCall, folder: &Path, config: &SessionConfig, command: Option<&str>) -> Result<Mission> {
    let command = command.unwrap_or_default();
    if let Some(mission) = named_mission(call, folder, command)? {
        return Ok(mission);
    }
    let scope = config.files_in_scope.clone().unwrap_or_default();
    let (evaluator, candidate) = match guest(folder, command) {
        Some(guest) => {
            let only_file = scope.first().filter(|path| scope.len() == 1 && is_guest(&folder.join(path)));
            (EvaluatorSetting::Guest(guest), config.candidate.as_ref().or(only_file).cloned())
        }
        None => (EvaluatorSetting::Command(command.to_owned()), None),
    };
    let settings = NewMissionSettings {
        name: Some(config.name.clone()),
        evaluator,
        metric: Some(config.metric_name.clone()),
        direction: Some(config.direction),
        candidate,
        scope,
        protect: config.protect.clone().unwrap_or_default(),
        checks: config.checks_command.clone(),
        branch: config.branch.clone(),
        ..NewMissionSettings::default()
    };
    session::set_session(folder, &settings, &call.options.environment)
}

/// Returns the mission that `command` names by its folder, its settings file or its name. Only a mission with settings
/// files of its own counts, and not a stored session.
pub fn named_mission(call: &ToolCall, folder: &Path, command: &str) -> Result<Option<Mission>> {
    let Some(word) = only_word(command) else { return Ok(None) };
    let path = folder.join(&word);
    let home = if path.ends_with(SETTINGS) { path.parent().unwrap_or(folder) } else { &path };
    if is_mission(home) {
        return Mission::find(home, None, &call.options.environment).map(Some);
    }
    Ok(Mission::find(folder, Some(&word), &call.options.environment)
        .ok()
        .filter(|mission| is_mission(&mission.location())))
}

pub fn is_mission(folder: &Path) -> bool {
    let has = |name| folder.join(name).is_file();
    has(SETTINGS) || (has("sandbox.md") && has("mission.md"))
}

pub fn is_shell_command(call: &ToolCall, folder: &Path, command: &str) -> Result<bool> {
    Ok(guest(folder, command).is_none() && named_mission(call, folder, command)?.is_none())
}

/// Returns the evaluator file that `command` names, unless that file is an executable script.
fn guest(folder: &Path, command: &str) -> Option<String> {
    only_word(command).filter(|word| is_guest(&folder.join(word)) && !is_script(&folder.join(word)))
}

fn only_word(command: &str) -> Option<String> {
    <[String; 1]>::try_from(shlex::split(command)?).ok().map(|[word]| word)
}

fn is_guest(path: &Path) -> bool {
    path.is_file() && path.extension().is_some_and(|extension| GUESTS.iter().any(|known| extension == *known))
}

fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    path.metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0)
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"#!"
}

/// Returns whether two commands differ only in spelling, as `./b.sh` and `bash b.sh` do.
pub fn is_same_command(one: &str, other: &str) -> bool {
    fn plain(command: &str) -> &str {
        let command = command.trim();
        let script = command.strip_prefix("bash ").unwrap_or(command).trim_start();
        script.strip_prefix("./").unwrap_or(script)
    }
    plain(one) == plain(other)
}

/// Returns whether a command starts pi's measure script, possibly after variables or a wrapper such as `nice`.
pub fn runs_measure_script(command: &str) -> bool {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        let before = r"(\w+=\S*|env|time|nice|nohup|bash|sh|source|-\S+|\d+)\s+";
        Regex::new(&format!(r"^\s*({before})*(\S*/)?(autoresearch\.sh|\.auto/measure\.sh)(\s|$)")).expect("it is valid")
    });
    PATTERN.is_match(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_measure_script_is_known_in_each_spelling() {
        for command in ["./autoresearch.sh", "bash -x .auto/measure.sh 2>&1", "N=3 nice -n 5 /a/b/.auto/measure.sh"] {
            assert!(runs_measure_script(command), "{command}");
        }
        for command in ["echo autoresearch.sh", "./my-autoresearch.sh", "autoresearch.sh.old", "make; autoresearch.sh"]
        {
            assert!(!runs_measure_script(command), "{command}");
        }
    }
}
