//! The highest limits that a mission may ask for. Only the user's own settings can raise these ceilings.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use evaluation::control::error::usage;
use evaluation::sandbox::Limits;
use evaluation::values::text::grouped;

use super::settings::Settings;
use super::user::UserSettings;

pub const DEFAULTS: Limits =
    Limits::new(50_000_000_000_000, 4 << 30, Duration::from_secs(3600), Duration::from_secs(600));

/// Fails if a limit in `settings` is above its ceiling. Lowering the limit silently would change the scores.
///
/// `label` names the mission's settings in errors, and `user_settings` is the folder of the user's `config.toml`.
pub fn admit(settings: &Settings, label: &str, user_settings: Option<&Path>) -> Result<()> {
    let (UserSettings { ceilings: set, .. }, file) = UserSettings::read(user_settings)?;
    let (asked, most) = (&settings.limits, set.over(DEFAULTS));
    let time = |time: Duration| humantime::format_duration(time).to_string();
    let checks = settings.checks.as_ref().and_then(|checks| checks.timeout);
    let timeouts = settings.build.timeouts().chain(checks).chain(settings.mutator.timeout);
    let builds = timeouts.map(|timeout| most.with_timeout(timeout));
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
            return Err(usage!(
                "{label} has a `{name}` of {asked}, over your ceiling of {most}; lower it, or raise `{name}` under [ceilings] in {file}"
            ));
        }
    }
    Ok(())
}
