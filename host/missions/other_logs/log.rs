//! What every log comes down to, and the rules by which it is counted.

use std::collections::BTreeMap;

use evaluation::evaluate::whole;
use evaluation::values::time::Time;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cells;
use crate::ledger::Direction;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OtherLog {
    pub tool: LogTool,
    /// There is at least one. The last may have no rows yet.
    pub segments: Vec<LogSegment>,
    /// How many lines were neither a record, a comment nor blank.
    pub skipped: u64,
    /// What a reader of the counts should know, such as which lines were skipped.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogTool {
    Pi,
    OpenCode,
    Omc,
    Karpathy,
    Udit,
}

/// Runs whose values can be compared with each other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogSegment {
    pub name: Option<String>,
    pub metric: String,
    pub unit: Option<String>,
    pub direction: Direction,
    pub direction_basis: DirectionBasis,
    pub rows: Vec<LogRow>,
}

/// How a segment's direction is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DirectionBasis {
    /// The log says it, or its format does.
    Stated,
    /// From the trend of the kept values.
    Inferred,
    /// There is no trend either, so it is the tool's default.
    Assumed,
}

/// One run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LogRow {
    /// Its place in the whole log, from 1. The logs' own numbers restart, or are missing.
    pub number: u64,
    pub status: RowStatus,
    /// A crash has none, whatever was logged for it.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "whole")]
    pub value: Option<f64>,
    /// The verdict, where the log has one apart from the status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pass: Option<bool>,
    /// The secondary ones.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, f64>,
    pub description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// OpenCode's name for the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    /// What the agent wrote down besides: pi's `asi`, or oh-my-claudecode's reason and notes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notes: Option<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum RowStatus {
    Baseline,
    Keep,
    Discard,
    /// A timeout too.
    Crash,
    ChecksFailed,
    Error,
    /// It was measured, and no decision was logged.
    #[default]
    Undecided,
    /// As it was written, in lower case. It is never a keep.
    Other(String),
}

impl OtherLog {
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = &LogRow> {
        self.segments.iter().flat_map(|segment| &segment.rows)
    }

    pub fn runs(&self) -> usize {
        self.rows().count()
    }

    pub fn kept(&self) -> usize {
        self.segments.iter().map(LogSegment::kept).sum()
    }
}

impl LogTool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pi => "pi-autoresearch",
            Self::OpenCode => "opencode-autoresearch",
            Self::Omc => "oh-my-claudecode",
            Self::Karpathy => "karpathy/autoresearch",
            Self::Udit => "uditgoenka/autoresearch",
        }
    }
}

impl LogSegment {
    pub fn kept(&self) -> usize {
        self.rows.iter().filter(|row| row.status == RowStatus::Keep).count()
    }

    /// The first run that has a value and did not fail.
    pub fn baseline(&self) -> Option<&LogRow> {
        self.rows.iter().find(|row| row.value.is_some() && !row.status.is_failure())
    }

    /// The best keep or baseline, and of equal ones the first.
    pub fn best(&self) -> Option<&LogRow> {
        let kept = self.rows.iter().filter_map(|row| Some((row, row.kept_value()?)));
        let best = kept.reduce(|best, next| if self.direction.gain(next.1, best.1) > 0.0 { next } else { best });
        best.map(|(row, _)| row)
    }
}

impl LogRow {
    /// The value, if the work went on from this run.
    pub fn kept_value(&self) -> Option<f64> {
        self.value.filter(|_| matches!(self.status, RowStatus::Keep | RowStatus::Baseline) && self.pass != Some(false))
    }
}

impl RowStatus {
    pub fn name(&self) -> &str {
        match self {
            Self::Baseline => "baseline",
            Self::Keep => "keep",
            Self::Discard => "discard",
            Self::Crash => "crash",
            Self::ChecksFailed => "checks_failed",
            Self::Error => "error",
            Self::Undecided => "undecided",
            Self::Other(word) => word,
        }
    }

    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Crash | Self::ChecksFailed | Self::Error)
    }

    /// Whether none of the tools writes it.
    pub(super) fn is_unknown(&self) -> bool {
        const KNOWN: [&str; 5] = ["noop", "hookblocked", "ambiguous", "abort", "interrupted"];
        matches!(self, Self::Other(word) if !KNOWN.contains(&&*cells::key(word)))
    }

    pub(super) fn parse(word: &str) -> Self {
        match &*cells::key(word) {
            "baseline" => Self::Baseline,
            "keep" | "kept" | "keepreworked" => Self::Keep,
            "discard" | "discarded" => Self::Discard,
            "crash" | "crashed" | "timeout" => Self::Crash,
            "checksfailed" => Self::ChecksFailed,
            "error" | "metricerror" => Self::Error,
            "" | "undecided" => Self::Undecided,
            _ => Self::Other(word.trim().to_lowercase()),
        }
    }
}

impl From<String> for RowStatus {
    fn from(word: String) -> Self {
        Self::parse(&word)
    }
}

impl From<RowStatus> for String {
    fn from(status: RowStatus) -> Self {
        status.name().to_owned()
    }
}
