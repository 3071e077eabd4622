//! A session, as one call finds it: its files, its state and its mission.

mod experiments;
mod notes;
pub mod opencode_log;
pub mod pi_log;
mod place;
mod standing;
mod state;
pub mod target;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

pub use experiments::{Ran, Timeouts};
pub use place::Place;
pub use standing::Standing;
pub use state::{Failure, Logged, Run, State, Status};

use super::config::Config;
use super::layout::{LOG, Layout};
use super::log::Log;
use super::{Answer, Call, Dialect};
use crate::error::usage;
use crate::mission::{Mission, trial};
use crate::text;

pub struct Session<'a> {
    pub call: &'a Call,
    pub layout: Layout,
    pub log: Log,
    pub state: State,
    pub mission: Mission,
    state_file: PathBuf,
    _lock: File,
}

impl<'a> Session<'a> {
    /// Starts a segment from the files as they are.
    pub fn init(call: &'a Call, mut config: Config) -> Result<Self> {
        for (name, value) in [("name", &config.name), ("metric_name", &config.metric_name)] {
            if value.trim().is_empty() {
                return Err(usage!("`{name}` is empty; give one"));
            }
        }
        for text in [&mut config.command, &mut config.checks_command, &mut config.branch, &mut config.candidate] {
            text.take_if(|text| text.trim().is_empty());
        }
        let place = Place::find(call)?;
        let (lock, log) = (place.lock(call)?, Log::read(&place.layout)?);
        let earlier = State::load(&place.state_file).ok().flatten();
        let interrupted = earlier.filter(|state| state.config == config && state.is_mid_experiment());
        let under_way = interrupted.and_then(|state| {
            let mission = place.mission_of(call, &state).ok()?;
            Some((trial::last_kept(&mission).ok().flatten().filter(|kept| !kept.has_moved_on)?, mission, state.command))
        });
        let mut session = match under_way {
            Some((kept, mission, command)) => {
                let mut state = State::new(config, command, kept.tree);
                state.warn("an experiment is under way, so the baseline is the last keep and not your edit".into());
                Self::new(call, place, lock, log, state, mission)
            }
            None => Self::begin(call, place, lock, log, config)?,
        };
        session.open_log_segment()?;
        session.save()?;
        Ok(session)
    }

    /// For the start of a server. Commits that were made while none ran are the user's own work and no
    /// experiment, so they begin a segment, and no discard reverts them.
    pub fn take_in_commits(call: &'a Call) -> Result<()> {
        let place = Place::find(call)?;
        if !place.state_file.exists() {
            return Ok(());
        }
        // If another server is at work, the commits may be its agent's.
        let lock = File::create(place.state_file.with_extension("lock"))?;
        lock.try_lock()?;
        let Some(mut state) = State::load(&place.state_file)? else { return Ok(()) };
        let mut mission = place.mission_of(call, &state)?;
        let Some(kept) = trial::last_kept(&mission)?.filter(|kept| kept.has_moved_on) else { return Ok(()) };
        let is_elsewhere = mission.settings.branch.as_ref().is_some_and(|branch| *branch != kept.branch);
        let was_measured = state.measured.as_ref().is_some_and(|(_, measured)| measured.tree == kept.committed);
        if is_elsewhere || was_measured || state.new_segment {
            return Ok(());
        }
        mission.leave_out_untracked()?;
        state = State::new(state.config, state.command, trial::start(&mission)?);
        state.warn("files in scope were committed while no server ran, so they are the new baseline".into());
        Log::read(&place.layout)?.begin(&place.layout, &state.config)?;
        state.save(&place.state_file)
    }

    fn new(call: &'a Call, place: Place, lock: File, log: Log, state: State, mission: Mission) -> Self {
        let Place { layout, state_file, .. } = place;
        Self { call, layout, log, state, mission, state_file, _lock: lock }
    }

    /// The session that is under way, or else one that goes on from the log or the mission here.
    pub fn open(call: &'a Call) -> Result<Self> {
        let place = Place::find(call)?;
        let (lock, log) = (place.lock(call)?, Log::read(&place.layout)?);
        let mut session = match (place.state_of(&log)?, &log.config) {
            (Some(state), _) => {
                let mission = place.mission_of(call, &state)?;
                Self::new(call, place, lock, log, state, mission)
            }
            (None, Some(config)) => {
                let (config, file) = (config.clone(), place.layout.path(LOG));
                let mut session = Self::begin(call, place, lock, log, config)?;
                session.state.unverified = session.log.rows.len();
                session.state.warn(format!(
                    "this goes on from {file}, whose scores are unverified; the files as they are now are the baseline"
                ));
                session
            }
            (None, None) => {
                let named =
                    place.default_mission(call)?.map(|name| target::named_mission(&place.layout.folder.path, &name));
                let mission = named.transpose()?.flatten();
                let mission = mission.ok_or_else(|| usage!("there is no session here; call init_experiment first"))?;
                let mut session = Self::begin(call, place, lock, log, Config::of(&mission))?;
                session.state.new_segment = false;
                session
            }
        };
        if session.log.config.is_none() {
            session.open_log_segment()?;
        }
        session.save()?;
        Ok(session)
    }

    fn begin(call: &'a Call, place: Place, lock: File, log: Log, config: Config) -> Result<Self> {
        let command = config.command.clone().map_or_else(|| place.default_mission(call), |given| Ok(Some(given)))?;
        let mission = target::mission(&place.layout.folder.path, &config, command.as_deref(), true)?;
        let mission = (call.setting.equip)(mission)?;
        config.require_agreement(&mission)?;
        let mut state = State::new(config, command, trial::start(&mission)?);
        state.warnings.extend(mission.exposed_judges()?);
        Ok(Self::new(call, place, lock, log, state, mission))
    }

    /// Makes `command` the segment's benchmark.
    fn adopt(&mut self, command: &str) -> Result<()> {
        let is_untouched = trial::start(&self.mission)? == self.state.start;
        let mission = target::mission(&self.layout.folder.path, &self.state.config, Some(command), false)?;
        self.state.config.require_agreement(&mission)?;
        self.mission = (self.call.setting.equip)(mission)?;
        // What is in scope depends on the benchmark.
        if is_untouched {
            self.state.start = trial::start(&self.mission)?;
        }
        if let Some(warning) = self.mission.exposed_judges()? {
            self.state.warn(warning);
        }
        (self.state.command, self.state.new_segment, self.state.measured) = (Some(command.to_owned()), true, None);
        self.save()
    }

    fn open_log_segment(&mut self) -> Result<()> {
        self.log.begin(&self.layout, &self.state.config)?;
        self.state.unverified = 0;
        match self.layout.dialect {
            Dialect::Opencode => notes::create(&self.layout, &self.state.config, self.log.segment),
            Dialect::Pi => Ok(()),
        }
    }

    fn save(&self) -> Result<()> {
        self.state.save(&self.state_file)
    }

    /// A file outside the checkout that is this call's to use.
    pub fn scratch_file(&self) -> PathBuf {
        self.state_file.with_extension("input")
    }

    pub fn standing(&self) -> Result<Standing> {
        Standing::of(&self.state, &self.mission)
    }

    /// Warns if the agent gave another figure than the one that was measured.
    pub fn flag_claim(&mut self, name: &str, claimed: f64, measured: f64) {
        if (claimed - measured).abs() > 1e-9 * measured.abs() {
            let (name, claimed, measured) = (text::one_line(name, 60), text::number(claimed), text::number(measured));
            self.state.warn(format!("you gave {name} as {claimed}, but {measured} was measured, and that is logged"));
        }
    }

    /// Puts what was measured in the place of what was claimed.
    pub fn correct(&mut self, metrics: &mut BTreeMap<String, f64>, run: &Run) {
        for (name, claimed) in metrics {
            if let Some(measured) = run.metrics.get(name) {
                self.flag_claim(name, std::mem::replace(claimed, *measured), *measured);
            }
        }
    }

    /// The status to log, where the agent says `claimed`.
    pub fn status_of(&mut self, run: &Run, claimed: Status) -> Status {
        let status = run.status(claimed);
        if status != claimed {
            self.state.warn(format!("it is logged as `{}`, because {}", status.name(), run.reason));
        }
        status
    }

    /// The first seven digits of HEAD.
    pub fn commit(&self) -> Result<String> {
        let head = self.mission.repo()?.head_commit()?;
        Ok(head.map_or_else(String::new, |commit| commit.to_string().chars().take(7).collect()))
    }

    pub fn answer(mut self, prose: Option<String>, fields: Value) -> Result<Answer> {
        let warnings = std::mem::take(&mut self.state.warnings);
        self.save()?;
        Ok(Answer { prose, fields, warnings })
    }
}
