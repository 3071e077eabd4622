//! Converts the settings of an oh-my-claudecode mission, which is a folder with `mission.md` and `sandbox.md`.

use anyhow::Result;
use evaluation::control::error::usage;

use super::settings::Settings;
use super::syntax;

pub const FILE: &str = "sandbox.md";

/// Converts the front matter of `sandbox.md` to settings. `file` is the path to show in errors.
///
/// oh-my-claudecode reads the front matter line by line and not as YAML, so a command may contain `: ` or `#` without
/// quotes.
pub fn settings(bytes: &[u8], file: &str) -> Result<Settings> {
    let text = syntax::read_text(bytes, file)?;
    let mut lines = text.trim_start().lines();
    let is_delimiter = |line: &str| line.trim_end() == "---";
    if !lines.next().is_some_and(is_delimiter) {
        return Err(usage!(
            "{file} does not start with `---`; put `evaluator:` and its `command:` between two such lines"
        ));
    }
    let front_matter = lines.take_while(|line| !is_delimiter(line)).filter(|line| !line.trim().is_empty());
    let block = front_matter.skip_while(|line| line.trim_end() != "evaluator:").skip(1);
    let fields: Vec<_> =
        block.take_while(|line| line.starts_with([' ', '\t', '#'])).filter_map(|line| line.split_once(':')).collect();
    let field = |name: &str| fields.iter().find(|(key, _)| key.trim() == name).map(|(_, value)| unquoted(value.trim()));

    let command = field("command").filter(|command| !matches!(*command, "" | "|" | ">" | "|-" | ">-"));
    let command = command.ok_or_else(|| usage!("{file} has no one-line `command:` under `evaluator:`; add it"))?;
    if let Some(format) = field("format").filter(|format| !format.eq_ignore_ascii_case("json")) {
        return Err(usage!("{file} has the format `{format}`; write `format: json`"));
    }
    let policy = field("keep_policy").unwrap_or("score_improvement");
    let table =
        toml::toml! { run_folders = "omc" direction = "higher" [evaluator] command = command [keep] policy = policy };
    syntax::parse_toml(&table.to_string(), &format!("{file}, read as settings"))
}

fn unquoted(value: &str) -> &str {
    let inner = |quote| value.strip_prefix(quote)?.strip_suffix(quote).filter(|inner: &&str| !inner.contains(quote));
    inner('"').or_else(|| inner('\'')).unwrap_or(value)
}
