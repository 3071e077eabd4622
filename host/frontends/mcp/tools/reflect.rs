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
    with_context(call, |context| Ok(json!(cycle::once(context, &RememberedFlags::default())?)))
}

pub fn rules(call: &ToolCall, _: NoArguments) -> Result<ToolAnswer> {
    with_context(call, |context| Ok(json!(rulebook::list(context.memory, None)?)))
}

pub fn scores(call: &ToolCall, _: NoArguments) -> Result<ToolAnswer> {
    with_context(call, |context| Ok(json!({"cycles": cycle::latest(context.memory, CYCLES)?})))
}

pub fn start(call: &ToolCall, _: NoArguments) -> Result<ToolAnswer> {
    with_context(call, |context| {
        daemon::prepare(context, &RememberedFlags::default()).and_then(|()| daemon::start(context.memory))?;
        Ok(json!(daemon::status(context.memory)?))
    })
}

pub fn stop(call: &ToolCall, _: NoArguments) -> Result<ToolAnswer> {
    with_context(call, |context| Ok(json!({"stopped": daemon::stop(context.memory)?})))
}

fn with_context(call: &ToolCall, work: impl FnOnce(ReflectContext<'_>) -> Result<Value>) -> Result<ToolAnswer> {
    let (memory, host) = (&(call.options.memory)()?, &(call.options.host)()?);
    let fields = work(ReflectContext { memory, host, cancel: &call.cancel, notify: &*call.progress })?;
    Ok(ToolAnswer { prose: None, fields, warnings: Vec::new() })
}
