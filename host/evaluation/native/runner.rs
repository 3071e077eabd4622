//! Runs one shell command to its end or its timeout, and captures its output in bounded memory.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process_group};

use super::confinement::{AllowedPaths, Confinement};
use super::supervisor::{self, SupervisorMessage, SupervisorRequest};
use crate::control::cancel::Cancel;
use crate::control::error::ErrorKind;
use crate::control::sync::lock;
use crate::sandbox::CapturedOutput;

/// How long to wait for the supervisor to end all processes, and then for each output pipe to close.
const GRACE: Duration = Duration::from_secs(5);

/// Runs native commands, each under its own supervisor process.
#[derive(Clone)]
pub struct CommandRunner {
    supervisor: PathBuf,
}

/// A shell command to run, with its folder, environment and limits.
pub struct CommandJob<'a> {
    pub command: &'a str,
    pub folder: &'a Path,
    /// The whole environment. Nothing is inherited.
    pub variables: Vec<(OsString, OsString)>,
    /// Whether to use bash if it is installed, as other tools do for a benchmark. A command with a pipe always
    /// prefers bash.
    pub prefers_bash: bool,
    /// The paths to confine the command to. It runs unconfined if this is `None` or the kernel has no Landlock.
    pub access: Option<AllowedPaths>,
    pub timeout: Duration,
    /// Callbacks that receive all of stdout and all of stderr. [`CommandResult`] keeps only the start and end of each.
    pub listeners: [Option<OutputListener>; 2],
}

pub type OutputListener = Box<dyn FnMut(&[u8]) + Send>;

/// How a command ended, what it printed, and whether it was confined.
pub struct CommandResult {
    pub ending: CommandEnding,
    pub stdout: CapturedOutput,
    pub stderr: CapturedOutput,
    pub confinement: Confinement,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandEnding {
    Exited(i32),
    Signalled(i32),
    TimedOut,
}

impl CommandEnding {
    /// Describes what went wrong, or returns `None` if the command exited with 0.
    pub fn failure(self, timeout: Duration) -> Option<String> {
        match self {
            Self::Exited(0) => None,
            Self::Exited(code) => Some(format!("exited with code {code}")),
            Self::Signalled(signal) => Some(format!("was killed by signal {signal}")),
            Self::TimedOut => {
                Some(format!("did not end within its `timeout`, {}", humantime::format_duration(timeout)))
            }
        }
    }
}

impl CommandRunner {
    pub(super) fn new(supervisor: PathBuf) -> Self {
        Self { supervisor }
    }

    /// Runs the job. When this returns, every process that the job started has ended.
    pub fn run(&self, job: CommandJob<'_>, cancel: &Cancel) -> Result<CommandResult> {
        let confinement = if job.access.is_some() { Confinement::of_this_kernel() } else { Confinement::Unconfined };
        let access = job.access.filter(|_| confinement == Confinement::Confined);
        let request = serde_json::to_string(&SupervisorRequest {
            command: job.command.to_owned(),
            prefers_bash: job.prefers_bash,
            access,
        })?;
        let (mut socket, supervisor_socket) = UnixStream::pair()?;
        let mut child = Command::new(&self.supervisor)
            .arg(supervisor::SUBCOMMAND)
            .current_dir(job.folder)
            .env_clear()
            .envs(job.variables)
            // A separate process group keeps Ctrl-C from the child, where it would look like a failure of the command.
            .process_group(0)
            .stdin(OwnedFd::from(supervisor_socket))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {} in {}", self.supervisor.display(), job.folder.display()))?;
        let [stdout_listener, stderr_listener] = job.listeners;
        let stdout = PipeCapture::start(child.stdout.take(), stdout_listener);
        let stderr = PipeCapture::start(child.stderr.take(), stderr_listener);
        // If the supervisor has already died, that is reported below, because it will have sent no message.
        let _ = writeln!(socket, "{request}");

        let in_time = wait(&mut child, job.timeout, cancel)?;
        if !in_time {
            let _ = socket.shutdown(Shutdown::Write);
            if !wait(&mut child, GRACE, &Cancel::default())? {
                child.kill().and_then(|()| child.wait())?;
            }
        }
        let ending = read_ending(socket);
        let (stdout, stderr) = (stdout.finish(), stderr.finish());
        let ending = match ending {
            _ if cancel.is_cancelled() => return Err(ErrorKind::Cancelled.error("cancelled")),
            _ if !in_time => CommandEnding::TimedOut,
            Some(ending) => ending,
            None => bail!("the supervisor of `{}` failed: {}", job.command, stderr.text_tail(1000)),
        };
        Ok(CommandResult { ending, stdout, stderr, confinement })
    }
}

/// Waits for the child, and returns whether it ended before the timeout or a cancel.
fn wait(child: &mut Child, timeout: Duration, cancel: &Cancel) -> io::Result<bool> {
    let started = Instant::now();
    while child.try_wait()?.is_none() {
        if started.elapsed() >= timeout || cancel.is_cancelled() {
            return Ok(false);
        }
        std::thread::sleep(supervisor::poll_interval(started));
    }
    Ok(true)
}

/// Reads how the command ended from the supervisor's messages. If the supervisor died first, kills the command.
fn read_ending(mut socket: UnixStream) -> Option<CommandEnding> {
    let mut messages = Vec::new();
    let _ = socket.set_nonblocking(true).and_then(|()| socket.read_to_end(&mut messages));
    match serde_json::Deserializer::from_slice(&messages).into_iter().map_while(Result::ok).last()? {
        SupervisorMessage::Exited(code) => Some(CommandEnding::Exited(code)),
        SupervisorMessage::Signalled(signal) => Some(CommandEnding::Signalled(signal)),
        SupervisorMessage::Started { group } => {
            let _ = kill_process_group(Pid::from_raw(group)?, Signal::KILL);
            Some(CommandEnding::Signalled(Signal::KILL.as_raw()))
        }
    }
}

/// Drains a pipe on a thread of its own.
struct PipeCapture {
    output: Arc<Mutex<CapturedOutput>>,
    closed: mpsc::Receiver<()>,
}

impl PipeCapture {
    fn start(pipe: Option<impl Read + Send + 'static>, listener: Option<OutputListener>) -> Self {
        let output = Arc::new(Mutex::new(CapturedOutput::log()));
        let (while_open, closed) = mpsc::channel();
        if let Some(pipe) = pipe {
            let mut sink = CaptureSink { output: output.clone(), listener, _while_open: while_open };
            std::thread::spawn(move || io::copy(&mut io::BufReader::with_capacity(1 << 16, pipe), &mut sink));
        }
        Self { output, closed }
    }

    /// Waits for the pipe to close, and returns the output. The wait is bounded, because the command may have
    /// passed the pipe to a process that we cannot end.
    fn finish(self) -> CapturedOutput {
        let _ = self.closed.recv_timeout(GRACE);
        std::mem::replace(&mut lock(&self.output), CapturedOutput::log())
    }
}

/// The writer into which a [`PipeCapture`]'s thread copies its pipe.
struct CaptureSink {
    output: Arc<Mutex<CapturedOutput>>,
    listener: Option<OutputListener>,
    /// Dropping this sender tells [`PipeCapture::finish`] that the pipe has closed.
    _while_open: mpsc::Sender<()>,
}

impl Write for CaptureSink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.output).write(bytes);
        self.listener.iter_mut().for_each(|listener| listener(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
