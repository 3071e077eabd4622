//! The flags that choose a run's mutator.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::environment;
use crate::digest::Digest;
use crate::error::usage;
use crate::mission::Mission;
use crate::mission::search::mutators::{self, Choice};
use crate::mutator::Mutator;
use crate::stored;

#[derive(clap::Args)]
pub struct MutatorArgs {
    /// Ask this model for changes, in place of the mission's mutator. Its key is in OPENAI_API_KEY or
    /// ANTHROPIC_API_KEY
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The model's server, such as http://localhost:8080/v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
}

impl MutatorArgs {
    /// `earlier` is the choice of the run that is resumed, or else the default.
    pub fn choose(&self, mission: &mut Mission, earlier: Choice) -> Result<(Box<dyn Mutator>, Choice)> {
        // Not parsed by clap, whose error would repeat a URL with a password in it.
        let typed = self.base_url.as_deref().map(str::parse).transpose();
        let typed = typed.map_err(|fault| usage!("--base-url: {fault}"))?;
        let choice = Choice { model: self.model.clone().or(earlier.model), base_url: typed.or(earlier.base_url) };
        if let Some(url) = &choice.base_url {
            let (folder, receipt) = receipt(mission, &choice)?;
            if self.base_url.is_some() {
                let written = stored::create_private(&folder).and_then(|()| std::fs::write(&receipt, ""));
                written.with_context(|| format!("cannot write {}", receipt.display()))?;
            } else if !receipt.exists() {
                return Err(usage!(
                    "the run was started with --base-url {url}; if you trust that server, give it again"
                ));
            }
        }
        Ok((mutators::choose(mission, &choice)?, choice))
    }
}

/// A file that shows that this user typed the choice, and its folder. A ledger may be somebody else's.
fn receipt(mission: &Mission, choice: &Choice) -> Result<(PathBuf, PathBuf)> {
    let (location, choice) = (mission.location(), serde_json::to_vec(choice)?);
    let folder = environment::cache_folder()?.join("endpoints");
    let file = folder.join(Digest::of_parts([location.as_os_str().as_encoded_bytes(), &choice]).to_string());
    Ok((folder, file))
}
