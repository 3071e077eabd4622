//! The `candidates` interface, in this crate's own types.

use super::bindings::candidates;
use crate::{CandidateError, Cost, Exit, Limits, Printed};

pub use candidates::{accept, form};

#[derive(Debug)]
pub struct Instance(candidates::Instance);

impl Instance {
    pub fn start(limits: Limits) -> Self {
        Self(candidates::Instance::new(lower_limits(limits)))
    }

    pub fn call(&mut self, function: &str, input: &[u8]) -> Result<Vec<u8>, CandidateError> {
        self.0.call(function, input).map_err(lift_failure)
    }

    pub fn cost(&self) -> Cost {
        lift_cost(self.0.cost())
    }

    pub fn printed(&self) -> Printed {
        let candidates::Printed { stdout, stderr } = self.0.printed();
        Printed { stdout, stderr }
    }
}

pub fn run(arguments: &[&str], stdin: &[u8], limits: Limits) -> Result<Exit, CandidateError> {
    let arguments: Vec<String> = arguments.iter().map(|&text| text.into()).collect();
    let exit = candidates::run(&arguments, stdin, lower_limits(limits)).map_err(lift_failure)?;
    Ok(Exit { code: exit.code, stdout: exit.stdout, stderr: exit.stderr, cost: lift_cost(exit.cost) })
}

pub fn blame(failure: &CandidateError) {
    let CandidateError { kind, message } = failure.clone();
    candidates::blame(&candidates::Failure { kind, message });
}

fn lower_limits(Limits { fuel, memory }: Limits) -> candidates::Limits {
    candidates::Limits { fuel, memory }
}

fn lift_cost(candidates::Cost { fuel, memory }: candidates::Cost) -> Cost {
    Cost { fuel, memory }
}

fn lift_failure(candidates::Failure { kind, message }: candidates::Failure) -> CandidateError {
    CandidateError { kind, message }
}
