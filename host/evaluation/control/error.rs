//! Errors that stop a command, classified by whose fault they are.

use std::fmt;

/// Why work could not be done. A guest's failure is never an error: it is part of the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The arguments, the settings or the state of the repository are wrong.
    Usage,
    /// Another process is working on the mission.
    Busy,
    /// The work was cancelled.
    Cancelled,
    /// The host or its machine failed.
    Fault,
}

impl ErrorKind {
    /// Returns the kind of an error that this crate returned.
    pub fn of(error: &anyhow::Error) -> Self {
        let with_kind = error.chain().find_map(|cause| cause.downcast_ref::<ErrorWithKind>());
        with_kind.map_or(Self::Fault, |with_kind| with_kind.kind)
    }

    /// Creates an error of this kind.
    #[doc(hidden)]
    pub fn error(self, message: impl Into<String>) -> anyhow::Error {
        ErrorWithKind { kind: self, message: message.into() }.into()
    }
}

/// An error message that carries its [`ErrorKind`] through an `anyhow` chain.
#[derive(Debug)]
struct ErrorWithKind {
    kind: ErrorKind,
    message: String,
}

impl fmt::Display for ErrorWithKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ErrorWithKind {}

/// Formats an error that the user can fix. The message should name the cause and the next step.
#[macro_export]
macro_rules! usage {
    ($($message:tt)*) => {
        $crate::control::error::ErrorKind::Usage.error(format!($($message)*))
    };
}
pub use usage;
