//! `wasmeval runtime` builds, exports and installs language runtimes.

use anyhow::Result;
use evaluation::guest::runtime::{Runtime, RuntimeCache};
use serde_json::json;

use super::args::RuntimeCommand;
use super::{Invocation, ProgramExit, environment};

pub fn runtime(invocation: &Invocation, command: RuntimeCommand) -> Result<ProgramExit> {
    let (host, cancel) = (environment::host(0)?, environment::cancel_on_signals()?);
    let or_all = |named: Vec<Runtime>| {
        Runtime::ALL.into_iter().filter(|runtime| named.is_empty() || named.contains(runtime)).collect()
    };
    let (runtimes, export_to): (Vec<Runtime>, _) = match command {
        RuntimeCommand::Build { runtimes } => (or_all(runtimes), None),
        RuntimeCommand::Export { file, runtimes } => (or_all(runtimes), Some(file)),
        RuntimeCommand::Install { file } => (host.runtimes.install(&file, &cancel)?, None),
    };
    export_to.as_deref().map_or(Ok(()), RuntimeCache::require_replaceable_export)?;
    runtimes.iter().try_for_each(|runtime| host.set_up(*runtime, &cancel))?;
    if let Some(file) = &export_to {
        host.runtimes.export(&runtimes, file)?;
    }
    let names: Vec<_> = runtimes.iter().map(|runtime| runtime.name()).collect();
    invocation.terminal.result(&json!({"runtimes": names}), || match export_to {
        Some(file) => format!("Wrote {} to {}.", names.join(", "), file.display()),
        None => format!("Ready: {}.", names.join(", ")),
    });
    Ok(ProgramExit::Success)
}
