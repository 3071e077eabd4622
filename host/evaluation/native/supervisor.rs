//! The process between wasmeval and a native command, which sees to it that nothing survives.
//!
//! Its stdin is a socket to the runner. When that closes, even because wasmeval was killed, it ends
//! the command. On Linux it adopts orphans, so it also finds a daemon that left the process group.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, getpid, kill_process, kill_process_group, wait};
use serde::{Deserialize, Serialize};

use super::confinement::{AllowedPaths, LandlockRules};
use super::shell;

/// The hidden subcommand that leads to [`serve`].
pub const SUBCOMMAND: &str = "supervise-command";

#[derive(Serialize, Deserialize)]
pub(super) struct SupervisorRequest {
    pub command: String,
    pub prefers_bash: bool,
    pub access: Option<AllowedPaths>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum SupervisorMessage {
    Started { group: i32 },
    Exited(i32),
    Signalled(i32),
}

/// The command inherits the folder, the environment, stdout and stderr.
pub fn serve() -> Result<()> {
    let line = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut order = String::new();
    BufReader::new(&line).read_line(&mut order)?;
    let group = start(&serde_json::from_str(&order)?)?;
    // The runner may be gone, and the command must be ended all the same.
    let tell = |news: SupervisorMessage| serde_json::to_vec(&news).map(|news| drop((&line).write_all(&news)));
    tell(SupervisorMessage::Started { group: group.as_raw_pid() })?;

    let hang_up = line
        .try_clone()
        .and_then(|mut line| std::thread::Builder::new().spawn(move || io::copy(&mut line, &mut io::sink())));
    let status = wait_for(group, || hang_up.as_ref().is_ok_and(|listener| !listener.is_finished()));
    end_all(group);
    let signal = status.and_then(WaitStatus::terminating_signal).unwrap_or(Signal::KILL.as_raw());
    Ok(tell(
        status
            .and_then(WaitStatus::exit_status)
            .map_or(SupervisorMessage::Signalled(signal), SupervisorMessage::Exited),
    )?)
}

/// Short at first, so that a quick command is not kept waiting.
pub(super) fn poll_interval(started: Instant) -> Duration {
    (started.elapsed() / 32).clamp(Duration::from_micros(500), Duration::from_millis(10))
}

fn start(order: &SupervisorRequest) -> Result<Pid> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(getpid())).context("cannot adopt orphans")?;
    let mut shell = shell::command(&order.command, order.prefers_bash);
    shell.stdin(Stdio::null());
    let rules = order.access.as_ref().map(LandlockRules::new).transpose().context("cannot set up Landlock")?;
    let enter = move || {
        // A session is a process group that also has no terminal to type into.
        rustix::process::setsid()?;
        rules.as_ref().map_or(Ok(()), LandlockRules::enforce)
    };
    // SAFETY: this process has one thread so far, so the fork can inherit no lock that is held.
    unsafe { shell.pre_exec(enter) };
    Ok(Pid::from_child(&shell.spawn().context("cannot start a shell")?))
}

/// Reaps orphans as they end. None if the command is no longer wanted before it does.
fn wait_for(command: Pid, is_wanted: impl Fn() -> bool) -> Option<WaitStatus> {
    let started = Instant::now();
    while is_wanted() {
        match wait(WaitOptions::NOHANG).ok()? {
            Some((ended, status)) if ended == command => return Some(status),
            Some(_) => {}
            None => std::thread::sleep(poll_interval(started)),
        }
    }
    None
}

/// Each process that is killed hands its children to this one, until there are none.
fn end_all(group: Pid) {
    let _ = kill_process_group(group, Signal::KILL);
    while let Ok(reaped) = wait(WaitOptions::NOHANG) {
        if reaped.is_none() {
            // A child's id cannot be given to another process until it is reaped here.
            children().for_each(|child| _ = kill_process(child, Signal::KILL));
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

fn children() -> impl Iterator<Item = Pid> {
    let itself = getpid().as_raw_pid().to_string();
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let process = Pid::from_raw(entry.file_name().to_str()?.parse::<u32>().ok()?.try_into().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The name in brackets may hold anything. After it come the state and the parent.
        let after_name = stat.rsplit(|byte| *byte == b')').next()?;
        (str::from_utf8(after_name).ok()?.split_whitespace().nth(1)? == itself).then_some(process)
    })
}
