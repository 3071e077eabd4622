//! Converts files between their bytes in a checkout and their bytes in git, by asking git.

use std::collections::HashMap;

use anyhow::{Context, Result};
use evaluation::control::error::usage;
use evaluation::files::tree::Blob;

use super::program::{fields, git, nul_separated, run, try_run};
use super::{ObjectId, Repo};

/// What git's attributes say about one path.
#[derive(Clone, Copy, Default)]
pub(super) struct FileAttributes {
    /// The name of an attribute, if one is set, that makes git run a program or change the file's encoding.
    pub unsupported: Option<&'static str>,
    converts_line_endings: bool,
    /// Whether `eol` dictates the line ending of the checked-out file.
    fixes_line_ending: bool,
    /// Whether `ident` is set, which makes git expand `$Id$`.
    expands_id: bool,
}

const ATTRIBUTES: [&str; 6] = ["filter", "working-tree-encoding", "text", "crlf", "eol", "ident"];

impl Repo {
    /// Returns the attributes of each path. They are cached, so git is asked about each path only once.
    pub(super) fn attributes<'a>(&self, paths: &[&'a str]) -> Result<HashMap<&'a str, FileAttributes>> {
        let mut cache = self.attributes.borrow_mut();
        let unknown: Vec<_> = paths.iter().copied().filter(|path| !cache.contains_key(*path)).collect();
        if !unknown.is_empty() {
            let mut command = git(&self.root.path);
            let output =
                run(command.args(["check-attr", "--stdin", "-z"]).args(ATTRIBUTES), &nul_separated(unknown.clone()))?;
            // Each attribute comes as a path, a name and a value.
            let values: Vec<_> = fields(&output).skip(2).step_by(3).collect();
            for (path, [filter, encoding, text, crlf, eol, ident]) in unknown.iter().zip(values.as_chunks().0) {
                let is_set = |value: &[u8]| !matches!(value, b"unspecified" | b"unset");
                let text = if *text == b"unspecified" { crlf } else { text };
                let is_text = is_set(text) || is_set(eol) || self.config.converts_line_endings();
                let attributes = FileAttributes {
                    unsupported: [filter, encoding]
                        .into_iter()
                        .position(|value| is_set(value))
                        .map(|at| ATTRIBUTES[at]),
                    converts_line_endings: is_text && *text != b"unset",
                    fixes_line_ending: is_set(eol),
                    expands_id: is_set(ident),
                };
                cache.insert((*path).to_owned(), attributes);
            }
        }
        Ok(paths.iter().map(|path| (*path, cache.get(*path).copied().unwrap_or_default())).collect())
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
        // The conversion depends on what is already staged, so the files are added to a copy of the index.
        let scratch = tempfile::tempdir()?;
        let index = scratch.path().join("index");
        self.copy_index(&index)?;
        let mut command = git(&self.root.path);
        command.env("GIT_INDEX_FILE", &index).args(["update-index", "--add", "--replace", "-z", "--stdin"]);
        try_run(&mut command, &nul_separated(files.iter().map(|(path, _)| *path)))?
            .map_err(|stderr| usage!("git cannot store a file in scope, saying: {stderr}"))?;
        let index = self.open_index(&index)?;
        for (path, blob) in files {
            let entry = index.get_path(path.as_ref(), 0).with_context(|| format!("git did not store {path}"))?;
            *blob = self.blob(ObjectId(entry.id))?;
        }
        Ok(())
    }

    /// Returns the bytes to write at `path` for the blob `stored`. If git accepts either line ending, the result uses
    /// the line ending of the file that is there now.
    pub(super) fn convert_for_checkout(&self, path: &str, stored: ObjectId) -> Result<Blob> {
        let (blob, attributes) = (self.blob(stored)?, self.attributes(&[path])?[path]);
        if !attributes.converts() {
            return Ok(blob);
        }
        let mut command = git(&self.root.path);
        let converted =
            run(command.args(["cat-file", "--filters", &format!("--path={path}"), &stored.to_string()]), b"")?;
        let is_plain_text = !blob.bytes().iter().any(|byte| matches!(byte, b'\r' | 0));
        let allows_either_ending = attributes.converts_line_endings && !attributes.fixes_line_ending && is_plain_text;
        let Some(present) =
            self.root.read(path).ok().filter(|file| allows_either_ending && file.bytes().contains(&b'\n'))
        else {
            return Ok(Blob::new(converted));
        };
        let mut cleaned = [(path, present.clone())];
        self.convert_for_storing(&mut cleaned)?;
        let has_crlf = present.bytes().contains(&b'\r') && !cleaned[0].1.bytes().contains(&b'\r');
        let lines: Vec<_> =
            converted.split(|byte| *byte == b'\n').map(|it| it.strip_suffix(b"\r").unwrap_or(it)).collect();
        Ok(Blob::new(lines.join(if has_crlf { &b"\r\n"[..] } else { b"\n" })))
    }
}

impl FileAttributes {
    fn converts(self) -> bool {
        self.unsupported.is_none() && (self.converts_line_endings || self.expands_id)
    }
}
