//! Claude Code's hooks: what one reads, what it prints, and its entry in the settings.

use std::fs;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::error::usage;
use crate::stored::{self, Readers};

const EVENT: &str = "UserPromptSubmit";
const MAX_SETTINGS: u64 = 16 << 20;

/// The most characters that arrive whole. Claude Code replaces more with a short preview.
pub const MAX_CONTEXT: usize = 10_000;

pub struct HookInput {
    pub transcript: Option<PathBuf>,
}

/// `None` if it is not a hook's JSON.
pub fn read_input(stdin: &[u8]) -> Option<HookInput> {
    // The prompt is left unparsed, since it may hold half of a surrogate pair.
    let text = crate::text::decode(stdin)?;
    let fields: std::collections::HashMap<String, &RawValue> = serde_json::from_str(&text).ok()?;
    let field = |name: &str| serde_json::from_str::<String>(fields.get(name)?.get()).ok();
    let transcript = field("transcript_path");
    (transcript.is_some() || field("hook_event_name").is_some()).then(|| {
        let folder = PathBuf::from(field("cwd").unwrap_or_default());
        HookInput { transcript: transcript.filter(|path| !path.is_empty()).map(|path| folder.join(path)) }
    })
}

/// What a `UserPromptSubmit` hook prints to add context.
pub fn output(context: &str) -> Value {
    json!({ "hookSpecificOutput": { "hookEventName": EVENT, "additionalContext": context } })
}

/// Adds or replaces our hook, or with `None` removes it. Returns whether the file changed.
pub fn set_hook(settings_file: &Path, command: Option<&str>) -> Result<bool> {
    let shown = settings_file.display();
    ensure!(command.is_none_or(is_ours), "the hook's command must have the words `reflect before-chat`");
    let failed = |error: io::Error| usage!("cannot change {shown}: {error}; check the path and its permissions");
    let file = behind_links(settings_file).map_err(failed)?;
    let bytes = match fs::metadata(&file) {
        Ok(found) if found.is_file() && found.len() <= MAX_SETTINGS => fs::read(&file).map_err(failed)?,
        Ok(_) => return Err(usage!("{shown} is not a regular file of at most 16 MiB; name a settings file")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(failed(error)),
    };
    let refused =
        |cause: anyhow::Error| usage!("cannot use {shown}: {cause}; it is unchanged, so fix it and try again");
    let before = crate::text::decode(&bytes).ok_or_else(|| refused(anyhow!("it is not UTF-8")))?;
    let before = if before.trim().is_empty() { "{}\n" } else { &before };
    let after = edit(before, command).map_err(refused)?;
    if after == before {
        return Ok(false);
    }
    stored::replace_users_file(&file, &encode_like(&bytes, &after), Readers::Owner)?;
    Ok(true)
}

fn is_ours(command: &str) -> bool {
    let words = command.split(|c: char| c.is_whitespace() || "\"';&|()".contains(c));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.windows(2).any(|pair| pair == ["reflect", "before-chat"])
}

/// Unlike `canonicalize`, also follows a link to a file that does not exist yet.
fn behind_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..40 {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("its links form a loop"))
}

fn encode_like(original: &[u8], text: &str) -> Vec<u8> {
    let units = || [0xfeff].into_iter().chain(text.encode_utf16());
    match original {
        [0xff, 0xfe, ..] => units().flat_map(u16::to_le_bytes).collect(),
        [0xfe, 0xff, ..] => units().flat_map(u16::to_be_bytes).collect(),
        [0xef, 0xbb, 0xbf, ..] => ["\u{feff}", text].concat().into(),
        _ => text.into(),
    }
}

/// Changes only the bytes of our own entry.
fn edit(text: &str, command: Option<&str>) -> Result<String> {
    let mut text = text.to_owned();
    // One change at a time, since each moves all that follows it.
    while let Some((range, new)) = next_change(&text, command)? {
        text.replace_range(range, &new);
    }
    Ok(text)
}

type Change = (Range<usize>, String);

fn next_change(text: &str, command: Option<&str>) -> Result<Option<Change>> {
    let root = Node::parse(text, serde_json::from_str::<&RawValue>(text)?.get(), '{', "the top level")?;
    let group = || json!({ "hooks": [{ "type": "command", "command": command }] });
    let Some((hooks_at, hooks)) = root.child("hooks", '{')? else {
        return Ok(command.map(|_| root.add(Some("hooks"), &json!({ EVENT: [group()] }))));
    };
    let Some((groups_at, groups)) = hooks.child(EVENT, '[')? else {
        return Ok(command.map(|_| hooks.add(Some(EVENT), &json!([group()]))));
    };
    let mut wanted = command;
    for (group_at, group) in groups.items.iter().enumerate() {
        let group = Node::parse(text, group.value, '{', "each group of hooks")?;
        let Some((_, list)) = group.child("hooks", '[')? else { continue };
        for (hook_at, hook) in list.items.iter().enumerate() {
            let hook = Node::parse(text, hook.value, '{', "each hook")?;
            let Some((_, item)) = hook.find("command") else { continue };
            let Some(old) = serde_json::from_str::<String>(item.value).ok().filter(|old| is_ours(old)) else {
                continue;
            };
            match wanted.take() {
                Some(new) if new == old => {}
                Some(new) => return Ok(Some((span(text, item.value), json!(new).to_string()))),
                None => {
                    // What held only our hook goes with it.
                    let levels = [(&list, hook_at), (&groups, group_at), (&hooks, groups_at)];
                    let shared = levels.into_iter().find(|(node, _)| node.items.len() > 1);
                    let (node, index) = shared.unwrap_or((&root, hooks_at));
                    return Ok(Some(node.remove(index)));
                }
            }
        }
    }
    Ok(wanted.map(|_| groups.add(None, &group())))
}

/// An object or an array, as it is written in `text`.
struct Node<'a> {
    text: &'a str,
    inside: Range<usize>,
    items: Vec<Item<'a>>,
}

struct Item<'a> {
    key: Option<String>,
    value: &'a str,
    /// From the key to the end of the value.
    range: Range<usize>,
}

impl<'a> Node<'a> {
    /// `source` is a part of `text` that is valid JSON.
    fn parse(text: &'a str, source: &'a str, opening: char, name: &str) -> Result<Self> {
        if !source.starts_with(opening) {
            bail!("{name} must be {}", if opening == '{' { "an object" } else { "an array" });
        }
        let inside = &source[1..source.len() - 1];
        let (mut rest, mut items) = (inside, Vec::new());
        let mut next = || {
            rest = rest.trim_start_matches([' ', '\t', '\r', '\n', ',', ':']);
            let value = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>().next()?.ok()?.get();
            rest = &rest[value.len()..];
            Some(value)
        };
        while let Some(first) = next() {
            let (key, value) = match opening {
                '{' => (serde_json::from_str(first).ok(), next().unwrap_or(first)),
                _ => (None, first),
            };
            items.push(Item { key, value, range: span(text, first).start..span(text, value).end });
        }
        Ok(Self { text, inside: span(text, inside), items })
    }

    /// Of two equal keys the last counts, as in JavaScript.
    fn find(&self, key: &str) -> Option<(usize, &Item<'a>)> {
        self.items.iter().enumerate().rfind(|(_, item)| item.key.as_deref() == Some(key))
    }

    fn child(&self, key: &str, opening: char) -> Result<Option<(usize, Self)>> {
        let parse = |(index, item): (_, &Item<'a>)| Ok((index, Self::parse(self.text, item.value, opening, key)?));
        self.find(key).map(parse).transpose()
    }

    fn add(&self, key: Option<&str>, value: &Value) -> Change {
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let step = self.text.lines().map(indentation).find(|step| !step.is_empty()).unwrap_or("  ");
        let margin_at = |offset: usize| indentation(self.text[..offset].rsplit('\n').next().unwrap_or_default());
        let key = key.map(|key| format!("\"{key}\": ")).unwrap_or_default();
        let on_own_line =
            |margin: &str| format!("\n{key}{}", pretty(value, step)).replace('\n', &[newline, margin].concat());
        let Some(last) = self.items.last() else {
            let margin = margin_at(self.inside.start);
            return (self.inside.clone(), [&on_own_line(&[margin, step].concat()), newline, margin].concat());
        };
        let is_inline = !self.text[self.inside.start..last.range.start].contains('\n');
        let item = if is_inline { format!(" {key}{value}") } else { on_own_line(margin_at(last.range.start)) };
        (last.range.end..last.range.end, format!(",{item}"))
    }

    fn remove(&self, index: usize) -> Change {
        let range = match (index, self.items.get(1)) {
            (0, None) => self.inside.clone(),
            (0, Some(second)) => self.items[0].range.start..second.range.start,
            _ => self.items[index - 1].range.end..self.items[index].range.end,
        };
        (range, String::new())
    }
}

/// Where `part`, which is a slice of `text`, lies in it.
fn span(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn pretty(value: &Value, step: &str) -> String {
    let (mut bytes, style) = (Vec::new(), serde_json::ser::PrettyFormatter::with_indent(step.as_bytes()));
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, style)).expect("memory takes any value");
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    const OURS: &str = "'/my bin/wasmeval' reflect before-chat";

    #[test]
    fn reads_only_a_hooks_input() {
        let input = br#"{"hook_event_name":"UserPromptSubmit","transcript_path":"/t.jsonl","prompt":"\ud83d"}"#;
        assert_eq!(read_input(input).unwrap().transcript, Some("/t.jsonl".into()));
        assert_eq!(read_input(br#"{"hook_event_name":"Stop","transcript_path":""}"#).unwrap().transcript, None);
        for other in ["", "hello", "[]", r#"{"role":"user"}"#] {
            assert!(read_input(other.as_bytes()).is_none(), "{other}");
        }
        let printed = r#"{"hookSpecificOutput":{"hookEventName":"UserPromptSubmit","additionalContext":"a"}}"#;
        assert_eq!(output("a").to_string(), printed);
    }

    #[test]
    fn adding_and_removing_restores_every_byte() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("settings.json");
        for before in [
            "{}\n",
            r#"{"z":1.50,"a":[1e3,123456789012345678901234567890],"s":"\u00e9\/"}"#,
            "\u{feff}{\r\n\t\"z\": 1.0,\r\n\t\"hooks\": {\r\n\t\t\"Stop\": []\r\n\t}\r\n}\r\n",
            r#"{ "hooks": { "UserPromptSubmit": [ {"hooks": [{"command": "reflect before-chatter"}]} ] } }"#,
        ] {
            fs::write(&file, before).unwrap();
            assert!(!set_hook(&file, None).unwrap());
            assert!(set_hook(&file, Some("old reflect before-chat")).unwrap());
            assert!(set_hook(&file, Some(OURS)).unwrap());
            assert!(!set_hook(&file, Some(OURS)).unwrap());
            let after = fs::read_to_string(&file).unwrap();
            let settings: Value = serde_json::from_str(after.trim_start_matches('\u{feff}')).unwrap();
            let group = settings["hooks"][EVENT].as_array().unwrap().last().unwrap();
            assert_eq!(*group, json!({ "hooks": [{ "type": "command", "command": OURS }] }));
            assert!(!after.contains("old"));
            assert!(set_hook(&file, None).unwrap());
            assert_eq!(fs::read_to_string(&file).unwrap(), before);
        }
    }

    #[test]
    fn new_lines_look_like_the_old() {
        let after = edit("{\r\n\t\"a\": 1\r\n}", Some(OURS)).unwrap();
        assert_eq!(after, pretty(&serde_json::from_str(&after).unwrap(), "\t").replace('\n', "\r\n"));
    }

    #[test]
    fn one_of_ours_stays_and_keeps_its_options() {
        let hooks = |list: Value| json!({ "hooks": { EVENT: [{ "hooks": list }] } }).to_string();
        let (old, other) = (json!({ "command": "reflect before-chat", "timeout": 5 }), json!({ "command": "date" }));
        let before = hooks(json!([old, other, old]));
        assert_eq!(edit(&before, Some(OURS)).unwrap(), hooks(json!([{ "command": OURS, "timeout": 5 }, other])));
        assert_eq!(edit(&before, None).unwrap(), hooks(json!([other])));
    }

    #[test]
    fn links_and_permissions_stay() {
        let folder = tempfile::tempdir().unwrap();
        let (link, real) = (folder.path().join("settings.json"), folder.path().join("dotfiles/claude.json"));
        symlink("dotfiles/claude.json", &link).unwrap();
        assert!(!set_hook(&link, None).unwrap() && !real.exists());
        assert!(set_hook(&link, Some(OURS)).unwrap());
        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
        assert!(set_hook(&link, None).unwrap());
        assert!(link.is_symlink());
        assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(fs::read_dir(real.parent().unwrap()).unwrap().count(), 1);
    }

    #[test]
    fn a_file_that_cannot_be_parsed_is_not_touched() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("settings.json");
        for bad in [&b"{\"a\":1,}"[..], b"// note\n{}", b"[]", b"7", b"{\"hooks\":[]}", b"{\"a\":\"\xe9\"}"] {
            fs::write(&file, bad).unwrap();
            assert!(set_hook(&file, Some(OURS)).unwrap_err().to_string().contains("settings.json"));
            assert_eq!(fs::read(&file).unwrap(), bad);
        }
    }
}
