//! Errors that stop a command, sorted by whose fault they are.

use std::fmt;

/// Why work could not be done. A guest's failure is never one of these: it is a result.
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
    /// The kind of an error that this crate returned.
    pub fn of(error: &anyhow::Error) -> Self {
        let kinded = error.chain().find_map(|cause| cause.downcast_ref::<Kinded>());
        kinded.map_or(Self::Fault, |kinded| kinded.kind)
    }

    pub(crate) fn error(self, message: impl Into<String>) -> anyhow::Error {
        Kinded { kind: self, message: message.into() }.into()
    }
}

#[derive(Debug)]
struct Kinded {
    kind: ErrorKind,
    message: String,
}

impl fmt::Display for Kinded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Kinded {}

/// An error that the user can mend. Its message names the cause and the next step.
macro_rules! usage {
    ($($message:tt)*) => {
        $crate::error::ErrorKind::Usage.error(format!($($message)*))
    };
}
pub(crate) use usage;
