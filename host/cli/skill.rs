//! `skill`: puts the instructions for agents where an agent finds them.

use std::fs;
use std::io::{self, Cursor, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::agents::{Agent, Reach};
use super::{Exit, Session, render};
use crate::digest::Digest;
use crate::error::usage;
use crate::stored::{Readers, replace_users_file, unwritable};
use crate::text;

const TEXT: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/skill/SKILL.md"));
const FILE: &str = "autoresearch/SKILL.md";
/// The last line of an installed skill. It tells an older copy, which may go, from an edited one.
const SEAL: &str = "<!-- Installed by wasmeval, seal 1: ";

#[derive(clap::Subcommand)]
pub enum SkillCommand {
    /// Install the skill `autoresearch` for an agent, and print that agent's MCP settings
    #[command(after_help = "\
Examples:
  wasmeval skill install
  wasmeval skill install codex --project")]
    Install {
        #[arg(default_value = "claude", ignore_case = true)]
        agent: Agent,
        /// For this repository, not for you in every repository
        #[arg(long)]
        project: bool,
        /// Replace somebody else's skill of that name, or one that was edited. A copy of it is kept
        #[arg(long)]
        force: bool,
    },
    /// Write the skill as a zip file, to upload
    Zip {
        #[arg(default_value = "autoresearch.zip")]
        file: PathBuf,
        /// Replace the file if it has other contents
        #[arg(long)]
        force: bool,
    },
}

pub fn skill(session: &Session, command: SkillCommand) -> Result<Exit> {
    match command {
        SkillCommand::Install { agent, project, force } => {
            install(session, agent, if project { Reach::project()? } else { Reach::personal()? }, force)
        }
        SkillCommand::Zip { file, force } => zip(session, &file, force),
    }
}

fn install(session: &Session, agent: Agent, reach: Reach, force: bool) -> Result<Exit> {
    let file = agent.skills(&reach).join(FILE);
    if let Reach::Project(root) = &reach {
        refuse_a_way_out(root, &file)?;
    }
    let sealed = seal(TEXT);
    let (action, backup) = match existing(&file)?.map(|bytes| author(&bytes, &sealed)) {
        None => ("installed", None),
        Some(Author::ThisVersion) => ("unchanged", None),
        Some(Author::OtherVersion) => ("updated", None),
        Some(_) if force => ("replaced", Some(back_up(&file)?)),
        Some(author) => {
            let what = if author == Author::Editor { "was edited since it was installed" } else { "is another skill" };
            return Err(usage!("{} {what}; add --force to replace it, which keeps a copy", file.display()));
        }
    };
    if action != "unchanged" {
        replace_users_file(&file, sealed.as_bytes(), Readers::Anyone)?;
    }
    let mcp = agent.mcp_settings(&reach, session.allow_native);
    session.terminal.result(
        &json!({"action": action, "path": file.to_string_lossy(), "backup": backup, "mcp": mcp}),
        || {
            let backup = backup.as_ref().map(|backup| format!(" The earlier one is now {backup}.")).unwrap_or_default();
            format!(
                "The skill for {} is {action}: {}.{backup}\n\n\
             It works through the command line alone. For the MCP tools too, {}:\n\n{}\n\n{}",
                agent.name(),
                render::path(&file),
                mcp.file.as_ref().map_or_else(|| "run".into(), |file| format!("merge this into {file}")),
                mcp.text.trim_end(),
                mcp.note.unwrap_or_default()
            )
        },
    );
    Ok(Exit::Success)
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

/// A cloned repository could bring a link, to have files written elsewhere.
pub fn refuse_a_way_out(root: &Path, file: &Path) -> Result<()> {
    // A link to nothing counts too, since writing through it would create its target.
    let deepest = file.ancestors().find(|path| path.symlink_metadata().is_ok());
    if deepest.and_then(|path| path.canonicalize().ok()).is_some_and(|real| real.starts_with(root)) {
        return Ok(());
    }
    Err(usage!("a link leads {} out of the project; remove the link, or install without --project", file.display()))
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

fn zip(session: &Session, file: &Path, force: bool) -> Result<Exit> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file(FILE, SimpleFileOptions::default().unix_permissions(0o644))?;
    archive.write_all(seal(TEXT).as_bytes())?;
    let archive = archive.finish()?.into_inner();
    if !force && existing(file)?.is_some_and(|earlier| earlier != archive) {
        return Err(usage!("{} exists; name another file, or add --force to replace it", file.display()));
    }
    replace_users_file(file, &archive, Readers::Anyone)?;
    session.terminal.result(&json!({"path": file.to_string_lossy()}), || {
        format!("Wrote {}. The agent that gets it needs `wasmeval` on its PATH.", file.display())
    });
    Ok(Exit::Success)
}
