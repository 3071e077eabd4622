//! Connects the hook to Claude Code.
//!
//! This file parses the hook's input and formats its output. `settings` registers the hook.

pub mod settings;

use std::collections::HashMap;
use std::path::PathBuf;

use evaluation::values::encoding;
use serde_json::value::RawValue;
use serde_json::{Value, json};

const EVENT: &str = "UserPromptSubmit";

/// The most characters of context that Claude Code passes on whole. It replaces longer text with a short preview.
pub const MAX_CONTEXT: usize = 10_000;

/// Returns the path of the transcript that a hook's input names, if any.
pub fn transcript_in(input: &[u8]) -> Option<PathBuf> {
    // The prompt is left unparsed, since it may hold half of a surrogate pair.
    let text = encoding::decode(input)?;
    let fields: HashMap<String, &RawValue> = serde_json::from_str(&text).ok()?;
    let field = |name: &str| serde_json::from_str::<String>(fields.get(name)?.get()).ok();
    let transcript = field("transcript_path").filter(|path| !path.is_empty())?;
    Some(PathBuf::from(field("cwd").unwrap_or_default()).join(transcript))
}

/// Returns the JSON that a `UserPromptSubmit` hook prints to add `context` to the chat.
pub fn output(context: &str) -> Value {
    json!({ "hookSpecificOutput": { "hookEventName": EVENT, "additionalContext": context } })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_only_a_hooks_input() {
        let input = br#"{"hook_event_name":"UserPromptSubmit","transcript_path":"/t.jsonl","prompt":"\ud83d"}"#;
        assert_eq!(transcript_in(input), Some("/t.jsonl".into()));
        for other in ["", "hello", "[]", r#"{"role":"user"}"#, r#"{"hook_event_name":"Stop","transcript_path":""}"#] {
            assert_eq!(transcript_in(other.as_bytes()), None, "{other}");
        }
        let printed = r#"{"hookSpecificOutput":{"hookEventName":"UserPromptSubmit","additionalContext":"a"}}"#;
        assert_eq!(output("a").to_string(), printed);
    }
}
