//! All that can be found before there is a session.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};
use evaluation::control::error::usage;
use evaluation::files::stored;
use missions::git::Repo;
use missions::mission::Mission;

use super::state::SessionState;
use super::target;
use crate::mcp::ToolCall;
use crate::mcp::log::PluginLog;
use crate::mcp::plugin_files::PluginFiles;

pub struct SessionPaths {
    pub layout: PluginFiles,
    pub repo: Repo,
    pub state_file: PathBuf,
}

impl SessionPaths {
    pub fn find(call: &ToolCall) -> Result<Self> {
        let layout = PluginFiles::find(&call.setting)?;
        let folder = layout.folder.path.canonicalize()?;
        let repo = Repo::discover(&folder)?;
        let repo =
            repo.ok_or_else(|| usage!("{} is not in a git repository; run `git init` there", folder.display()))?;
        Ok(Self { state_file: SessionState::path(&repo, &folder, layout.dialect), layout, repo })
    }

    /// Keeps other servers out until the call ends.
    pub(super) fn lock(&self, call: &ToolCall) -> Result<File> {
        let storage = self.state_file.parent().unwrap_or(&self.state_file);
        std::fs::create_dir_all(storage).with_context(|| format!("cannot create {}", storage.display()))?;
        let on_wait = || (call.progress)("waiting for another server's call");
        stored::wait_for_lock(&self.state_file.with_extension("lock"), &call.cancel, on_wait)
    }

    /// None also after a checkout or a pull that has brought the log of another session.
    pub fn state_of(&self, log: &PluginLog) -> Result<Option<SessionState>> {
        Ok(SessionState::load(&self.state_file)?.filter(|state| log.belongs_to(&state.config)))
    }

    pub fn mission_of(&self, call: &ToolCall, state: &SessionState) -> Result<Mission> {
        target::mission(call, &self.layout.folder.path, &state.config, state.command.as_deref())
    }

    /// The mission of a session that names no command.
    pub(super) fn default_mission(&self, call: &ToolCall) -> Result<Option<String>> {
        let folder = &self.layout.folder.path;
        let Some(name) = &call.setting.mission else { return Ok(target::is_mission(folder).then(|| ".".into())) };
        Mission::find(folder, Some(name), &call.setting.environment)?;
        Ok(Some(shlex::try_quote(name)?.into_owned()))
    }
}
