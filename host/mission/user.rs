//! The user's own `config.toml`, which no repository can write.

use anyhow::Result;
use serde::Deserialize;

use super::Mission;
use super::settings::{self, SomeLimits};
use crate::error::usage;
use crate::model::Entries;

const FILE: &str = "config.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserSettings {
    #[serde(rename = "version")]
    _version: Option<u32>,
    pub ceilings: SomeLimits,
    pub models: Entries,
}

impl UserSettings {
    /// The settings, and their file's name in errors.
    pub fn read(mission: &Mission) -> Result<(Self, String)> {
        let path = mission.user_settings.as_ref().map(|folder| folder.join(FILE));
        let file =
            path.as_ref().map_or_else(|| format!("$WASMEVAL_CONFIG_DIR/{FILE}"), |path| path.display().to_string());
        match path.filter(|path| path.exists()).map(std::fs::read) {
            None => Ok((Self::default(), file)),
            Some(Err(error)) => Err(usage!("cannot read {file}: {error}; mend it or remove it")),
            Some(Ok(bytes)) => Ok((settings::parse_versioned(&bytes, &file)?, file)),
        }
    }
}
