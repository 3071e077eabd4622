//! `check`.

use anyhow::Result;

use super::{Exit, Session};

#[derive(clap::Args)]
pub struct CheckArgs {}

pub fn check(_: &Session, _: CheckArgs) -> Result<Exit> {
    anyhow::bail!("`check` is not built yet")
}
