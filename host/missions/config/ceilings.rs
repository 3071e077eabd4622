//! The highest limits that a mission may ask for. Only the user's own settings can raise these ceilings.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use evaluation::control::error::usage;
use evaluation::sandbox::Limits;
use evaluation::values::text::with_commas;

use super::settings::Settings;
use super::user::UserSettings;

pub const DEFAULTS: Limits =
    Limits::new(50_000_000_000_000, 4 << 30, Duration::from_secs(3600), Duration::from_secs(600));

/// Fails if a limit in `settings` is above its ceiling. Lowering the limit silently would change the scores.
///
/// `label` names the mission's settings in errors, and `user_settings` is the folder of the user's `config.toml`.
pub fn require_within(settings: &Settings, label: &str, user_settings: Option<&Path>) -> Result<()> {
    let (UserSettings { ceilings: user_ceilings, .. }, file) = UserSettings::read(user_settings)?;
    let (asked, ceiling) = (&settings.limits, user_ceilings.over(DEFAULTS));
    let time = |time: Duration| humantime::format_duration(time).to_string();
    let checks = settings.checks.as_ref().and_then(|checks| checks.timeout);
    let timeouts = settings.build.timeouts().chain(checks).chain(settings.mutator.timeout);
    let commands = timeouts.map(|timeout| ceiling.with_timeout(timeout));
    for asked in [asked.evaluator(), asked.candidate(), asked.mutator()].into_iter().chain(commands) {
        let excesses = [
            (asked.fuel > ceiling.fuel).then(|| ("fuel", with_commas(asked.fuel), with_commas(ceiling.fuel))),
            (asked.memory > ceiling.memory)
                .then(|| ("memory", ByteSize(asked.memory).to_string(), ByteSize(ceiling.memory).to_string())),
            (asked.timeout > ceiling.timeout).then(|| ("timeout", time(asked.timeout), time(ceiling.timeout))),
            (asked.compile_timeout > ceiling.compile_timeout)
                .then(|| ("compile_timeout", time(asked.compile_timeout), time(ceiling.compile_timeout))),
        ];
        if let Some((name, asked, ceiling)) = excesses.into_iter().flatten().next() {
            return Err(usage!(
                "{label} has a `{name}` of {asked}, over your ceiling of {ceiling}; lower it, or raise `{name}` under [ceilings] in {file}"
            ));
        }
    }
    Ok(())
}
