//! Implements the WIT interface `judging`, and calls the `evaluate` export of an evaluator that is a component.

use wasmtime::component::{ComponentType, Lift, LinkerInstance, Resource, ResourceType};

use super::{Bridge, define, return_text, split_seed};
use crate::evaluate::verdict::{Verdict, invalid};
use crate::sandbox::{GuestFailure, GuestStop, Instance, StoreData};

/// The inputs that an evaluator is given besides its files.
pub struct EvaluationRequest {
    pub seed: u128,
    /// The parameters, as the text of a JSON object.
    pub params: String,
    pub split: &'static str,
}

impl EvaluationRequest {
    /// Returns the contents of `/request.json`.
    pub fn to_json(&self) -> String {
        format!("{{\"seed\":{},\"params\":{},\"split\":\"{}\"}}\n", self.seed, self.params, self.split)
    }
}

/// The verdict that a component's `evaluate` returns.
#[derive(ComponentType, Lift)]
#[component(record)]
struct WitVerdict {
    pass: bool,
    score: Option<f64>,
    metrics: Vec<(String, f64)>,
    feedback: String,
    extra: Option<String>,
}

type RequestArgument = (Resource<EvaluationRequest>,);

pub fn link(interface: &mut LinkerInstance<'_, StoreData>) -> wasmtime::Result<()> {
    interface.resource("request", ResourceType::host::<EvaluationRequest>(), |_, _| Ok(()))?;
    define(interface, "[method]request.seed", |bridge: &mut Bridge, _, _: RequestArgument| {
        Ok((split_seed(bridge.request.seed),))
    })?;
    define(interface, "[method]request.params", |bridge: &mut Bridge, meter, _: RequestArgument| {
        return_text(meter, &bridge.request.params)
    })?;
    define(interface, "[method]request.split", |bridge: &mut Bridge, meter, _: RequestArgument| {
        return_text(meter, bridge.request.split)
    })
}

pub fn evaluate(evaluator: &mut Instance) -> Result<Verdict, GuestStop> {
    let function = evaluator.function::<RequestArgument, (Result<WitVerdict, String>,)>("evaluate")?;
    match evaluator.call(function, (Resource::new_own(0),)) {
        Ok((Ok(WitVerdict { pass, score, metrics, feedback, extra }),)) => {
            Ok(Verdict { pass, score, metrics, feedback, extra, ..Verdict::default() })
        }
        Ok((Err(message),)) => Err(evaluator.fail(message).into()),
        Err(stop) => Err(oversized_is_invalid(stop)),
    }
}

/// Reclassifies a message that was too large as an invalid verdict.
pub fn oversized_is_invalid(stop: GuestStop) -> GuestStop {
    match stop {
        GuestStop::Failed(failure) if failure == GuestFailure::oversized() => invalid(failure.message).into(),
        other => other,
    }
}
