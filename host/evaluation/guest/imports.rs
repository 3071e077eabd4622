//! Finds the modules that source code imports, by scanning it instead of running it.
//!
//! False matches do no harm: a name in a comment brings in a file only if that file exists.

use std::collections::BTreeSet;

use anyhow::Result;

use super::GuestLanguage;
use crate::files::folder::{self, Folder, ReadTotal};
use crate::files::tree::{Blob, Tree, TreeNode};
use crate::values::encoding;

/// Returns the top-level names of the modules that Python source imports.
pub fn python_modules(source: &str) -> BTreeSet<&str> {
    fn first_name(text: &str) -> &str {
        let text = text.trim_start_matches([' ', '\t', '.', '(', '\'', '"']);
        &text[..text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len())]
    }
    let mut names = BTreeSet::new();
    for line in source.lines().filter(|line| line.contains("import")) {
        let code = line.split('#').next().unwrap_or(line);
        for statement in code.split([';', ':']).map(str::trim) {
            if let Some(modules) = statement.strip_prefix("import ") {
                names.extend(modules.split(',').map(first_name));
            } else if let Some(rest) = statement.strip_prefix("from ").filter(|rest| rest.contains(" import")) {
                names.insert(first_name(rest));
            }
        }
        for function in ["__import__(", "import_module(", "importorskip("] {
            names.extend(code.split(function).skip(1).filter(|rest| rest.starts_with(['"', '\''])).map(first_name));
        }
    }
    names
}

/// Returns the relative paths that are quoted after `from` or `import` in JavaScript source.
pub fn javascript_paths(source: &str) -> impl Iterator<Item = &str> {
    ["from", "import"].into_iter().flat_map(|keyword| source.split(keyword).skip(1)).filter_map(|rest| {
        let quoted = rest.trim_start_matches(|c: char| c == '(' || c.is_whitespace()).strip_prefix(['"', '\'', '`'])?;
        quoted.split(['"', '\'', '`']).next().filter(|path| path.starts_with("./") || path.starts_with("../"))
    })
}

/// Adds to `files` everything that they import, directly or indirectly, from `guest_folder` in `root`. Nothing
/// outside that folder is read, and neither is a path for which `is_withheld` is true.
pub fn follow(root: &Folder, guest_folder: &str, files: &mut Tree, is_withheld: &dyn Fn(&str) -> bool) -> Result<()> {
    let mut unread = files.files();
    let mut total = ReadTotal::default();
    let mut seen = BTreeSet::new();
    while let Some((path, blob)) = unread.pop() {
        for name in imported_by(&path, &blob).into_iter().filter(|name| seen.insert(name.clone())) {
            let mut found = importable_paths(root, folder::join(guest_folder, &name), &path)?;
            found.retain(|import_path| root.is_file(import_path));
            for import_path in found.into_iter().filter(|import_path| !is_withheld(import_path)) {
                let path = folder::below(guest_folder, &import_path).unwrap_or(&import_path).to_owned();
                if files.file(&path).is_none() {
                    let blob = root.read_counted(&import_path, &mut total)?;
                    files.insert(&path, TreeNode::File(blob.clone()));
                    unread.push((path, blob));
                }
            }
        }
    }
    Ok(())
}

/// Lists every path that [`follow`] looks at to resolve the imports of `files`, whether or not it exists.
pub fn searched_paths(root: &Folder, guest_folder: &str, files: &Tree) -> Result<BTreeSet<String>> {
    let mut searched_paths = BTreeSet::new();
    for (path, blob) in files.files() {
        for import_path in imported_by(&path, &blob).iter().map(|name| folder::join(guest_folder, name)) {
            if searched_paths.insert(import_path.clone()) {
                searched_paths.extend(importable_paths(root, import_path, &path)?);
            }
        }
    }
    Ok(searched_paths)
}

/// Returns the files and packages that one file imports, as paths relative to the guest's folder.
fn imported_by(path: &str, blob: &Blob) -> Vec<String> {
    let Some(language) = GuestLanguage::of(path) else { return Vec::new() };
    let source = encoding::decode_lossy(blob.bytes());
    match language {
        GuestLanguage::Python => {
            let names = python_modules(&source).into_iter().filter(|name| !name.is_empty());
            names.flat_map(|name| [format!("{name}.py"), name.to_owned()]).collect()
        }
        GuestLanguage::JavaScript => javascript_paths(&source)
            .filter_map(|import| folder::normalize(folder::split(path).0, import).ok())
            .collect(),
    }
}

/// Lists the paths that the file `importer` can bring in by importing `import_path`.
fn importable_paths(root: &Folder, import_path: String, importer: &str) -> Result<Vec<String>> {
    let is_package = GuestLanguage::of(importer) == Some(GuestLanguage::Python) && !import_path.ends_with(".py");
    if is_package { python_package(root, &import_path, 0) } else { Ok(vec![import_path]) }
}

/// Lists the folder `import_path` with the Python files and folders below it. Returns nothing if it is not a folder.
fn python_package(root: &Folder, import_path: &str, depth: usize) -> Result<Vec<String>> {
    let mut found = Vec::new();
    if depth < folder::MAX_DEPTH && root.dir.symlink_metadata(import_path).is_ok_and(|metadata| metadata.is_dir()) {
        found.push(import_path.to_owned());
        for name in root.list(import_path)?.iter().filter_map(|name| name.to_str()) {
            let inner = folder::join(import_path, name);
            if name.ends_with(".py") {
                found.push(inner);
            } else if !name.contains('.') {
                found.extend(python_package(root, &inner, depth + 1)?);
            }
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_way_to_import_in_python() {
        let source = "import a.x as y, b\r\n  from c.z import (q)\ntry: import d; import e\n# import no\nf = __import__('f')\nimportant = 1";
        assert_eq!(Vec::from_iter(python_modules(source)), ["a", "b", "c", "d", "e", "f"]);
    }

    #[test]
    fn finds_relative_paths_in_javascript() {
        let source = "import {a} from './a.js';\nimport \"../b.mjs\"; await import('./c.js'); import x from 'wasmeval'";
        assert_eq!(Vec::from_iter(javascript_paths(source)), ["./a.js", "../b.mjs", "./c.js"]);
    }
}
