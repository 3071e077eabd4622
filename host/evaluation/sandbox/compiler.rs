//! Compiles WebAssembly in a child process.
//!
//! Cranelift has no resource limits and cannot be cancelled, and 84 KB of nested loops can make it abort. A child
//! process can be limited and killed. [`Compiler`] is the parent's side, and [`serve`] is the child's.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::Context;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::engine::MemoryLayout;
use super::{GuestStop, Outcome, engine, profiler};
use crate::control::cancel::Cancel;
use crate::values::encoding;

/// The hidden subcommand that runs [`serve`].
pub const SUBCOMMAND: &str = "compile-guest";

const MAX_WASM: usize = 256 << 20;
const MAX_MEMORY: u64 = 2 << 30;

/// Threads are capped because each needs a stack and working memory, and all of them share [`MAX_MEMORY`].
const MAX_THREADS: usize = 8;

/// The child's exit code for input that is not valid WebAssembly.
const INVALID: i32 = 1;

/// Starts a child process for each compilation.
pub struct Compiler {
    pub program: PathBuf,
    pub layout: MemoryLayout,
}

impl Compiler {
    /// Writes the native code for `wasm` to `output`.
    pub fn compile(&self, wasm: &[u8], output: &File, timeout: Duration, cancel: &Cancel) -> Result<(), GuestStop> {
        let invalid = |message: String| Err(Outcome::InvalidGuest.because(message).into());
        if wasm.len() > MAX_WASM {
            return invalid(format!("is larger than the limit of {} MiB", MAX_WASM >> 20));
        }
        let (mut child, mut errors) = self.spawn(wasm, output, timeout).map_err(GuestStop::fault)?;
        let status = wait(&mut child, timeout, cancel).map_err(GuestStop::fault)?;
        let mut message = Vec::new();
        errors.rewind().and_then(|()| errors.take(4096).read_to_end(&mut message)).map_err(GuestStop::fault)?;
        let message = String::from_utf8_lossy(&message).trim().to_owned();
        match status.map(|status| status.code()) {
            Some(Some(0)) => Ok(()),
            _ if cancel.is_cancelled() => Err(GuestStop::Cancelled),
            None => invalid(format!("did not compile within {}", humantime::format_duration(timeout))),
            Some(Some(INVALID)) => invalid(format!("is not valid WebAssembly: {message}")),
            // An allocation past the limit aborts the child, and a function past Cranelift's own
            // limits makes it panic.
            Some(None | Some(101)) => {
                invalid(format!("is too complex to compile within {} GiB of memory", MAX_MEMORY >> 30))
            }
            Some(Some(_)) => Err(GuestStop::Fault(format!("the compiler failed: {message}"))),
        }
    }

    fn spawn(&self, wasm: &[u8], output: &File, timeout: Duration) -> anyhow::Result<(Child, File)> {
        let mut input = tempfile::tempfile().context("cannot make a temporary file")?;
        input.write_all(wasm).and_then(|()| input.rewind()).context("cannot write a temporary file")?;
        let errors = tempfile::tempfile()?;
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let layout = serde_json::to_string(&self.layout).context("a layout has no name")?;
        let cpu_seconds = timeout.as_secs().saturating_add(2).saturating_mul(threads as u64);
        let child = Command::new(&self.program)
            .args([SUBCOMMAND, &layout, &cpu_seconds.to_string()])
            .env_clear()
            .env("RAYON_NUM_THREADS", threads.to_string())
            // A separate process group keeps Ctrl-C from the child, whose death would be blamed on the guest.
            .process_group(0)
            .stdin(input)
            .stdout(output.try_clone()?)
            .stderr(errors.try_clone()?)
            .spawn()
            .with_context(|| format!("cannot start the compiler, {}", self.program.display()))?;
        Ok((child, errors))
    }
}

/// Waits for the child and returns its status. On a timeout or a cancel, kills the child and returns `None`.
fn wait(child: &mut Child, timeout: Duration, cancel: &Cancel) -> io::Result<Option<ExitStatus>> {
    let started = Instant::now();
    while started.elapsed() < timeout && !cancel.is_cancelled() {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep((started.elapsed() / 16).clamp(Duration::from_micros(500), Duration::from_millis(20)));
    }
    child.kill()?;
    child.wait().map(|_| None)
}

/// Runs in the child: reads WebAssembly from stdin and writes native code to stdout. Returns whether the input was
/// valid.
///
/// The limit on CPU time ends the child even if its parent was killed.
pub fn serve(layout: MemoryLayout, cpu_seconds: u64) -> anyhow::Result<bool> {
    for (resource, limit) in [(Resource::Data, MAX_MEMORY), (Resource::Cpu, cpu_seconds), (Resource::Core, 0)] {
        let maximum = getrlimit(resource).maximum;
        let lowered = setrlimit(resource, Rlimit { current: Some(limit.min(maximum.unwrap_or(u64::MAX))), maximum });
        // macOS has no working limit on memory.
        if cfg!(target_os = "linux") {
            lowered?;
        }
    }
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    match precompile(&wasmtime::Engine::new(&engine::config(layout))?, layout, &input) {
        Ok(code) => {
            let mut output = io::stdout().lock();
            output.write_all(&code).and_then(|()| output.flush())?;
            Ok(true)
        }
        Err(error) => {
            write!(io::stderr(), "{error:#}")?;
            Ok(false)
        }
    }
}

fn precompile(engine: &wasmtime::Engine, layout: MemoryLayout, input: &[u8]) -> anyhow::Result<Vec<u8>> {
    let wasm = if input.starts_with(b"\0asm") {
        input.into()
    } else {
        let text = encoding::decode(input).context("it is neither the binary nor the text format")?;
        std::borrow::Cow::Owned(wat::parse_str(text)?)
    };
    let wasm = if layout == MemoryLayout::Probed { profiler::probes::insert(&wasm)?.into() } else { wasm };
    Ok(if wasmparser::Parser::is_component(&wasm) {
        engine.precompile_component(&wasm)?
    } else {
        engine.precompile_module(&wasm)?
    })
}
