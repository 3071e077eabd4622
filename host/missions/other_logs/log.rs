//! The common form of all tools' logs, and the rules for finding a log's keeps, baseline and best.

use std::collections::BTreeMap;

use evaluation::evaluate::whole;
use evaluation::values::time::Time;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cells;
use crate::ledger::Direction;

/// The contents of another tool's log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OtherLog {
    pub tool: LogTool,
    /// There is at least one segment. The last may have no rows yet.
    pub segments: Vec<LogSegment>,
    /// How many lines were neither a record, a comment nor blank.
    pub skipped: u64,
    /// Warnings for the user, such as which lines were skipped.
    pub warnings: Vec<String>,
}

/// The tool whose format a log is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogTool {
    /// `pi-autoresearch`, a plugin for the coding agent pi.
    Pi,
    /// `opencode-autoresearch`, a plugin for the coding agent OpenCode.
    OpenCode,
    /// `oh-my-claudecode`, a plugin for Claude Code.
    Omc,
    /// `karpathy/autoresearch` on GitHub.
    Karpathy,
    /// `uditgoenka/autoresearch` on GitHub.
    Udit,
}

/// A series of experiments in another tool's log whose values can be compared with each other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogSegment {
    pub name: Option<String>,
    pub metric: String,
    pub unit: Option<String>,
    pub direction: Direction,
    pub direction_basis: DirectionBasis,
    pub rows: Vec<LogRow>,
}

/// How it is known whether a higher or a lower value is better in a segment of another tool's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DirectionBasis {
    /// The log states the direction, or its format implies it.
    Stated,
    /// The direction was inferred from the trend of the kept values.
    Inferred,
    /// The kept values show no trend, so the tool's default direction is assumed.
    Assumed,
}

/// One experiment in another tool's log. These tools call an experiment a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LogRow {
    /// The row's position in the whole log, from 1. The tools' own numbers are not used, as they restart or are
    /// missing.
    pub number: u64,
    pub status: RowStatus,
    /// The value of the main metric. A crash has no value, whatever was logged for it.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "whole")]
    pub value: Option<f64>,
    /// Whether the run passed, if the log records that separately from the status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pass: Option<bool>,
    /// The metrics other than the main one.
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
    /// The agent's further notes: pi's `asi` field, or oh-my-claudecode's reason and notes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notes: Option<Value>,
}

/// The outcome that another tool's log records for an experiment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum RowStatus {
    Baseline,
    Keep,
    Discard,
    /// The run crashed or timed out.
    Crash,
    ChecksFailed,
    Error,
    /// The run was measured, but no decision was logged.
    #[default]
    Undecided,
    /// Any other status, as the log spells it but in lower case. It never counts as a keep.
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

    /// Returns the first run that has a value and did not fail.
    pub fn baseline(&self) -> Option<&LogRow> {
        self.rows.iter().find(|row| row.value.is_some() && !row.status.is_failure())
    }

    /// Returns the best keep or baseline. Among equal values the first wins.
    pub fn best(&self) -> Option<&LogRow> {
        let kept = self.rows.iter().filter_map(|row| Some((row, row.kept_value()?)));
        let best = kept.reduce(|best, next| if self.direction.gain(next.1, best.1) > 0.0 { next } else { best });
        best.map(|(row, _)| row)
    }
}

impl LogRow {
    /// Returns the value if the run is a keep or a baseline that is not marked as failing.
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

    /// Returns whether this is a status that none of the supported tools writes.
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
