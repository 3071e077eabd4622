//! The reasons for which a request to measure or keep is refused.

use std::fmt;

use evaluation::control::error::usage;

use crate::mission::protect;

/// A request that was turned down, so that the edit was neither recorded nor changed. Unlike an error, a refusal is an
/// ordinary answer on which the caller may act.
#[derive(Debug)]
pub enum Refusal {
    /// The inputs named in `changed` differ from those that the segment pinned, so scores cannot be compared.
    InputsChanged { changed: String, branch: String },
    /// The edit changes text outside the editable regions. The string says where.
    OutsideRegions(String),
    /// A keep was asked for, but these files have not been measured against the current best.
    NotMeasured(String),
    /// A keep was asked for, but the files failed or are no better.
    NotBetter { reason: String, may_keep_equal: bool },
}

impl Refusal {
    /// Turns the refusal into a usage error, for callers that can only report it.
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
