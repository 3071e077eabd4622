//! Calls evaluators and mutators that are source code. Their runtime takes and returns JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::proposing::{FileChange, GuestProposal, MutatorContext};
use crate::evaluate::verdict::Verdict;
use crate::evaluate::{printed_verdict, reply};
use crate::guest::runtime::control;
use crate::sandbox::{GuestStop, Instance, Outcome};

pub fn evaluate(evaluator: &mut Instance, request: &str) -> Result<Verdict, GuestStop> {
    let verdict = control(evaluator, "evaluate", request).map_err(super::judging::oversized_is_invalid)?;
    // `null` means that the script has no `evaluate` function, and has printed its verdict like a command.
    if verdict == b"null" {
        return Ok(printed_verdict::parse(&evaluator.stdout().text(), &evaluator.stderr().text())?);
    }
    Ok(printed_verdict::from_json(&verdict)?)
}

/// Formats the JSON input of the runtime's `propose` command.
pub fn context_json(context: &MutatorContext) -> String {
    let MutatorContext { seed, params, goal, direction, iteration, parent, history, .. } = context;
    format!(
        r#"{{"seed":{seed},"params":{params},"goal":{},"direction":"{direction}","iteration":{iteration},"parent":{parent},"history":{history}}}"#,
        json!(goal)
    )
}

/// The JSON that the runtime's `propose` command returns.
#[derive(Deserialize)]
struct ProposalJson {
    #[serde(default)]
    description: String,
    files: Map<String, Value>,
}

pub fn propose(mutator: &mut Instance, context: &str) -> Result<GuestProposal, GuestStop> {
    let wrong = |why: String| {
        GuestStop::from(Outcome::Error.because(format!("expected a `description` and `files`, but the proposal {why}")))
    };
    let output = control(mutator, "propose", context)?;
    let json = reply::check(&output).map_err(wrong)?;
    let ProposalJson { description, files } =
        serde_json::from_str(json).map_err(|error| wrong(format!("does not fit: {error}")))?;
    let changes = files.into_iter().map(|(path, contents)| {
        let contents = match contents {
            Value::Null => None,
            Value::String(text) => Some(text.into_bytes()),
            other => {
                let bytes = other["$bytes"].as_str().and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
                Some(bytes.ok_or_else(|| wrong(format!("gives {path} neither text nor bytes")))?)
            }
        };
        Ok(FileChange { path, contents })
    });
    Ok(GuestProposal::new(description, changes.collect::<Result<_, GuestStop>>()?))
}
