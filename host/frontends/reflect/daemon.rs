//! The daemon, which counts turns and runs each cycle that falls due.

use std::fs::{self, File, OpenOptions};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use evaluation::control::error::{ErrorKind, usage};
use evaluation::sandbox::embedding::this_program;
use missions::search::run::with_cancel_watch;
use serde::Serialize;

use super::settings::ReflectSettings;
use super::state::{ReflectState, RememberedFlags};
use super::transcript::TranscriptStamp;
use super::{AgentMemory, ReflectContext, cycle, hook};

/// The hidden subcommand of `reflect` that leads to [`serve`].
pub const SUBCOMMAND: &str = "daemon";

const LOCK: &str = "daemon.lock";
const STOP: &str = "daemon.stop";
const LOG: &str = "daemon.log";
const MAX_LOG: u64 = 1 << 20;
const POLL: Duration = Duration::from_millis(20);
/// How long `start` and `stop` wait for the daemon.
const START_STOP_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BACK_OFF: Duration = Duration::from_secs(300);

/// What `reflect status` reports.
#[derive(Serialize)]
pub struct DaemonStatus {
    /// The folder that holds what the agent has learnt.
    pub memory: PathBuf,
    pub running: bool,
    pub model: Option<String>,
    pub transcripts: Vec<PathBuf>,
    /// How many turns of chats have been read.
    pub turns: u64,
    /// How many reviews have run.
    pub cycles: u64,
    /// The number of the turn at which the next review is due.
    pub next_cycle_at: u64,
    pub log: PathBuf,
    /// The last line of the log, which shows an outage if there is one.
    pub last_logged: Option<String>,
}

pub fn status(memory: &AgentMemory) -> Result<DaemonStatus> {
    let (settings, state) = (ReflectSettings::read(memory)?, ReflectState::load(memory)?);
    let mut transcripts: Vec<_> = state.conversation.reader.followed().into_iter().map(PathBuf::from).collect();
    let announced: Vec<_> = hook::announced(memory).into_iter().map(|(_, transcript)| transcript).collect();
    transcripts.retain(|transcript| !announced.contains(transcript));
    transcripts.extend(announced);
    Ok(DaemonStatus {
        memory: memory.folder.clone(),
        running: is_running(memory),
        next_cycle_at: state.next_due(&settings),
        transcripts,
        turns: state.conversation.count,
        cycles: state.cycles,
        model: state.model,
        log: memory.path(LOG),
        last_logged: fs::read_to_string(memory.path(LOG)).ok().and_then(|log| Some(log.lines().last()?.to_owned())),
    })
}

fn is_running(memory: &AgentMemory) -> bool {
    File::open(memory.path(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

/// Stores the flags, and checks the settings and the model. The user sees any error now, whereas a daemon could only
/// write it to its log.
pub fn prepare(context: ReflectContext<'_>, flags: &RememberedFlags) -> Result<()> {
    if is_running(context.memory) {
        return Err(busy(context.memory));
    }
    let _lock = context.lock()?;
    ReflectSettings::read(context.memory)?;
    let mut state = ReflectState::load(context.memory)?;
    state.choose_model(flags);
    cycle::client(context.memory, &state)?;
    flags.transcripts.iter().for_each(|transcript| state.conversation.reader.follow(transcript));
    state.save(context.memory)
}

fn busy(memory: &AgentMemory) -> anyhow::Error {
    ErrorKind::Busy
        .error(format!("a daemon is running for {}; `wasmeval reflect stop` ends it", memory.folder.display()))
}

/// Starts a daemon that outlives this process.
pub fn start(memory: &AgentMemory) -> Result<()> {
    let path = memory.path(LOG);
    let log = OpenOptions::new().append(true).create(true).open(&path);
    let log = log.with_context(|| format!("cannot write {}", path.display()))?;
    let mut command = Command::new(this_program()?);
    // The name is joined to its flag with `=`, since a separate word that starts with `-` would be read as a flag.
    command.arg0("wasmeval").args(["reflect", SUBCOMMAND, &format!("--memory={}", memory.name)]).current_dir("/");
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn()?;
    let started = Instant::now();
    while !is_running(memory) {
        if child.try_wait()?.is_some() || started.elapsed() > START_STOP_TIMEOUT {
            return Err(usage!("the daemon did not start; {} says why", path.display()));
        }
        std::thread::sleep(POLL);
    }
    // Reap the child when it exits, or a long-lived MCP server would accumulate zombie processes.
    std::thread::spawn(move || child.wait());
    Ok(())
}

/// Asks the daemon to stop and waits for it. Returns whether a daemon was running.
pub fn stop(memory: &AgentMemory) -> Result<bool> {
    let (was_running, started) = (is_running(memory), Instant::now());
    while is_running(memory) {
        fs::write(memory.path(STOP), "").with_context(|| format!("cannot write to {}", memory.folder.display()))?;
        if started.elapsed() > START_STOP_TIMEOUT {
            return Err(ErrorKind::Busy.error("the daemon was asked to stop, and has not yet; try again"));
        }
        std::thread::sleep(POLL);
    }
    Ok(was_running)
}

/// Runs the daemon's loop until it is cancelled or stopped. The system releases its lock when the process ends.
pub fn serve(context: ReflectContext<'_>) -> Result<()> {
    let ReflectContext { memory, cancel, notify, .. } = context;
    let _ = fs::remove_file(memory.path(STOP));
    let (lock, started) = (File::create(memory.path(LOCK))?, Instant::now());
    // Retry for a while, because `is_running` in another process holds the lock for a moment.
    while lock.try_lock().is_err() {
        if started.elapsed() > 25 * POLL {
            return Err(busy(memory));
        }
        std::thread::sleep(POLL);
    }
    notify("started");
    let (mut logged, mut failures, mut loaded) = (Vec::new(), 0, None);
    with_cancel_watch(&memory.path(STOP), None, cancel, || {
        while !cancel.is_cancelled() {
            let (settings, mut remarks) = (ReflectSettings::read(memory), Vec::new());
            let interval = settings.as_ref().unwrap_or(&ReflectSettings::default()).interval();
            failures = match settings.and_then(|settings| tick(context, &settings, &mut loaded, &mut remarks)) {
                Err(error) if !cancel.is_cancelled() => {
                    remarks.push(format!("{error:#}. The daemon keeps trying"));
                    (failures + 1).min(16)
                }
                _ => 0,
            };
            remarks.iter().filter(|remark| !logged.contains(*remark)).for_each(|remark| notify(remark));
            logged = remarks;
            trim_log(memory);
            let (pause, since) =
                (interval.saturating_mul(1 << failures).min(MAX_BACK_OFF.max(interval)), Instant::now());
            while since.elapsed() < pause && !cancel.is_cancelled() {
                std::thread::sleep((5 * POLL).min(pause));
            }
        }
    });
    notify("stopped");
    Ok(())
}

/// A [`ReflectState`] as the daemon last read it, and the stamp that its file had just before that.
struct LoadedState {
    stamp: Option<TranscriptStamp>,
    state: ReflectState,
}

/// Does one round of the daemon's work. The state can take megabytes, so it is read again only after a failure or after
/// its file was replaced.
fn tick(
    context: ReflectContext<'_>,
    settings: &ReflectSettings,
    loaded: &mut Option<LoadedState>,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let _lock = ReflectContext { notify: &|_| (), ..context }.lock()?;
    let stamp = ReflectState::stamp(context.memory);
    let current = loaded.take().filter(|loaded| loaded.stamp == stamp);
    let mut state = current.map_or_else(|| ReflectState::load(context.memory), |loaded| Ok(loaded.state))?;
    run_what_is_due(context, settings, &mut state, warnings)?;
    *loaded = Some(LoadedState { stamp, state });
    Ok(())
}

fn run_what_is_due(
    context: ReflectContext<'_>,
    settings: &ReflectSettings,
    state: &mut ReflectState,
    warnings: &mut Vec<String>,
) -> Result<()> {
    cycle::finish(context, settings, state)?.inspect(|cycle| (context.notify)(&cycle.summary()));
    *warnings = state.catch_up(context, settings)?;
    loop {
        let (due, every) = (state.next_due(settings), settings.every as u64);
        if due > state.conversation.count {
            return Ok(());
        }
        let turns = state.conversation.up_to(due, settings);
        // After a change of settings, a cycle can fall on turns that are no longer stored.
        if turns.is_empty() {
            state.reviewed = due;
            continue;
        } else if due > state.reviewed + every.max(settings.turns as u64) + every - 1 {
            warnings.push(format!("cycles before turn {due} are passed over, since `backlog` is {}", settings.backlog));
        }
        (context.notify)(&cycle::run(context, settings, state, turns, Some(due))?.summary());
    }
}

/// Moves the contents of a long log to `daemon.log.old`. The daemon has the log open for appending, so it continues at
/// the start of the emptied file.
fn trim_log(memory: &AgentMemory) {
    let path = memory.path(LOG);
    if path.metadata().is_ok_and(|log| log.len() > MAX_LOG) {
        let _ = fs::copy(&path, path.with_added_extension("old")).and_then(|_| fs::write(&path, ""));
    }
}
