//! An evaluator's handle on the candidate.

use crate::{Arguments, CandidateError, codec, host};
use serde::de::DeserializeOwned;

/// From this size on, the host blames the candidate for a limit hit before its reply is accepted.
const LARGE_REPLY: usize = 4096;

/// A running copy of the candidate. It keeps its state from call to call, until it is dropped.
///
/// Only an evaluator may use it.
#[derive(Debug)]
pub struct Candidate {
    instance: host::Instance,
    /// Reused, to spare each call an allocation.
    input: Vec<u8>,
}

/// Limits for one instance. They can only tighten those of the evaluation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Fuel for the instance's whole life.
    pub fuel: Option<u64>,
    /// Bytes of memory.
    pub memory: Option<u64>,
}

/// What an instance has used so far. Both figures repeat exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cost {
    /// All of its own work, the decoding of arguments included. After a trap, its whole limit.
    pub fuel: u64,
    /// The bytes that it holds, which is also the peak.
    pub memory: u64,
}

/// What an instance printed. Each stream keeps its first and last 16 KiB.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Printed {
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error.
    pub stderr: Vec<u8>,
}

/// How a run of a command or a script ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exit {
    /// The exit code. Any code is an ordinary end.
    pub code: u32,
    /// All of its standard output.
    pub stdout: Vec<u8>,
    /// The first and last 16 KiB of its standard error.
    pub stderr: Vec<u8>,
    /// What the run used.
    pub cost: Cost,
}

impl Candidate {
    /// Makes an instance that shares nothing with any other. At most 64 may be alive at once.
    ///
    /// Its start-up code runs with the first call, which reports any failure of it.
    pub fn start() -> Self {
        Self::start_with(Limits::default())
    }

    /// Like [`start`](Self::start), with tighter limits.
    pub fn start_with(limits: Limits) -> Self {
        Self { instance: host::Instance::start(limits), input: Vec::new() }
    }

    /// Calls a function with a tuple of arguments: `()`, `(a,)`, `(a, b)` and so on.
    ///
    /// A reply that is not an `R` is a failure of kind `error`. The instance outlives that and an
    /// exception. After a trap, an exit or a spent limit, every later call repeats the failure.
    ///
    /// # Panics
    ///
    /// If an argument has no JSON form, such as a map with tuples for keys. That is a fault of the
    /// evaluator, so it must not look like one of the candidate.
    pub fn call<R: DeserializeOwned>(
        &mut self,
        function: &str,
        arguments: impl Arguments,
    ) -> Result<R, CandidateError> {
        self.input.clear();
        if let Err(error) = arguments.encode(&mut self.input) {
            host::accept();
            panic!("cannot encode the arguments of `{function}`: {error}");
        }
        let reply = self.instance.call(function, &self.input)?;
        let value = codec::decode(&reply).map_err(|error| blame_for_reply(function, &error))?;
        accept_if_large(&reply);
        Ok(value)
    }

    /// What this instance has used so far.
    pub fn cost(&self) -> Cost {
        self.instance.cost()
    }

    /// What this instance has printed. Its output never joins the evaluator's.
    pub fn printed(&self) -> Printed {
        self.instance.printed()
    }

    /// Runs a command or a script from start to end in a fresh instance.
    ///
    /// `arguments` follow the program's name.
    pub fn run(arguments: &[&str], stdin: impl AsRef<[u8]>) -> Result<Exit, CandidateError> {
        Self::run_with(arguments, stdin, Limits::default())
    }

    /// Like [`run`](Self::run), with tighter limits.
    pub fn run_with(arguments: &[&str], stdin: impl AsRef<[u8]>, limits: Limits) -> Result<Exit, CandidateError> {
        let exit = host::run(arguments, stdin.as_ref(), limits)?;
        accept_if_large(&exit.stdout);
        Ok(exit)
    }

    /// What the candidate is: `component`, `command`, `module`, `python`, `javascript`, or `files`
    /// when there is nothing to run. Later hosts may know more forms.
    pub fn form() -> String {
        host::form()
    }
}

impl Limits {
    /// Sets the fuel.
    #[must_use]
    pub fn with_fuel(mut self, fuel: u64) -> Self {
        self.fuel = Some(fuel);
        self
    }

    /// Sets the memory.
    #[must_use]
    pub fn with_memory(mut self, bytes: u64) -> Self {
        self.memory = Some(bytes);
        self
    }
}

fn accept_if_large(reply: &[u8]) {
    if reply.len() >= LARGE_REPLY {
        host::accept();
    }
}

#[cold]
fn blame_for_reply(function: &str, error: &serde_json::Error) -> CandidateError {
    let failure = CandidateError::new("error", format!("bad reply from `{function}`: {error}"));
    host::blame(&failure);
    failure
}
