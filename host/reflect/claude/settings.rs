//! Our hook's entry in Claude Code's settings. Every other byte of that file stays as it is.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use serde_json::json;
use serde_json::value::RawValue;

use super::EVENT;
use super::json::{Change, Node, span};
use crate::error::usage;
use crate::stored::{self, Readers};

const MAX_SETTINGS: u64 = 16 << 20;

/// The shell command that serves the memory of that name, which lies under `data`.
pub fn hook_command(program: &Path, data: &Path, memory: &str) -> Result<String> {
    let quoted = |path: &Path| anyhow::Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned());
    let (program, data) = (quoted(program)?, quoted(data)?);
    // Exit code 2 would block the user's message, and any other would show an error.
    Ok(format!("WASMEVAL_DATA_DIR={data} {program} reflect before-chat --claude --memory={memory} || true"))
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

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use serde_json::Value;

    use super::super::json::pretty;
    use super::*;

    const OURS: &str = "'/my bin/wasmeval' reflect before-chat";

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
