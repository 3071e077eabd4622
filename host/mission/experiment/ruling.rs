//! Decides whether an attempt is kept, and says why.

use anyhow::{Context, Result};

use super::{Attempt, Lab};
use crate::error::usage;
use crate::history::{Decision, HoldoutAnswer, Line};
use crate::mission::judging::measuring::Measurement;
use crate::mission::judging::noise;
use crate::mission::judging::policy::{Best, significant, why_not_a_pass};
use crate::text;

/// What an agent asks for, once it has seen the measurement.
#[derive(Clone, Debug)]
pub enum Wish {
    Keep,
    /// Also if it only equals the best, for this reason.
    KeepEqual(String),
    Discard,
}

/// What becomes of an attempt, and why.
pub struct Ruling {
    pub decision: Decision,
    pub reason: String,
    pub(super) equal_because: Option<String>,
    pub(super) holdout: Option<HoldoutAnswer>,
}

impl Lab<'_> {
    /// What the policy decides.
    fn decide(&self, line: &Line, attempt: &Attempt) -> (Decision, String) {
        let Measurement { report, samples } = match (&attempt.result, attempt.parent) {
            (Ok(measurement), _) => measurement,
            (Err(reason), Some(_)) => return (Decision::Discard, reason.clone()),
            (Err(reason), None) => return (Decision::Baseline, reason.clone()),
        };
        if let Some(earlier) = attempt.provenance.repeats {
            return (Decision::Discard, format!("it repeats experiment {earlier}, and was not evaluated again"));
        } else if attempt.parent.is_some() {
            return self.mission.settings.keep().decide(Best::of(line), report, samples.as_ref());
        }
        let occasion = if line.experiments == 0 { &line.segment.reason } else { "the best so far, measured again" };
        let reason = match samples.as_ref().map(|samples| (samples.scores.len(), noise::spread(samples))) {
            _ if !report.pass => format!("{occasion}, but {}", why_not_a_pass(report)),
            None => occasion.to_owned(),
            Some((count, 0.0)) => format!("{occasion}; {count} measurements show no noise"),
            Some((count, spread)) => {
                let share = report
                    .score
                    .filter(|score| *score != 0.0)
                    .map(|score| significant(100.0 * spread / score.abs(), 2));
                let share = share.map(|share| format!(" ({share}%)")).unwrap_or_default();
                format!(
                    "{occasion}; {count} measurements have a standard deviation of {}{share}",
                    significant(spread, 2)
                )
            }
        };
        (Decision::Baseline, reason)
    }

    /// Asks the policy, and for a keep the holdout. A wish can turn a keep down, but never gets one for
    /// a failure or a loss.
    pub fn rule(&mut self, branch: &str, attempt: &Attempt) -> Result<Ruling> {
        let line = self.journal.state().lines.get(branch).context("the branch has no segment")?;
        let (decision, reason) = self.decide(line, attempt);
        let on_search = reason.clone();
        let mut is_as_good = attempt.result.as_ref().is_ok_and(|Measurement { report, samples }| {
            self.mission.settings.keep().is_as_good(Best::of(line), report, samples.as_ref())
        });
        let (mut decision, mut reason, mut equal_because) = match (decision, &attempt.wish) {
            (Decision::Keep, Some(Wish::Discard)) => {
                (Decision::Discard, format!("it was given up, although {reason}"), None)
            }
            (Decision::Discard, Some(Wish::KeepEqual(why))) if is_as_good && !why.trim().is_empty() => {
                let why = text::one_line(why, 300);
                (Decision::Keep, format!("{reason}, and it is kept on request: {why}"), Some(why))
            }
            _ => (decision, reason, None),
        };
        let holdout = if decision == Decision::Keep { self.consult_holdout(&attempt.snapshot, branch)? } else { None };
        match holdout {
            Some(HoldoutAnswer::Passed) => reason += ", and it holds up on the holdout",
            Some(HoldoutAnswer::Refused) => {
                reason = format!("the holdout refused it, although {on_search}");
                (decision, equal_because, is_as_good) = (Decision::Discard, None, false);
            }
            None => {}
        }
        if decision == Decision::Discard && matches!(attempt.wish, Some(Wish::Keep | Wish::KeepEqual(_))) {
            let or_else = if is_as_good { ", or give a reason to keep an equal score" } else { "" };
            return Err(usage!("this cannot be kept: {reason}. Nothing was changed; discard it{or_else}"));
        }
        Ok(Ruling { decision, reason, equal_because, holdout })
    }
}
