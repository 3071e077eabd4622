//! The supervisor: a process between wasmeval and each native command, which ensures that no process of the command
//! outlives it.
//!
//! The supervisor stays outside the command's confinement, and its stdin is a socket to the runner. When that
//! socket closes, even because wasmeval was killed, the supervisor kills the command. On Linux it adopts orphans,
//! so it also finds a daemon that has left the process group.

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

/// The hidden subcommand that runs [`serve`].
pub const SUBCOMMAND: &str = "supervise-command";

/// The command that the runner asks the supervisor to run. It is sent as one line of JSON.
#[derive(Serialize, Deserialize)]
pub(super) struct SupervisorRequest {
    pub command: String,
    pub prefers_bash: bool,
    pub access: Option<AllowedPaths>,
}

/// What the supervisor reports to the runner about the command.
#[derive(Serialize, Deserialize)]
pub(super) enum SupervisorMessage {
    Started { group: i32 },
    Exited(i32),
    Signalled(i32),
}

/// Runs in the supervisor process: starts the requested command, waits for it, and kills whatever it leaves behind.
/// The command inherits the working folder, the environment, stdout and stderr.
pub fn serve() -> Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut request = String::new();
    BufReader::new(&socket).read_line(&mut request)?;
    let group = start(&serde_json::from_str(&request)?)?;
    // Write errors are ignored, because the command must be ended even if the runner is gone.
    let send =
        |message: SupervisorMessage| serde_json::to_vec(&message).map(|message| drop((&socket).write_all(&message)));
    send(SupervisorMessage::Started { group: group.as_raw_pid() })?;

    let hang_up = socket
        .try_clone()
        .and_then(|mut socket| std::thread::Builder::new().spawn(move || io::copy(&mut socket, &mut io::sink())));
    let status = wait_for(group, || hang_up.as_ref().is_ok_and(|listener| !listener.is_finished()));
    end_all(group);
    let signal = status.and_then(WaitStatus::terminating_signal).unwrap_or(Signal::KILL.as_raw());
    Ok(send(
        status
            .and_then(WaitStatus::exit_status)
            .map_or(SupervisorMessage::Signalled(signal), SupervisorMessage::Exited),
    )?)
}

/// Returns how long to sleep between polls. The interval starts short, so that a quick command is noticed quickly.
pub(super) fn poll_interval(started: Instant) -> Duration {
    (started.elapsed() / 32).clamp(Duration::from_micros(500), Duration::from_millis(10))
}

fn start(request: &SupervisorRequest) -> Result<Pid> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(getpid())).context("cannot adopt orphans")?;
    let mut shell = shell::command(&request.command, request.prefers_bash);
    shell.stdin(Stdio::null());
    let rules = request.access.as_ref().map(LandlockRules::new).transpose().context("cannot set up Landlock")?;
    let enter = move || {
        // A new session gives the command its own process group, and no terminal to inject input into.
        rustix::process::setsid()?;
        rules.as_ref().map_or(Ok(()), LandlockRules::enforce)
    };
    // SAFETY: This process has only one thread so far, so the forked child cannot inherit a held lock.
    unsafe { shell.pre_exec(enter) };
    Ok(Pid::from_child(&shell.spawn().context("cannot start a shell")?))
}

/// Waits for the command, and reaps any orphans that end meanwhile. Returns `None` if `is_wanted` turns false first.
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

/// Kills the process group and every remaining descendant. The children of each killed process are adopted by the
/// supervisor, so this repeats until none are left.
fn end_all(group: Pid) {
    let _ = kill_process_group(group, Signal::KILL);
    while let Ok(reaped) = wait(WaitOptions::NOHANG) {
        if reaped.is_none() {
            // A child's id cannot be reused until it is reaped here, so this cannot kill an unrelated process.
            children().for_each(|child| _ = kill_process(child, Signal::KILL));
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

fn children() -> impl Iterator<Item = Pid> {
    let own_id = getpid().as_raw_pid().to_string();
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let process = Pid::from_raw(entry.file_name().to_str()?.parse::<u32>().ok()?.try_into().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The name in parentheses may contain anything. It is followed by the state and the parent's id.
        let after_name = stat.rsplit(|byte| *byte == b')').next()?;
        (str::from_utf8(after_name).ok()?.split_whitespace().nth(1)? == own_id).then_some(process)
    })
}
