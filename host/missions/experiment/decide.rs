//! Decides whether an attempt is kept, and says why. Nothing here reads or writes anything.

use evaluation::values::text;

use super::{Attempt, Refusal};
use crate::ledger::{BranchState, Decision, HoldoutAnswer};
use crate::measure::sampling::Measurement;
use crate::policy::{KeepRules, ScoreToBeat, noise, significant, why_not_a_pass};

/// The decision that an agent asks for, once it has seen the measurement.
#[derive(Clone, Debug)]
pub enum RequestedDecision {
    Keep,
    /// Keeps the attempt even if it only equals the best. The string is the agent's reason.
    KeepEqual(String),
    Discard,
}

/// The decision on an attempt, and the reason for it.
pub struct Judgement {
    pub decision: Decision,
    pub reason: String,
    /// The agent's reason, if the attempt is kept on request without a gain.
    pub equal_because: Option<String>,
    pub holdout: Option<HoldoutAnswer>,
    /// Whether the attempt is no worse than the best, so that [`RequestedDecision::KeepEqual`] could keep it.
    may_keep_equal: bool,
}

/// Applies the keep rules to an attempt. `holdout` is the holdout's answer, if the holdout was asked.
///
/// A request can turn a keep into a discard, but can never get a failure or a worse score kept.
pub fn decide(
    rules: &KeepRules,
    segment: &BranchState,
    attempt: &Attempt,
    holdout: Option<HoldoutAnswer>,
) -> Judgement {
    let (decision, reason) = by_policy(rules, segment, attempt);
    let may_keep_equal = attempt.result.as_ref().is_ok_and(|Measurement { report, samples }| {
        rules.is_as_good(ScoreToBeat::of(segment), report, samples.as_ref())
    });
    if holdout == Some(HoldoutAnswer::Refused) {
        let reason = format!("the holdout refused it, although {reason}");
        return Judgement { decision: Decision::Discard, reason, equal_because: None, holdout, may_keep_equal: false };
    }
    let (decision, mut reason, equal_because) = match (decision, &attempt.request) {
        (Decision::Keep, Some(RequestedDecision::Discard)) => {
            (Decision::Discard, format!("it was given up, although {reason}"), None)
        }
        (Decision::Discard, Some(RequestedDecision::KeepEqual(why))) if may_keep_equal && !why.trim().is_empty() => {
            let why = text::one_line(why, 300);
            (Decision::Keep, format!("{reason}, and it is kept on request: {why}"), Some(why))
        }
        _ => (decision, reason, None),
    };
    if holdout.is_some() {
        reason += ", and it holds up on the holdout";
    }
    Judgement { decision, reason, equal_because, holdout, may_keep_equal }
}

impl Judgement {
    /// Returns a refusal if `request` asks for a keep and the decision is a discard.
    pub fn refusal(&self, request: &RequestedDecision) -> Option<Refusal> {
        (self.decision == Decision::Discard && !matches!(request, RequestedDecision::Discard))
            .then(|| Refusal::NotBetter { reason: self.reason.clone(), may_keep_equal: self.may_keep_equal })
    }
}

/// Returns the decision and the reason that the rules give, before any request or the holdout is considered.
fn by_policy(rules: &KeepRules, line: &BranchState, attempt: &Attempt) -> (Decision, String) {
    let Measurement { report, samples } = match (&attempt.result, attempt.parent) {
        (Ok(measurement), _) => measurement,
        (Err(reason), Some(_)) => return (Decision::Discard, reason.clone()),
        (Err(reason), None) => return (Decision::Baseline, reason.clone()),
    };
    if let Some(earlier) = attempt.provenance.repeats {
        return (Decision::Discard, format!("it repeats experiment {earlier}, and was not evaluated again"));
    } else if attempt.parent.is_some() {
        return rules.decide(ScoreToBeat::of(line), report, samples.as_ref());
    }
    let occasion = if line.experiments == 0 { &line.segment.reason } else { "the best so far, measured again" };
    let reason = match samples.as_ref().map(|samples| (samples.scores.len(), noise::spread(samples))) {
        _ if !report.pass => format!("{occasion}, but {}", why_not_a_pass(report)),
        None => occasion.to_owned(),
        Some((count, 0.0)) => format!("{occasion}; {count} measurements show no noise"),
        Some((count, spread)) => {
            let share =
                report.score.filter(|score| *score != 0.0).map(|score| significant(100.0 * spread / score.abs(), 2));
            let share = share.map(|share| format!(" ({share}%)")).unwrap_or_default();
            format!("{occasion}; {count} measurements have a standard deviation of {}{share}", significant(spread, 2))
        }
    };
    (Decision::Baseline, reason)
}
