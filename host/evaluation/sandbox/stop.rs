//! The ways in which a guest stops without an answer.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::control::error::ErrorKind;
use crate::values::text;

const MAX_FAILURE_TEXT: usize = 16 << 10;

/// How an evaluation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The evaluator gave a valid verdict, which may be a pass or not.
    Ok,
    /// A guest used up its fuel.
    OutOfFuel,
    /// A guest failed after it was refused memory.
    OutOfMemory,
    /// A guest used up its wall time.
    Timeout,
    /// A guest did something that WebAssembly forbids, or passed a fixed cap.
    Trap,
    /// A guest raised an exception, exited, or sent a bad reply.
    Error,
    /// The evaluator's answer was not a verdict.
    InvalidVerdict,
    /// A guest could not be compiled or linked, or lacks what its role needs.
    InvalidGuest,
    /// A guest's source did not build.
    BuildFailed,
}

impl Outcome {
    /// The name that results and the WIT interface use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::OutOfFuel => "out_of_fuel",
            Self::OutOfMemory => "out_of_memory",
            Self::Timeout => "timeout",
            Self::Trap => "trap",
            Self::Error => "error",
            Self::InvalidVerdict => "invalid_verdict",
            Self::InvalidGuest => "invalid_guest",
            Self::BuildFailed => "build_failed",
        }
    }

    #[doc(hidden)]
    pub fn because(self, message: impl Into<String>) -> GuestFailure {
        GuestFailure { kind: self, message: text::clip(message.into(), MAX_FAILURE_TEXT) }
    }
}

/// Something that a guest did wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GuestFailure {
    pub kind: Outcome,
    pub message: String,
}

#[derive(Clone, Debug)]
pub enum GuestStop {
    Failed(GuestFailure),
    Exited(u32),
    /// A guest that this one called has ended the evaluation for both.
    PeerFailed(GuestFailure),
    Cancelled,
    /// The host failed, so nothing may be concluded about the guest.
    Fault(String),
}

impl GuestStop {
    pub fn fault(error: impl fmt::Display) -> Self {
        Self::Fault(format!("{error:#}"))
    }

    /// Begins a failure's message with the file that it is about.
    pub fn about(self, file: &str) -> Self {
        match self {
            Self::Failed(failure) => failure.kind.because(format!("{file} {}", failure.message)).into(),
            other => other,
        }
    }

    /// For code of our own, whose failure is the host's.
    pub fn into_error(self) -> anyhow::Error {
        self.into_failure().map_or_else(|error| error, |failure| anyhow::Error::msg(failure.message))
    }

    /// The failure to record, or the error that leaves nothing to record.
    pub fn into_failure(self) -> anyhow::Result<GuestFailure> {
        match self {
            Self::Failed(failure) | Self::PeerFailed(failure) => Ok(failure),
            Self::Exited(_) => Ok(Outcome::Error.because(self.to_string())),
            Self::Cancelled => Err(ErrorKind::Cancelled.error("cancelled")),
            Self::Fault(message) => Err(anyhow::Error::msg(message)),
        }
    }
}

impl From<GuestFailure> for GuestStop {
    fn from(failure: GuestFailure) -> Self {
        Self::Failed(failure)
    }
}

impl fmt::Display for GuestStop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(failure) | Self::PeerFailed(failure) => f.write_str(&failure.message),
            Self::Exited(code) => write!(f, "exited with code {code}"),
            Self::Cancelled => f.write_str("cancelled"),
            Self::Fault(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for GuestStop {}

impl GuestFailure {
    /// A guest handed the host more than it takes at once.
    pub fn oversized() -> Self {
        Outcome::Error.because(format!("sent more than the limit of {} MiB at once", super::MAX_MESSAGE >> 20))
    }
}
