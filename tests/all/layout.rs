//! The host's dependencies point one way, as `docs/architecture.md` says.

use std::fs;

use regex::Regex;

use crate::support::source;

/// Each uses only those before it, and the small modules, which use none of these.
const LAYERS: [&str; 17] = [
    "sandbox",
    "embedding",
    "native",
    "guest",
    "evaluation",
    "history",
    "foreign",
    "model",
    "mutator",
    "view",
    "mission",
    "batch",
    "agent",
    "reflect",
    "mcp",
    "cli",
    "fuzz",
];

/// The path from `host/` of each Rust file below `folder`, and its code without lines of comment.
fn sources(folder: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(source("host").join(folder)).unwrap().map(Result::unwrap) {
        let path = format!("{folder}{}", entry.file_name().display());
        if entry.path().is_dir() {
            found.extend(sources(&format!("{path}/")));
        } else if path.ends_with(".rs") {
            let text = fs::read_to_string(entry.path()).unwrap();
            found
                .push((path, text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()));
        }
    }
    found
}

/// None for a small module, and that sorts before every layer.
fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| *layer == module)
}

/// The first name of each path that starts at the crate's root, also in a list such as `crate::{a, b::c}`.
fn modules_used(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for rest in code.split("crate::").skip(1) {
        let (mut depth, mut starts_path) = (0, true);
        for piece in rest.split_inclusive(|character: char| !character.is_alphanumeric() && character != '_') {
            let name = piece.trim_end_matches(|character: char| !character.is_alphanumeric());
            if starts_path && !name.is_empty() {
                names.push(name);
                starts_path = false;
            }
            depth += i32::from(piece.ends_with('{')) - i32::from(piece.ends_with('}'));
            if depth <= 0 {
                break;
            }
            starts_path |= depth == 1 && piece.ends_with(',');
        }
    }
    names
}

#[test]
fn no_module_uses_a_later_layer() {
    assert_eq!(modules_used("use crate::{a::{b, c},\n d}; crate::e_f::g(h, i)"), ["a", "d", "e_f"]);
    let mut wrong = Vec::new();
    for (path, code) in sources("").into_iter().filter(|(path, _)| !matches!(&**path, "lib.rs" | "main.rs")) {
        let own = layer(path.split(['/', '.']).next().unwrap());
        let later = modules_used(&code).into_iter().filter(|used| layer(used) > own);
        wrong.extend(later.map(|used| format!("host/{path} uses `{used}`")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn wasmtime_and_git2_stay_in_their_folders() {
    let sources = sources("");
    for (library, homes) in [("wasmtime", &["sandbox/", "evaluation/bridge/"][..]), ("git2", &["history/"])] {
        let named = Regex::new(&format!(r"{library}\w*::|use \w*{library}")).unwrap();
        let product = sources.iter().filter(|(path, _)| !path.ends_with("/tests.rs"));
        let users = product.filter(|(_, code)| named.is_match(code)).map(|(path, _)| path);
        let (inside, outside): (Vec<_>, Vec<_>) =
            users.partition(|path| homes.iter().any(|home| path.starts_with(home)));
        assert!(!inside.is_empty() && outside.is_empty(), "{library} is named in {outside:#?}");
    }
}
