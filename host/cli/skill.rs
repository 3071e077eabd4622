//! `skill`.

use anyhow::Result;

use super::{Exit, Session};

#[derive(clap::Subcommand)]
pub enum SkillCommand {
    Install,
}

pub fn skill(_session: &Session, _command: SkillCommand) -> Result<Exit> {
    anyhow::bail!("the skill is not built yet")
}
