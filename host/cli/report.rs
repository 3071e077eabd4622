//! `report`.

use anyhow::Result;

use super::{Exit, Session};

#[derive(clap::Args)]
pub struct ReportArgs {}

pub fn report(_: &Session, _: ReportArgs) -> Result<Exit> {
    anyhow::bail!("`report` is not built yet")
}
