//! Everything that is derived from the ledger. A view can be deleted at any time.

mod decision_log;
pub mod report;
mod run_folders;
mod status;

use evaluation::evaluate::Report;
pub use run_folders::{MissionDescription, RunFolderLayout, RunFolders};
use serde_json::{Map, Value, json};
pub use status::MissionStatus;

use crate::ledger::Experiment;

/// A result as `eval` prints it. `untrusted` names the fields in which a guest has written text.
pub fn report_json(report: &Report) -> Value {
    let mut json = json!(report);
    let has_text = |field: &&str| json.get(field).is_some_and(|value| value != "");
    let untrusted: Vec<_> =
        ["feedback", "message", "extra", "printed", "checks"].into_iter().filter(has_text).collect();
    if !untrusted.is_empty() {
        json["untrusted"] = untrusted.into();
    }
    json
}

/// An experiment as `try`, `log` and `show` print it: the result of `eval`, with the decision.
pub fn experiment_json(experiment: &Experiment) -> Map<String, Value> {
    let Experiment { number, decision, reason, description, time, segment, run, iteration, parent, .. } = experiment;
    let result = experiment.result.as_ref().map_or_else(|| json!({"pass": false}), report_json);
    let record = json!({
        "decision": decision,
        "reason": reason,
        "experiment": number,
        "description": description,
        "time": time,
        "segment": segment,
        "run": run,
        "iteration": iteration,
        "parent": parent,
        "tree": experiment.tree,
        "attempt": experiment.attempt,
        "staged": experiment.staged,
        "commit": experiment.commit(),
        "samples": experiment.samples,
        "equal_because": experiment.equal_because,
        "holdout": experiment.holdout,
        "island": experiment.provenance.island,
        "repeats": experiment.provenance.repeats,
        "spent": experiment.provenance.spent,
    });
    let fields =
        [result, record].into_iter().filter_map(|part| if let Value::Object(part) = part { Some(part) } else { None });
    let mut fields: Map<_, _> = fields.flatten().filter(|(_, value)| !value.is_null()).collect();
    // A reason quotes what a guest said, and a mutator writes the description.
    if let Value::Array(untrusted) = fields.entry("untrusted").or_insert_with(|| json!([])) {
        untrusted.extend(["reason", "description"].map(Value::from));
    }
    fields
}
