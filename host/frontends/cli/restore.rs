//! `wasmeval restore` brings the files of a stored experiment back into the checkout.

use anyhow::Result;
use evaluation::values::text;
use missions::experiment::restore::{self, RestoreResult};
use serde_json::json;

use super::{Invocation, ProgramExit};

pub fn restore(invocation: &Invocation, number: u64) -> Result<ProgramExit> {
    let RestoreResult { files, differing } = restore::run(&invocation.mission()?, number)?;
    invocation.terminal.result(&json!({"experiment": number, "files": files, "differing": differing}), || {
        let mut out = match files.is_empty() {
            true => format!("The checkout has the changes of experiment {number} already."),
            false => format!("Restored from experiment {number}, and not committed: {}", files.join(", ")),
        };
        if !differing.is_empty() {
            out += &format!("\nIt was scored with another version of {}.", text::list_first_few(&differing));
        }
        out
    });
    Ok(ProgramExit::Success)
}
