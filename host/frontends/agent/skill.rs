//! Installs the `autoresearch` skill, which holds the instructions that teach an agent the experiment loop.

use std::fs;
use std::io::{self, Cursor, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::files::output;
use evaluation::files::stored::{ReadableBy, back_up, replace_users_file, write_error};
use evaluation::values::digest::Digest;
use evaluation::values::encoding;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::AgentPaths;

const TEXT: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/skill/SKILL.md"));
const FILE: &str = "autoresearch/SKILL.md";
/// The start of an installed skill's last line, which holds a checksum of the text above it. The checksum distinguishes
/// an older version, which may be replaced, from a copy that the user has edited.
const CHECKSUM_PREFIX: &str = "<!-- Installed by wasmeval, seal 1: ";

/// The result of installing the skill.
pub struct InstalledSkill {
    pub file: PathBuf,
    /// What happened: `installed`, `unchanged`, `updated` or `replaced`.
    pub action: &'static str,
    /// The path of the copy that was made of a replaced file.
    pub backup: Option<String>,
}

/// Writes the skill into an agent's folder. Without `force`, it replaces only an unedited copy of this skill.
pub fn install(paths: &AgentPaths, force: bool) -> Result<InstalledSkill> {
    let (file, current) = (paths.skill_file(FILE)?, with_checksum(TEXT));
    let (action, backup) = match read_existing(&file)?.map(|bytes| origin(&bytes, &current)) {
        None => ("installed", None),
        Some(SkillOrigin::ThisVersion) => return Ok(InstalledSkill { file, action: "unchanged", backup: None }),
        Some(SkillOrigin::OtherVersion) => ("updated", None),
        Some(_) if force => ("replaced", Some(back_up(&file)?.display().to_string())),
        Some(origin) => {
            let what =
                if origin == SkillOrigin::Edited { "was edited since it was installed" } else { "is another skill" };
            return Err(usage!("{} {what}; add --force to replace it, which keeps a copy", file.display()));
        }
    };
    replace_users_file(&file, current.as_bytes(), ReadableBy::Anyone)?;
    Ok(InstalledSkill { file, action, backup })
}

/// Writes the skill as a zip file. Without `force`, it replaces only an unedited zip of this skill. With `force`, it
/// backs up any other file and returns the backup's path.
pub fn write_zip(file: &Path, force: bool) -> Result<Option<PathBuf>> {
    let backup = match output::require_replaceable(file, "wasmeval's skill", is_unedited_zip) {
        Ok(()) => None,
        Err(error) if !file.is_file() => return Err(error),
        Err(_) if force => Some(back_up(file)?),
        Err(error) => return Err(usage!("{error}; --force replaces it, and keeps a copy")),
    };
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file(FILE, SimpleFileOptions::default().unix_permissions(0o644))?;
    archive.write_all(with_checksum(TEXT).as_bytes())?;
    replace_users_file(file, &archive.finish()?.into_inner(), ReadableBy::Anyone)?;
    Ok(backup)
}

fn is_unedited_zip(file: fs::File) -> bool {
    let Some(mut archive) = zip::ZipArchive::new(file).ok().filter(|archive| archive.len() == 1) else { return false };
    let mut skill = Vec::new();
    archive.by_name(FILE).is_ok_and(|entry| entry.take(1 << 20).read_to_end(&mut skill).is_ok())
        && matches!(origin(&skill, &with_checksum(TEXT)), SkillOrigin::ThisVersion | SkillOrigin::OtherVersion)
}

/// Where the contents of an existing skill file came from.
#[derive(PartialEq)]
enum SkillOrigin {
    ThisVersion,
    OtherVersion,
    /// wasmeval installed the file, and somebody has edited it since.
    Edited,
    /// The file is an unrelated skill with the same name.
    OtherSkill,
}

fn with_checksum(text: &str) -> String {
    format!("{text}\n{CHECKSUM_PREFIX}{} -->\n", Digest::of(text.as_bytes()))
}

fn origin(installed: &[u8], current: &str) -> SkillOrigin {
    // Git may have changed the line endings of a copy that is committed to a project.
    let installed = encoding::decode(installed).unwrap_or_default().replace("\r\n", "\n");
    match installed.rsplit_once(&format!("\n{CHECKSUM_PREFIX}")) {
        _ if installed == current || installed == TEXT => SkillOrigin::ThisVersion,
        Some((text, _)) if with_checksum(text) == installed => SkillOrigin::OtherVersion,
        Some(_) => SkillOrigin::Edited,
        None => SkillOrigin::OtherSkill,
    }
}

fn read_existing(file: &Path) -> Result<Option<Vec<u8>>> {
    match file.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Ok(found) if !found.is_file() => Err(usage!("{} is not a file; move it away", file.display())),
        _ => fs::read(file).map(Some).map_err(|error| write_error(file, &error)),
    }
}
