//! Turns files into something that the sandbox can run.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::cancel::Cancel;
use crate::folder::Folder;
use crate::sandbox::{Instance, Launch, Limits, Program, Sandbox, Shape, Stop};
use crate::tree::{Blob, Tree};

/// An evaluator, a candidate or a mutator: a few files in memory, of which one is run.
#[derive(Clone, Debug, Default)]
pub struct Guest {
    pub(crate) files: Tree,
    /// The path in `files` of what is run. A candidate that is only read has none.
    pub(crate) entry: Option<String>,
}

impl Guest {
    /// A guest of one file. The extension of `name` says what it is.
    pub fn new(name: &str, contents: impl Into<Vec<u8>>) -> Self {
        Self::with_entry(Tree::default().with_file(name, Blob::new(contents)), name)
    }

    /// Reads a file, or a folder of plain files.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (folder, name) = Folder::holding(path.as_ref())?;
        let files = folder.read_tree(&name)?;
        Ok(if folder.is_file(&name) { Self::with_entry(files, &name) } else { Self { files, entry: None } })
    }

    pub(crate) fn with_entry(files: Tree, entry: &str) -> Self {
        Self { files, entry: Some(entry.to_owned()) }
    }

    /// The file to run, unless it is plain data.
    fn program(&self) -> Option<(&str, &Blob)> {
        let entry = self.entry.as_deref()?;
        let blob = self.files.file(entry)?;
        let extension = entry.rsplit_once('.').map_or(String::new(), |(_, extension)| extension.to_lowercase());
        (matches!(extension.as_str(), "wasm" | "wat") || blob.bytes().starts_with(b"\0asm")).then_some((entry, blob))
    }
}

/// A guest whose code is compiled and linked.
#[derive(Clone)]
pub struct Runnable {
    pub program: Arc<Program>,
    /// The path of its entry, as the guest sees it.
    pub path: String,
}

impl Runnable {
    /// None for a guest that is plain files. `mount` is where the guest will find its own.
    pub fn prepare(
        sandbox: &Sandbox,
        guest: &Guest,
        mount: &str,
        limits: &Limits,
        cancel: &Cancel,
    ) -> Result<Option<Self>, Stop> {
        let Some((entry, wasm)) = guest.program() else {
            return Ok(None);
        };
        let program = sandbox.load(wasm, limits, cancel).map_err(|stop| stop.about(entry))?;
        Ok(Some(Self { program, path: format!("/{mount}/{entry}") }))
    }

    pub fn start(&self, launch: Launch) -> Result<Instance, Stop> {
        Instance::new(&self.program, launch)
    }

    /// Whether it runs once from start to end, and has no functions to call.
    pub fn is_command(&self) -> bool {
        self.program.shape == Shape::Command
    }

    /// The word for it in the WIT interface.
    pub fn form(&self) -> &'static str {
        match self.program.shape {
            Shape::Command => "command",
            Shape::Component => "component",
            Shape::Module => "module",
        }
    }
}
