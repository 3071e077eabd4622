//! The errors of a guest, and those of the candidate that it judges.

use std::{error::Error as StdError, fmt, iter};

/// The result of an evaluator, a mutator or a candidate's function.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a guest could not do its job. Any standard error or string converts to it with `?`.
///
/// When an evaluator returns one, the candidate is blamed if it is a [`CandidateError`] or has one
/// among its sources. Any other is the evaluator's own.
#[derive(Debug)]
pub struct Error(Box<dyn StdError + Send + Sync>);

impl Error {
    /// The candidate's failure that caused this error, if one did.
    pub fn candidate_error(&self) -> Option<&CandidateError> {
        self.chain().find_map(|error| error.downcast_ref())
    }

    fn chain(&self) -> impl Iterator<Item = &(dyn StdError + 'static)> {
        iter::successors(Some(&*self.0 as &dyn StdError), |&error| error.source())
    }
}

impl<E: Into<Box<dyn StdError + Send + Sync>>> From<E> for Error {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.0)?;
        self.chain().skip(1).try_for_each(|source| write!(formatter, ": {source}"))
    }
}

/// Why the candidate gave no usable reply.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CandidateError {
    /// `error`, `trap`, `out_of_fuel`, `out_of_memory` or `invalid_guest`. Treat any other kind as
    /// `error`.
    pub kind: String,
    /// The details. The candidate may have written this text, so do not trust it.
    pub message: String,
}

impl CandidateError {
    /// Makes a failure, for a test or to blame the candidate for output that cannot be read.
    pub fn new(kind: impl Into<String>, message: impl Into<String>) -> Self {
        Self { kind: kind.into(), message: message.into() }
    }
}

impl fmt::Display for CandidateError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { kind, message } = self;
        write!(formatter, "the candidate failed ({kind}): {message}")
    }
}

impl StdError for CandidateError {}
