//! The `judging` interface, and the call of an evaluator's `evaluate`.

use wasmtime::component::{ComponentType, Lift, LinkerInstance, Resource, ResourceType};

use super::{Bridge, define, give, halves};
use crate::evaluation::verdict::{Verdict, invalid};
use crate::sandbox::{Failure, Instance, State, Stop};

pub struct Request {
    pub seed: u128,
    /// A JSON object.
    pub params: String,
    pub split: &'static str,
}

impl Request {
    /// The contents of `/request.json`.
    pub fn to_json(&self) -> String {
        format!("{{\"seed\":{},\"params\":{},\"split\":\"{}\"}}\n", self.seed, self.params, self.split)
    }
}

#[derive(ComponentType, Lift)]
#[component(record)]
struct WitVerdict {
    pass: bool,
    score: Option<f64>,
    metrics: Vec<(String, f64)>,
    feedback: String,
    extra: Option<String>,
}

type This = (Resource<Request>,);

pub fn link(interface: &mut LinkerInstance<'_, State>) -> wasmtime::Result<()> {
    interface.resource("request", ResourceType::host::<Request>(), |_, _| Ok(()))?;
    define(interface, "[method]request.seed", |bridge: &mut Bridge, _, _: This| Ok((halves(bridge.request.seed),)))?;
    define(interface, "[method]request.params", |bridge: &mut Bridge, meter, _: This| {
        give(meter, &bridge.request.params)
    })?;
    define(interface, "[method]request.split", |bridge: &mut Bridge, meter, _: This| give(meter, bridge.request.split))
}

pub fn evaluate(evaluator: &mut Instance) -> Result<Verdict, Stop> {
    let function = evaluator.function::<This, (Result<WitVerdict, String>,)>("evaluate")?;
    match evaluator.call(function, (Resource::new_own(0),)) {
        Ok((Ok(WitVerdict { pass, score, metrics, feedback, extra }),)) => {
            Ok(Verdict { pass, score, metrics, feedback, extra, ..Verdict::default() })
        }
        Ok((Err(message),)) => Err(evaluator.fail(message).into()),
        Err(stop) => Err(oversized_is_invalid(stop)),
    }
}

pub fn oversized_is_invalid(stop: Stop) -> Stop {
    match stop {
        Stop::Failed(failure) if failure == Failure::oversized() => invalid(failure.message).into(),
        other => other,
    }
}
