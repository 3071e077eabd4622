//! The most that a mission may ask for. Only the user's own settings can raise it.

use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;

use super::user::UserSettings;
use crate::error::usage;
use crate::mission::Mission;
use crate::sandbox::Limits;
use crate::text::grouped;

pub const DEFAULTS: Limits = Limits {
    fuel: 50_000_000_000_000,
    memory: 4 << 30,
    timeout: Duration::from_secs(3600),
    compile_timeout: Duration::from_secs(600),
};

/// Refuses a limit above its ceiling. It is not lowered, since the scores would then be others.
pub fn admit(mission: &Mission) -> Result<()> {
    let (UserSettings { ceilings: set, .. }, file) = UserSettings::read(mission.user_settings.as_deref())?;
    let (asked, most) = (&mission.settings.limits, set.over(DEFAULTS));
    let time = |time: Duration| humantime::format_duration(time).to_string();
    let checks = mission.settings.checks.as_ref().and_then(|checks| checks.timeout);
    let timeouts = mission.settings.build.timeouts().chain(checks).chain(mission.settings.mutator.timeout);
    let builds = timeouts.map(|timeout| Limits { timeout, ..most });
    for asked in [asked.evaluator(), asked.candidate(), asked.mutator()].into_iter().chain(builds) {
        let excesses = [
            (asked.fuel > most.fuel).then(|| ("fuel", grouped(asked.fuel), grouped(most.fuel))),
            (asked.memory > most.memory)
                .then(|| ("memory", ByteSize(asked.memory).to_string(), ByteSize(most.memory).to_string())),
            (asked.timeout > most.timeout).then(|| ("timeout", time(asked.timeout), time(most.timeout))),
            (asked.compile_timeout > most.compile_timeout)
                .then(|| ("compile_timeout", time(asked.compile_timeout), time(most.compile_timeout))),
        ];
        if let Some((name, asked, most)) = excesses.into_iter().flatten().next() {
            let settings = mission.label();
            return Err(usage!(
                "{settings} has a `{name}` of {asked}, over your ceiling of {most}; lower it, or raise `{name}` under [ceilings] in {file}"
            ));
        }
    }
    Ok(())
}
