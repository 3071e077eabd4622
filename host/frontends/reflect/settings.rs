//! Reads and validates the `settings.toml` in an [`AgentMemory`]'s folder.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::files::stored::read_if_there;
use missions::config::syntax;
use serde::Deserialize;

use super::{AgentMemory, claude};

pub const FILE: &str = "settings.toml";

/// The contents of `settings.toml`, which docs/reference/reflect.md describes.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReflectSettings {
    #[serde(rename = "version")]
    _version: Option<u32>,
    /// How many turns a review reads.
    pub turns: usize,
    /// How many turns lie between two of the daemon's cycles.
    pub every: usize,
    /// How long the daemon waits between reads of the transcripts.
    #[serde(deserialize_with = "syntax::time")]
    interval: Option<Duration>,
    /// How many overdue cycles the daemon catches up on.
    pub backlog: usize,
    pub min_rules: usize,
    pub max_rules: usize,
    pub max_characters: usize,
    /// A self-assessed score below this triggers a second pass.
    pub threshold: f64,
    /// Work whose final score is below this is not applied.
    pub min_score: f64,
    /// Whether the model may propose changes to the review code.
    pub self_edit: bool,
    pub max_changed_lines: usize,
    pub max_tokens: Option<std::num::NonZeroU64>,
    /// The user's own evaluator for the rules.
    pub rules_evaluator: Option<PathBuf>,
}

impl Default for ReflectSettings {
    fn default() -> Self {
        Self {
            _version: None,
            turns: 15,
            every: 20,
            interval: None,
            backlog: 10,
            min_rules: 3,
            max_rules: 6,
            max_characters: 4000,
            threshold: 6.0,
            min_score: 4.0,
            self_edit: true,
            max_changed_lines: 40,
            max_tokens: None,
            rules_evaluator: None,
        }
    }
}

impl ReflectSettings {
    pub fn read(memory: &AgentMemory) -> Result<Self> {
        let path = memory.path(FILE);
        let (Some(bytes), file) = (read_if_there(&path)?, path.display()) else { return Ok(Self::default()) };
        let mut settings: Self = syntax::parse_versioned(&bytes, &file.to_string())?;
        for (name, value, range) in [
            ("turns", settings.turns, 1..=200),
            ("every", settings.every, 1..=1000),
            ("backlog", settings.backlog, 1..=100),
            ("min_rules", settings.min_rules, 1..=50),
            ("max_rules", settings.max_rules, settings.min_rules..=50),
            // This leaves room for the text that the review code adds, so that Claude Code passes the rules on whole.
            ("max_characters", settings.max_characters, 400..=claude::MAX_CONTEXT - 1000),
        ] {
            if !range.contains(&value) {
                return Err(usage!("{file}: `{name}` is {value}; write {} to {}", range.start(), range.end()));
            }
        }
        if ![settings.threshold, settings.min_score].iter().all(|score| (0.0..=10.0).contains(score)) {
            return Err(usage!("{file}: `threshold` or `min_score` is out of range; write 0 to 10"));
        }
        settings.rules_evaluator = settings.rules_evaluator.map(|path| memory.folder.join(path));
        Ok(settings)
    }

    pub fn interval(&self) -> Duration {
        self.interval.unwrap_or(Duration::from_secs(3))
    }
}
