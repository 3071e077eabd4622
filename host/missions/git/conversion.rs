//! Converts files between their bytes in a checkout and their bytes in git, by asking git.

use std::collections::HashMap;

use anyhow::{Context, Result};
use evaluation::control::error::usage;
use evaluation::files::tree::Blob;

use super::program::{ask, attempt, fields, git, list};
use super::{ObjectId, Repo};

/// What git's attributes say about one path.
#[derive(Clone, Copy, Default)]
pub(super) struct FileAttributes {
    /// An attribute for which git would run a program or change the encoding.
    pub unsupported: Option<&'static str>,
    converts_line_endings: bool,
    /// Whether `eol` says which line ending a checkout has.
    fixes_line_ending: bool,
    expands_id: bool,
}

const NAMES: [&str; 6] = ["filter", "working-tree-encoding", "text", "crlf", "eol", "ident"];

impl Repo {
    /// Git is asked once about each path.
    pub(super) fn attributes<'a>(&self, paths: &[&'a str]) -> Result<HashMap<&'a str, FileAttributes>> {
        let mut known = self.attributes.borrow_mut();
        let unknown: Vec<_> = paths.iter().copied().filter(|path| !known.contains_key(*path)).collect();
        if !unknown.is_empty() {
            let mut command = git(&self.root.path);
            let answer = ask(command.args(["check-attr", "--stdin", "-z"]).args(NAMES), &list(unknown.clone()))?;
            // Each attribute comes as a path, a name and a value.
            let values: Vec<_> = fields(&answer).skip(2).step_by(3).collect();
            for (path, [filter, encoding, text, crlf, eol, ident]) in unknown.iter().zip(values.as_chunks().0) {
                let is_set = |value: &[u8]| !matches!(value, b"unspecified" | b"unset");
                let text = if *text == b"unspecified" { crlf } else { text };
                let is_text = is_set(text) || is_set(eol) || self.config.converts_line_endings();
                let attributes = FileAttributes {
                    unsupported: [filter, encoding].into_iter().position(|value| is_set(value)).map(|at| NAMES[at]),
                    converts_line_endings: is_text && *text != b"unset",
                    fixes_line_ending: is_set(eol),
                    expands_id: is_set(ident),
                };
                known.insert((*path).to_owned(), attributes);
            }
        }
        Ok(paths.iter().map(|path| (*path, known.get(*path).copied().unwrap_or_default())).collect())
    }

    /// Replaces each file's bytes from the disk by those that `git add` would store.
    pub(super) fn convert_for_storing(&self, files: &mut [(&str, Blob)]) -> Result<()> {
        let may_change = |bytes: &[u8]| bytes.contains(&b'\r') || bytes.windows(4).any(|word| word == b"$Id:");
        let mut files: Vec<_> = files.iter_mut().filter(|(_, blob)| may_change(blob.bytes())).collect();
        let attributes = self.attributes(&files.iter().map(|(path, _)| *path).collect::<Vec<_>>())?;
        files.retain(|(path, _)| attributes[path].converts());
        if files.is_empty() {
            return Ok(());
        }
        // What git stores depends on what the index has, so the files are added to a copy of that.
        let scratch = tempfile::tempdir()?;
        let index = scratch.path().join("index");
        self.copy_index(&index)?;
        let mut command = git(&self.root.path);
        command.env("GIT_INDEX_FILE", &index).args(["update-index", "--add", "--replace", "-z", "--stdin"]);
        attempt(&mut command, &list(files.iter().map(|(path, _)| *path)))?
            .map_err(|complaint| usage!("git cannot store a file in scope, saying: {complaint}"))?;
        let index = self.open_index(&index)?;
        for (path, blob) in files {
            let entry = index.get_path(path.as_ref(), 0).with_context(|| format!("git did not store {path}"))?;
            *blob = self.blob(ObjectId(entry.id))?;
        }
        Ok(())
    }

    /// The bytes to write for `stored` at `path`. Where git accepts either line ending, the file that is
    /// there now keeps the one that it has.
    pub(super) fn convert_for_checkout(&self, path: &str, stored: ObjectId) -> Result<Blob> {
        let (blob, attributes) = (self.blob(stored)?, self.attributes(&[path])?[path]);
        if !attributes.converts() {
            return Ok(blob);
        }
        let mut command = git(&self.root.path);
        let by_git = ask(command.args(["cat-file", "--filters", &format!("--path={path}"), &stored.to_string()]), b"")?;
        let is_plain_text = !blob.bytes().iter().any(|byte| matches!(byte, b'\r' | 0));
        let is_free = attributes.converts_line_endings && !attributes.fixes_line_ending && is_plain_text;
        let Some(present) = self.root.read(path).ok().filter(|file| is_free && file.bytes().contains(&b'\n')) else {
            return Ok(Blob::new(by_git));
        };
        let mut cleaned = [(path, present.clone())];
        self.convert_for_storing(&mut cleaned)?;
        let has_crlf = present.bytes().contains(&b'\r') && !cleaned[0].1.bytes().contains(&b'\r');
        let lines: Vec<_> =
            by_git.split(|byte| *byte == b'\n').map(|it| it.strip_suffix(b"\r").unwrap_or(it)).collect();
        Ok(Blob::new(lines.join(if has_crlf { &b"\r\n"[..] } else { b"\n" })))
    }
}

impl FileAttributes {
    fn converts(self) -> bool {
        self.unsupported.is_none() && (self.converts_line_endings || self.expands_id)
    }
}
