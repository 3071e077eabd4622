//! Imitates the `candidates` interface with the stand-in of the current thread.

use crate::{CandidateError, Cost, Exit, Limits, Printed};
use std::panic::{self, AssertUnwindSafe};
use std::{any::Any, cell::RefCell, fmt, rc::Rc};

type Functions = Box<dyn FnMut(&str, &[u8]) -> Result<Vec<u8>, String>>;
type Command = dyn Fn(&[&str], &[u8]) -> Result<Exit, CandidateError>;

#[derive(Clone)]
enum StandIn {
    Absent,
    Component(Rc<dyn Fn() -> Functions>),
    Command(Rc<Command>),
}

thread_local! {
    static STAND_IN: RefCell<StandIn> = const { RefCell::new(StandIn::Absent) };
}

pub fn install_functions<State: Default + 'static>(
    dispatch: impl Fn(&mut State, &str, &[u8]) -> Result<Vec<u8>, String> + 'static,
) {
    let dispatch = Rc::new(dispatch);
    STAND_IN.set(StandIn::Component(Rc::new(move || {
        let dispatch = Rc::clone(&dispatch);
        let mut state = None;
        Box::new(move |function, input| dispatch(state.get_or_insert_default(), function, input))
    })));
}

pub fn install_command(command: impl Fn(&[&str], &[u8]) -> Result<Exit, CandidateError> + 'static) {
    STAND_IN.set(StandIn::Command(Rc::new(command)));
}

pub enum Instance {
    Component(Functions),
    Command(Rc<Command>),
    Failed(CandidateError),
}

impl Instance {
    pub fn start(_: Limits) -> Self {
        match STAND_IN.with_borrow(StandIn::clone) {
            StandIn::Component(instantiate) => Self::Component(instantiate()),
            StandIn::Command(command) => Self::Command(command),
            StandIn::Absent => Self::Failed(missing("stand_in!")),
        }
    }

    pub fn call(&mut self, function: &str, input: &[u8]) -> Result<Vec<u8>, CandidateError> {
        match self {
            Self::Component(functions) => catch_trap(|| functions(function, input))
                .inspect_err(|trap| *self = Self::Failed(trap.clone()))?
                .map_err(|message| CandidateError::new("error", message)),
            Self::Command(command) => match catch_trap(|| command(&[function], input))?? {
                exit if exit.code == 0 => Ok(exit.stdout),
                Exit { code, .. } => Err(CandidateError::new("error", format!("exit code {code}"))),
            },
            Self::Failed(failure) => Err(failure.clone()),
        }
    }

    pub fn cost(&self) -> Cost {
        Cost::default()
    }

    pub fn printed(&self) -> Printed {
        Printed::default()
    }
}

impl fmt::Debug for Instance {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Instance").finish_non_exhaustive()
    }
}

pub fn run(arguments: &[&str], stdin: &[u8], _: Limits) -> Result<Exit, CandidateError> {
    match STAND_IN.with_borrow(StandIn::clone) {
        StandIn::Command(command) => catch_trap(|| command(arguments, stdin))?,
        _ => Err(missing("testing::stand_in_command")),
    }
}

pub fn form() -> String {
    STAND_IN.with_borrow(|stand_in| match stand_in {
        StandIn::Absent => "files".into(),
        StandIn::Component(_) => "component".into(),
        StandIn::Command(_) => "command".into(),
    })
}

/// A native test has no outcome to assign blame for. It asks `Error::candidate_error` instead.
pub fn accept() {}

/// See [`accept`].
pub fn blame(_: &CandidateError) {}

fn missing(remedy: &str) -> CandidateError {
    let message = format!("there is nothing to run; a native test must first call `{remedy}`");
    CandidateError::new("invalid_guest", message)
}

fn catch_trap<T>(work: impl FnOnce() -> T) -> Result<T, CandidateError> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| CandidateError::new("trap", panic_message(&*payload)))
}

fn panic_message(payload: &dyn Any) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("the stand-in panicked")
}
