//! Offers the `reflect` commands as tools. They take no arguments, so an agent cannot send a conversation or an API key
//! anywhere that its user has not chosen.

use anyhow::Result;
use serde_json::{Value, json};

use super::arguments::NoArguments;
use crate::mcp::{ToolAnswer, ToolCall};
use crate::reflect::{ReflectContext, RememberedFlags, cycle, daemon, rulebook};

/// How many of the latest cycles `reflect_scores` lists.
const CYCLES: u64 = 10;

pub fn once(call: &ToolCall, _: NoArguments) -> Result<ToolAnswer> {
    with_means(call, |means| Ok(json!(cycle::once(means, &RememberedFlags::default())?)))
}

pub fn rules(call: &ToolCall, _: NoArguments) -> Result<ToolAnswer> {
    with_means(call, |means| Ok(json!(rulebook::list(means.memory, None)?)))
}

pub fn scores(call: &ToolCall, _: NoArguments) -> Result<ToolAnswer> {
    with_means(call, |means| Ok(json!({"cycles": cycle::latest(means.memory, CYCLES)?})))
}

pub fn start(call: &ToolCall, _: NoArguments) -> Result<ToolAnswer> {
    with_means(call, |means| {
        daemon::prepare(means, &RememberedFlags::default()).and_then(|()| daemon::start(means.memory))?;
        Ok(json!(daemon::status(means.memory)?))
    })
}

pub fn stop(call: &ToolCall, _: NoArguments) -> Result<ToolAnswer> {
    with_means(call, |means| Ok(json!({"stopped": daemon::stop(means.memory)?})))
}

fn with_means(call: &ToolCall, work: impl FnOnce(ReflectContext<'_>) -> Result<Value>) -> Result<ToolAnswer> {
    let (memory, host) = (&(call.setting.memory)()?, &(call.setting.host)()?);
    let fields = work(ReflectContext { memory, host, cancel: &call.cancel, tell: &*call.progress })?;
    Ok(ToolAnswer { prose: None, fields, warnings: Vec::new() })
}
