//! The edits of a proposal, and the checks that they must pass before they are stored.

use std::collections::BTreeMap;

use evaluation::files::folder::{self, MAX_BYTES, MAX_DEPTH, MAX_FILES};
use evaluation::files::tree::{Blob, Tree};
use evaluation::values::text;

use super::regions;

/// The new contents of files by path, where `None` deletes the file.
pub type Edits = BTreeMap<String, Option<Blob>>;

/// Returns `parent` with `edits` applied. Fails if the edits change nothing, exceed a limit, cannot be stored in git,
/// or change text outside the editable regions.
pub fn apply(parent: &Tree, edits: &Edits) -> Result<Tree, String> {
    let shown = |path: &str| text::one_line(path, 100);
    if let Some(path) = edits.keys().find(|path| !is_plain_path(path)) {
        return Err(format!("the proposal names `{}`, which is not a plain relative path", shown(path)));
    } else if edits.iter().all(|(path, blob)| parent.file(path).map(Blob::bytes) == blob.as_ref().map(Blob::bytes)) {
        return Err("the proposal changes nothing".into());
    }
    let mut files: BTreeMap<String, Blob> =
        parent.files().into_iter().filter(|(path, _)| !edits.contains_key(path)).collect();
    files.extend(edits.iter().filter_map(|(path, blob)| Some((path.clone(), blob.clone()?))));
    let clash = files.keys().flat_map(|path| folder::ancestors(path)).find(|folder| files.contains_key(*folder));
    if let Some(path) = clash {
        return Err(format!("the proposal makes `{}` both a file and a folder", shown(path)));
    } else if files.len() > MAX_FILES || files.values().map(|blob| blob.bytes().len() as u64).sum::<u64>() > MAX_BYTES {
        return Err("the proposal takes the files in scope past 1 GiB or 100,000 files".into());
    }
    let files = files.into_iter().collect();
    regions::check(parent, &files).map(|()| files)
}

fn is_plain_path(path: &str) -> bool {
    let is_plain = |name: &str| {
        // Some file systems treat names such as `.git.` and `GIT~1` as `.git`, so git refuses them.
        let stem = name.split(':').next().unwrap_or(name).trim_end_matches(['.', ' ']).to_lowercase();
        let stem: String = stem.chars().filter(char::is_ascii).collect();
        let is_odd = |character: char| character.is_control() || character == '\\';
        !matches!(name, "" | "." | "..")
            && name.len() <= 255
            && !name.contains(is_odd)
            && !matches!(&*stem, ".git" | "git~1")
    };
    path.len() <= 1024 && path.split('/').count() <= MAX_DEPTH && path.split('/').all(is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply_one(path: &str, contents: Option<&str>) -> Result<Vec<String>, String> {
        let parent = Tree::default().with_file("a", Blob::new("old"));
        let files = apply(&parent, &Edits::from([(path.to_owned(), contents.map(Blob::new))]))?;
        Ok(files.files().into_iter().map(|(path, _)| path).collect())
    }

    #[test]
    fn edits_add_and_remove_files() {
        assert_eq!(apply_one("b/c", Some("new")).unwrap(), ["a", "b/c"]);
        assert!(apply_one("a", None).unwrap().is_empty());
    }

    #[test]
    fn what_git_cannot_hold_is_refused() {
        for path in ["../a", "/a", "b//c", "b/", "a/b", "x\0y", "b\\c", ".git./config", "GIT~1/x", ".g\u{200c}it/x"] {
            assert!(apply_one(path, Some("new")).is_err(), "{path:?}");
        }
        assert_eq!(apply_one("a", Some("old")).unwrap_err(), "the proposal changes nothing");
        assert_eq!(apply_one("absent", None).unwrap_err(), "the proposal changes nothing");
    }
}
