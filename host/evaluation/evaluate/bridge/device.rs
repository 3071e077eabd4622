//! The protocol of `/dev/candidate`, through which an evaluator that is a WASI command calls the candidate. Each
//! request and each reply is one line of JSON.

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::Bridge;
use super::candidates::InstanceLimits;
use crate::sandbox::{FuelMeter, GuestFailure, GuestStop, Outcome};
use crate::values::text;

/// One line from the evaluator, which asks to start an instance, call a function or run the candidate as a command.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DeviceRequest<'a> {
    call: Option<String>,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
    start: Option<bool>,
    run: Option<Vec<String>>,
    stdin: Option<String>,
    fuel: Option<u64>,
    memory: Option<u64>,
}

/// Carries out one request, and returns the reply without its newline.
pub fn exchange(bridge: &mut Bridge, line: &[u8], meter: &mut FuelMeter) -> Result<Vec<u8>, GuestStop> {
    // A malformed line stops the evaluator. An error reply could be mistaken for a failure of the candidate.
    let malformed = |why: &str| -> GuestStop {
        let line = text::one_line(&String::from_utf8_lossy(&line[..line.len().min(400)]), 100);
        let example = r#"{"call":"f","args":[1,2]}"#;
        Outcome::Error.because(format!("wrote `{line}` to /dev/candidate: {why}; write lines like {example}")).into()
    };
    bridge.candidates.accept();
    let request: DeviceRequest<'_> = serde_json::from_slice(line).map_err(|error| malformed(&error.to_string()))?;
    let limits = InstanceLimits { fuel: request.fuel, memory: request.memory };
    let starts = request.start == Some(true);
    if !starts && request.run.is_none() && (limits.fuel.is_some() || limits.memory.is_some()) {
        return Err(malformed("limits go with `start` or `run`"));
    }
    if starts {
        if let Some(previous) = bridge.device_instance.take() {
            bridge.candidates.end(previous, meter);
        }
        bridge.device_instance = Some(bridge.candidates.start(limits, meter)?);
    }
    let reply = match (request.call, request.run) {
        (Some(function), None) => {
            let arguments = request.args.map_or("[]", RawValue::get);
            if !arguments.starts_with('[') {
                return Err(malformed("`args` is not an array"));
            }
            call(bridge, function, arguments, meter)?
        }
        (None, Some(arguments)) => run(bridge, arguments, request.stdin.unwrap_or_default(), limits, meter)?,
        (None, None) if starts => Ok(br#"{"ok":null,"fuel":0}"#.to_vec()),
        _ => return Err(malformed("it needs one of `call`, `start` and `run`")),
    };
    Ok(reply
        .unwrap_or_else(|failure| json!({"error": failure.kind.name(), "message": failure.message}).to_string().into()))
}

type DeviceReply = Result<Result<Vec<u8>, GuestFailure>, GuestStop>;

fn call(bridge: &mut Bridge, function: String, arguments: &str, meter: &mut FuelMeter) -> DeviceReply {
    let handle = match bridge.device_instance {
        Some(handle) => handle,
        None => *bridge.device_instance.insert(bridge.candidates.start(InstanceLimits::default(), meter)?),
    };
    let before = bridge.candidates.usage(handle)?.fuel;
    let reply = bridge.candidates.call(handle, function, arguments.into(), meter)?;
    let fuel = bridge.candidates.usage(handle)?.fuel.saturating_sub(before);
    // The reply is valid JSON, so line breaks occur only between tokens and can be removed.
    Ok(reply.map(|value| {
        let value = value.trim_ascii().iter().copied().filter(|byte| !matches!(byte, b'\n' | b'\r'));
        br#"{"ok":"#.iter().copied().chain(value).chain(format!(r#","fuel":{fuel}}}"#).bytes()).collect()
    }))
}

fn run(
    bridge: &mut Bridge,
    arguments: Vec<String>,
    stdin: String,
    limits: InstanceLimits,
    meter: &mut FuelMeter,
) -> DeviceReply {
    Ok(bridge.candidates.run(arguments, stdin.into(), limits, meter)?.map(|exit| {
        let (stdout, stderr) = (String::from_utf8_lossy(&exit.stdout), String::from_utf8_lossy(&exit.stderr));
        json!({"ok": {"code": exit.code, "stdout": stdout, "stderr": stderr}, "fuel": exit.usage.fuel})
            .to_string()
            .into()
    }))
}
