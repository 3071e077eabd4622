//! Stand-ins for the candidate, so that an evaluator can be tested with plain `cargo test`.
//!
//! A stand-in serves the current thread, and so one test, until another replaces it. Values pass
//! through the real codec. There is no sandbox: limits are ignored, costs are zero and nothing
//! that is printed is captured.

use crate::{CandidateError, Exit, host};

/// Makes native code the candidate of this thread's evaluator.
///
/// It takes what [`candidate!`](crate::candidate!) takes, and local closures too. A panic is a
/// failure of kind `trap`.
///
/// ```
/// use wasmeval_guest::{Candidate, stand_in};
///
/// let add = |a: i32, b: i32| a + b;
/// stand_in!(add);
/// assert_eq!(Candidate::start().call("add", (1, 2)), Ok(3));
/// ```
#[macro_export]
macro_rules! stand_in {
    ($($functions:tt)+) => {
        $crate::__private::install_functions($crate::__dispatch!($($functions)+))
    };
}

/// Makes a closure the command candidate of this thread's evaluator.
///
/// It gets the arguments and the standard input. It may also fail in any way a candidate can.
///
/// ```
/// use wasmeval_guest::{Candidate, Exit, testing};
///
/// testing::stand_in_command(|_arguments, stdin| {
///     let mut exit = Exit::default();
///     exit.stdout = stdin.to_ascii_uppercase();
///     Ok(exit)
/// });
/// assert_eq!(Candidate::run(&[], "quiet").unwrap().stdout, b"QUIET");
/// ```
pub fn stand_in_command(command: impl Fn(&[&str], &[u8]) -> Result<Exit, CandidateError> + 'static) {
    host::install_command(command);
}
