//! The reasons for which a step of an experiment is turned down, with nothing recorded or changed.

use std::fmt;

use evaluation::control::error::usage;

use crate::mission::protect;

/// Unlike an error, it is an ordinary answer, on which a caller may act.
#[derive(Debug)]
pub enum Refusal {
    /// These inputs are not the segment's any more, so scores cannot be compared.
    InputsChanged { changed: String, branch: String },
    /// The edit leaves the editable regions, as this says.
    OutsideRegions(String),
    /// A keep was asked for, but there is no measurement of these files against the present best.
    NotMeasured(String),
    /// A keep was asked for, but the files failed or are no better.
    NotBetter { reason: String, may_keep_equal: bool },
}

impl Refusal {
    pub fn into_error(self) -> anyhow::Error {
        usage!("{self}")
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InputsChanged { changed, branch } => {
                write!(
                    f,
                    "the mission's {changed} changed since the baseline on {branch}, so scores cannot be compared. \
                     Undo that, or add --new-segment to measure a new baseline"
                )?;
                let hint = ". A test, or a file that a command names, may change only if `scope` names it exactly";
                f.write_str(if changed.contains(protect::INPUT) { hint } else { "" })
            }
            Self::OutsideRegions(reason) => {
                write!(f, "the edit was not measured: {reason}. Undo that part, or discard it")
            }
            Self::NotMeasured(reason) => write!(f, "this cannot be kept: {reason}. Nothing was changed; measure first"),
            Self::NotBetter { reason, may_keep_equal } => {
                let or_else = if *may_keep_equal { ", or give a reason to keep an equal score" } else { "" };
                write!(f, "this cannot be kept: {reason}. Nothing was changed; discard it{or_else}")
            }
        }
    }
}
