//! Adds or removes wasmeval's hook in Claude Code's settings. The rest of that file keeps its order and formatting.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, anyhow, ensure};
use evaluation::control::error::usage;
use evaluation::files::stored::{self, ReadableBy};
use evaluation::values::encoding;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use jsonc_parser::{ParseOptions, json};
use serde::de::IgnoredAny;

use super::EVENT;

const MAX_SETTINGS: u64 = 16 << 20;

/// Returns the shell command that prints the rules of `memory`, which is stored under the folder `data`.
pub fn hook_command(program: &Path, data: &Path, memory: &str) -> Result<String> {
    let quoted = |path: &Path| anyhow::Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned());
    let (program, data) = (quoted(program)?, quoted(data)?);
    // `|| true` is needed because exit code 2 would block the user's message, and any other failure would show an
    // error.
    Ok(format!("WASMEVAL_DATA_DIR={data} {program} reflect before-chat --claude --memory={memory} || true"))
}

/// Adds or replaces our hook, or with `None` removes it. Returns whether the file changed.
pub fn set_hook(settings_file: &Path, command: Option<&str>) -> Result<bool> {
    let shown = settings_file.display();
    ensure!(command.is_none_or(is_ours), "the hook's command must have the words `reflect before-chat`");
    let failed = |error: io::Error| usage!("cannot change {shown}: {error}; check the path and its permissions");
    let file = follow_links(settings_file).map_err(failed)?;
    let bytes = match fs::metadata(&file) {
        Ok(found) if found.is_file() && found.len() <= MAX_SETTINGS => fs::read(&file).map_err(failed)?,
        Ok(_) => return Err(usage!("{shown} is not a regular file of at most 16 MiB; name a settings file")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(failed(error)),
    };
    let refused =
        |cause: anyhow::Error| usage!("cannot use {shown}: {cause}; it is unchanged, so fix it and try again");
    let before = encoding::decode(&bytes).ok_or_else(|| refused(anyhow!("it is not UTF-8")))?;
    let before = if before.trim().is_empty() { "{}\n" } else { &before };
    let after = edit(before, command).map_err(refused)?;
    if after == before {
        return Ok(false);
    }
    stored::replace_users_file(&file, &encoding::encode_like(&bytes, &after), ReadableBy::Owner)?;
    Ok(true)
}

fn is_ours(command: &str) -> bool {
    let words = command.split(|c: char| c.is_whitespace() || "\"';&|()".contains(c));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.windows(2).any(|pair| pair == ["reflect", "before-chat"])
}

/// Follows symbolic links. Unlike `canonicalize`, it also follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..40 {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("its links form a loop"))
}

/// Makes `command` our only hook, or removes our hooks if it is `None`.
fn edit(text: &str, command: Option<&str>) -> Result<String> {
    // Claude Code reads plain JSON, so comments and trailing commas are refused although `jsonc_parser` allows them.
    serde_json::from_str::<IgnoredAny>(text)?;
    let document = CstRootNode::parse(text, &ParseOptions::default())?;
    let root = document.object_value().context("the top level must be an object")?;
    let group = |command: &str| json!({ "hooks": [{ "type": "command", "command": command }] });
    let Some((hooks_key, hooks)) = member(&root, "hooks", CstNode::as_object, "an object")? else {
        if let Some(command) = command {
            root.append("hooks", CstInputValue::Object(vec![(EVENT.into(), json!([(group(command))]))]));
        }
        return Ok(document.to_string());
    };
    let Some((groups_key, groups)) = member(&hooks, EVENT, CstNode::as_array, "an array")? else {
        if let Some(command) = command {
            hooks.append(EVENT, json!([(group(command))]));
        }
        return Ok(document.to_string());
    };
    let mut wanted = command;
    for group in groups.elements() {
        let group = group.as_object().context("each group of hooks must be an object")?;
        let Some((_, list)) = member(&group, "hooks", CstNode::as_array, "an array")? else { continue };
        for hook in list.elements() {
            let hook = hook.as_object().context("each hook must be an object")?;
            let Ok(Some((key, old))) = member(&hook, "command", CstNode::as_string_lit, "a string") else { continue };
            let Some(old) = old.decoded_value().ok().filter(|old| is_ours(old)) else { continue };
            match wanted.take() {
                Some(new) if new == old => {}
                Some(new) => key.set_value(new.into()),
                // A list or an object that held only our hook is removed with it.
                None if list.elements().len() > 1 => hook.remove(),
                None if groups.elements().len() > 1 => group.clone().remove(),
                None if hooks.properties().len() > 1 => groups_key.clone().remove(),
                None => hooks_key.clone().remove(),
            }
        }
    }
    if let Some(command) = wanted {
        groups.append(group(command));
    }
    Ok(document.to_string())
}

/// Finds a key and its value, which `cast` must accept. If the key appears twice, the last one counts, as in
/// JavaScript.
fn member<T>(
    object: &CstObject,
    key: &str,
    cast: fn(&CstNode) -> Option<T>,
    expected: &str,
) -> Result<Option<(CstObjectProp, T)>> {
    let found = object.properties().into_iter().rfind(|property| property.decoded_name().as_deref() == Some(key));
    let Some(property) = found else { return Ok(None) };
    let value = property.value().as_ref().and_then(cast).with_context(|| format!("{key} must be {expected}"))?;
    Ok(Some((property, value)))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use serde_json::{Value, json};

    use super::*;

    const OURS: &str = "'/my bin/wasmeval' reflect before-chat";

    #[test]
    fn adding_and_removing_restores_every_byte() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("settings.json");
        for before in [
            "{}\n",
            "{\n  \"z\":1.50,\n  \"a\":[1e3,123456789012345678901234567890],\n  \"s\":\"\\u00e9\\/\"\n}",
            "\u{feff}{\r\n\t\"z\": 1.0,\r\n\t\"hooks\": {\r\n\t\t\"Stop\": []\r\n\t}\r\n}\r\n",
            "{ \"hooks\": { \"UserPromptSubmit\": [\n  {\"hooks\": [{\"command\": \"reflect before-chatter\"}]}\n] } }",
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
        assert!(after.starts_with("{\r\n\t\"a\": 1,\r\n\t\"hooks\": {\r\n\t\t\"UserPromptSubmit\""), "{after:?}");
        assert_eq!(after.matches('\n').count(), after.matches("\r\n").count());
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
