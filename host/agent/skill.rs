//! The skill `autoresearch`: the instructions that teach an agent the loop.

use std::fs;
use std::io::{self, Cursor, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::Site;
use crate::digest::Digest;
use crate::error::usage;
use crate::stored::{Readers, replace_users_file, unwritable};
use crate::text;

const TEXT: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/skill/SKILL.md"));
const FILE: &str = "autoresearch/SKILL.md";
/// The last line of an installed skill. It tells an older copy, which may go, from an edited one.
const SEAL: &str = "<!-- Installed by wasmeval, seal 1: ";

pub struct Installed {
    pub file: PathBuf,
    /// `installed`, `unchanged`, `updated` or `replaced`.
    pub action: &'static str,
    /// Where the file that was replaced is now.
    pub backup: Option<String>,
}

/// Without `force`, only an unedited skill of wasmeval's own is replaced.
pub fn install(site: &Site, force: bool) -> Result<Installed> {
    let (file, sealed) = (site.skill_file(FILE)?, seal(TEXT));
    let (action, backup) = match existing(&file)?.map(|bytes| author(&bytes, &sealed)) {
        None => ("installed", None),
        Some(Author::ThisVersion) => return Ok(Installed { file, action: "unchanged", backup: None }),
        Some(Author::OtherVersion) => ("updated", None),
        Some(_) if force => ("replaced", Some(back_up(&file)?)),
        Some(author) => {
            let what = if author == Author::Editor { "was edited since it was installed" } else { "is another skill" };
            return Err(usage!("{} {what}; add --force to replace it, which keeps a copy", file.display()));
        }
    };
    replace_users_file(&file, sealed.as_bytes(), Readers::Anyone)?;
    Ok(Installed { file, action, backup })
}

pub fn write_zip(file: &Path, force: bool) -> Result<()> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file(FILE, SimpleFileOptions::default().unix_permissions(0o644))?;
    archive.write_all(seal(TEXT).as_bytes())?;
    let archive = archive.finish()?.into_inner();
    if !force && existing(file)?.is_some_and(|earlier| earlier != archive) {
        return Err(usage!("{} exists; name another file, or add --force to replace it", file.display()));
    }
    replace_users_file(file, &archive, Readers::Anyone)
}

#[derive(PartialEq)]
enum Author {
    ThisVersion,
    OtherVersion,
    Editor,
    Stranger,
}

fn seal(text: &str) -> String {
    format!("{text}\n{SEAL}{} -->\n", Digest::of(text.as_bytes()))
}

fn author(installed: &[u8], sealed: &str) -> Author {
    // Git may have changed the line ends of a project's copy.
    let installed = text::decode(installed).unwrap_or_default().replace("\r\n", "\n");
    match installed.rsplit_once(&format!("\n{SEAL}")) {
        _ if installed == sealed || installed == TEXT => Author::ThisVersion,
        Some((text, _)) if seal(text) == installed => Author::OtherVersion,
        Some(_) => Author::Editor,
        None => Author::Stranger,
    }
}

fn existing(file: &Path) -> Result<Option<Vec<u8>>> {
    match file.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Ok(found) if !found.is_file() => Err(usage!("{} is not a file; move it away", file.display())),
        _ => fs::read(file).map(Some).map_err(|error| unwritable(file, &error)),
    }
}

fn back_up(file: &Path) -> Result<String> {
    let mut backup = file.with_added_extension("bak");
    while backup.symlink_metadata().is_ok() {
        backup.add_extension("bak");
    }
    fs::copy(file, &backup).map_err(|error| unwritable(&backup, &error))?;
    Ok(backup.display().to_string())
}
