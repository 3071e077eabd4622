//! Profiles a compiled candidate, to show which functions used its fuel.
//!
//! The profile comes from a second evaluation, on a copy of the candidate with more fuel checks. So profiling
//! cannot change the verdict, and evaluations without a profile do not pay for it. The second run behaves like the
//! first, because an evaluation is a pure function and the extra checks use no fuel.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use serde::Serialize;

use super::{Evaluation, Host, Report, judge};
use crate::guest::{PrepareOptions, Runnable};
use crate::sandbox::{MAX_FRAMES, Outcome, ProfileData};
use crate::values::text::with_commas;

const MAX_FUNCTIONS: usize = 200;

/// The limits on wall time are multiplied by this for the profiled copy, which is slower.
const TIMEOUT_FACTOR: u32 = 4;

/// A cell in which an evaluation stores its profile. Once it is filled, later evaluations skip profiling.
pub type ProfileSlot = Arc<OnceLock<Profile>>;

/// A candidate's fuel by function, or the reason why it could not be profiled.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Profile {
    Taken(FuelTable),
    Missing { unavailable: String },
}

/// The functions that used the most fuel, with notes on how reliable the figures are.
#[derive(Clone, Debug, Serialize)]
pub struct FuelTable {
    /// Whether all fuel was counted. If not, the functions' figures are estimates.
    pub exact: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub samples: Option<u64>,
    /// The functions, ordered by their own fuel with the largest first.
    pub functions: Vec<FunctionFuel>,
    pub notes: Vec<String>,
}

/// One row of a [`FuelTable`]. The shares are fractions of all the profiled fuel.
#[derive(Clone, Debug, Serialize)]
pub struct FunctionFuel {
    /// The function's name, which is untrusted text from the guest.
    pub name: String,
    pub fuel: u64,
    pub share: f64,
    pub fuel_with_callees: u64,
    pub share_with_callees: f64,
}

impl Profile {
    pub fn missing(reason: impl Into<String>) -> Self {
        Self::Missing { unavailable: reason.into() }
    }
}

impl Host {
    /// Runs the evaluation again under the profiler. `report` is the result of the first run.
    pub(super) fn profile(
        &self,
        evaluation: &Evaluation,
        evaluator: &Runnable,
        candidate: Option<&Runnable>,
        report: &Report,
    ) -> Result<Profile> {
        let other_kind = match candidate.map(Runnable::form) {
            None => Some("plain files"),
            Some("python") => Some("Python"),
            Some("javascript") => Some("JavaScript"),
            Some(_) => None,
        };
        if let Some(kind) = other_kind {
            return Ok(Profile::missing(format!("profiles are for compiled candidates, and this one is {kind}")));
        } else if report.cost.candidate.fuel == 0 {
            return Ok(Profile::missing("the candidate burnt no fuel"));
        }
        let mut again = evaluation.clone();
        let limits = &mut again.candidate_limits;
        limits.compile_timeout = limits.compile_timeout.saturating_mul(TIMEOUT_FACTOR);
        if report.outcome != Outcome::Timeout {
            limits.timeout = limits.timeout.saturating_mul(TIMEOUT_FACTOR);
            again.limits.timeout = again.limits.timeout.saturating_mul(TIMEOUT_FACTOR);
        }
        let (repeated, data) = self.sandbox.profiling(|sandbox| {
            let options =
                PrepareOptions { sandbox, ..self.prepare_options("candidate", &again.candidate_limits, &again.cancel) };
            Runnable::prepare(&again.candidate, &options).map(|candidate| judge(&again, evaluator, candidate))
        })?;
        Ok(match repeated {
            Ok(repeated) => Profile::Taken(FuelTable::new(data, report, &repeated?)),
            Err(stop) => Profile::missing(format!("the profiled copy of {}", stop.into_failure()?.message)),
        })
    }
}

impl FuelTable {
    fn new(data: ProfileData, report: &Report, repeated: &Report) -> Self {
        let notes = notes(&data, report, repeated);
        let share = |fuel: u64| (fuel as f64 / data.fuel.max(1) as f64 * 1e4).round() / 1e4;
        let functions = data.functions.into_iter().take(MAX_FUNCTIONS).map(|function| FunctionFuel {
            name: function.name,
            fuel: function.fuel,
            share: share(function.fuel),
            fuel_with_callees: function.fuel_with_callees,
            share_with_callees: share(function.fuel_with_callees),
        });
        Self { exact: data.samples.is_none(), samples: data.samples, functions: functions.collect(), notes }
    }
}

fn notes(data: &ProfileData, report: &Report, repeated: &Report) -> Vec<String> {
    let mut notes = Vec::new();
    let cost = report.cost.candidate.fuel;
    if repeated.outcome == Outcome::Timeout {
        notes.push("the profiled run timed out, so this covers only its start and will not repeat".into());
    } else if (repeated.outcome, repeated.cost.candidate.fuel) != (report.outcome, cost) {
        let (outcome, fuel) = (repeated.outcome.name(), with_commas(repeated.cost.candidate.fuel));
        notes.push(format!("the profiled run went differently: it ended as {outcome}, at {fuel} fuel"));
    } else if cost.saturating_sub(data.fuel) > cost / 10 + 1000 {
        // The gap is too large to come from sampling or rounding.
        notes.push("an instance that traps costs its whole limit; this shows only the fuel that it burnt".into());
    }
    if data.has_deep_stacks {
        notes.push(format!("figures with callees leave out calls that were more than {MAX_FRAMES} deep"));
    }
    let nameless: u64 =
        data.functions.iter().filter(|function| function.is_nameless).map(|function| function.fuel).sum();
    if nameless > data.fuel / 4 {
        notes.push(
            "the wasm lacks function names; build it without `strip = true` (Rust), `-s` (C) or `-ldflags=-s` (Go)"
                .into(),
        );
    }
    notes
}
