//! The commands of `reflect` as tools. They take no arguments, so an agent cannot send a conversation or
//! a key anywhere that its user has not chosen.

use anyhow::Result;
use serde_json::{Value, json};

use super::arguments::NoArguments;
use crate::mcp::{Answer, Call};
use crate::reflect::{Choices, Means, cycle, daemon, rulebook};

const CYCLES: u64 = 10;

pub fn once(call: &Call, _: NoArguments) -> Result<Answer> {
    with_means(call, |means| Ok(json!(cycle::once(means, &Choices::default())?)))
}

pub fn rules(call: &Call, _: NoArguments) -> Result<Answer> {
    with_means(call, |means| Ok(json!(rulebook::list(means.memory, None)?)))
}

pub fn scores(call: &Call, _: NoArguments) -> Result<Answer> {
    with_means(call, |means| Ok(json!({"cycles": cycle::latest(means.memory, CYCLES)?})))
}

pub fn start(call: &Call, _: NoArguments) -> Result<Answer> {
    with_means(call, |means| {
        daemon::prepare(means, &Choices::default()).and_then(|()| daemon::start(means.memory))?;
        Ok(json!(daemon::status(means.memory)?))
    })
}

pub fn stop(call: &Call, _: NoArguments) -> Result<Answer> {
    with_means(call, |means| Ok(json!({"stopped": daemon::stop(means.memory)?})))
}

fn with_means(call: &Call, work: impl FnOnce(Means<'_>) -> Result<Value>) -> Result<Answer> {
    let (memory, host) = (&(call.setting.memory)()?, &(call.setting.host)()?);
    let fields = work(Means { memory, host, cancel: &call.cancel, tell: &*call.progress })?;
    Ok(Answer { prose: None, fields, warnings: Vec::new() })
}
