//! The flags that choose a run's mutator.

use anyhow::Result;
use evaluation::control::error::usage;
use missions::mission::Mission;
use missions::model::{BaseUrl, TypedUrlProof};
use missions::search::mutators::MutatorFlags;

use super::environment;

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
    /// Combines these flags with the `earlier` flags of a run that is being resumed. An earlier URL is used only if the
    /// user once typed it on this machine.
    pub fn over(&self, mission: &Mission, earlier: MutatorFlags) -> Result<MutatorFlags> {
        let typed = base_url(self.base_url.as_deref())?;
        let flags = MutatorFlags { model: self.model.clone().or(earlier.model), base_url: typed.or(earlier.base_url) };
        if let Some(url) = &flags.base_url {
            let proof =
                TypedUrlProof::new(&environment::cache_folder()?, &mission.location(), flags.model.as_deref(), url);
            if self.base_url.is_some() {
                proof.write()?;
            } else if !proof.exists() {
                return Err(usage!(
                    "the run was started with --base-url {url}; if you trust that server, give it again"
                ));
            }
        }
        Ok(flags)
    }
}

/// Parses `--base-url`. clap is not used for this, because its error would print a URL that may hold a password.
pub fn base_url(flag: Option<&str>) -> Result<Option<BaseUrl>> {
    flag.map(str::parse).transpose().map_err(|fault| usage!("--base-url: {fault}"))
}
