//! What the process and its user provide: the cache, the compiler and signals.

use std::path::PathBuf;

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

use crate::cancel::Cancel;
use crate::error::usage;
use crate::evaluation::{Host, HostOptions};

/// `jobs` is 0 for a single evaluation, which a pool would only slow down.
pub fn host(jobs: usize) -> Result<Host> {
    // This name still leads to the running program after an upgrade has replaced its file.
    let itself = PathBuf::from("/proc/self/exe");
    let compiler =
        if itself.exists() { itself } else { std::env::current_exe().context("cannot find this program")? };
    Host::with_progress(
        HostOptions { compiler, jobs, ..HostOptions::new(cache_folder()?) },
        Some(super::terminal::setup_progress()),
    )
}

pub fn cache_folder() -> Result<PathBuf> {
    let folder = variable("WASMEVAL_CACHE_DIR")
        .or_else(|| Some(variable("XDG_CACHE_HOME").filter(|base| base.is_absolute())?.join("wasmeval")))
        .or_else(|| Some(std::env::home_dir()?.join(".cache/wasmeval")));
    folder.ok_or_else(|| usage!("there is no home folder for the cache; set WASMEVAL_CACHE_DIR"))
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Ctrl-C, SIGTERM and a closed terminal stop the work at a clean point.
pub fn cancel_on_signals() -> Result<Cancel> {
    let cancel = Cancel::default();
    // A second Ctrl-C ends the process at once. The next command recovers.
    flag::register_conditional_default(SIGINT, cancel.flag())?;
    for signal in [SIGINT, SIGTERM] {
        flag::register(signal, cancel.flag())?;
    }
    // Under `nohup` the terminal is meant to be outlived, and stdout is then not one.
    if std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        flag::register(SIGHUP, cancel.flag())?;
    }
    Ok(cancel)
}
