//! Reads and appends to the JSON Lines log that OpenCode's or pi's autoresearch plugin would keep. The server never
//! rewrites the log, and never treats a score in it as measured.

use std::collections::BTreeSet;
use std::io::{Read, Seek, SeekFrom, Write};

use anyhow::{Context, Result};
use cap_std::fs::OpenOptions;
use evaluation::control::error::usage;
use evaluation::files::folder;
use evaluation::values::time::Time;
use evaluation::values::{encoding, text};
use missions::ledger::Direction;
use serde::Deserialize;
use serde_json::{Value, json};

use super::config::SessionConfig;
use super::plugin_files::{LOG, PluginFiles};
use super::{Dialect, extend, without_nulls};

/// What the server has read from an autoresearch plugin's log: the rows since the last change of settings, which form
/// its current segment, and the counters that are needed to append the next line.
#[derive(Default)]
pub struct PluginLogSummary {
    pub config: Option<SessionConfig>,
    pub segment: u64,
    pub rows: Vec<PluginLogRow>,
    /// The number of benchmark runs in the segment. It can exceed the number of rows, since OpenCode's plugin logs a
    /// measurement before its outcome.
    pub runs: usize,
    /// The names of the secondary metrics in the segment's rows.
    pub secondary: BTreeSet<String>,
    /// The number of benchmark runs in all segments. It is counted only in a log of the pi agent's plugin.
    pub earlier_runs: u64,
}

/// An experiment's outcome, as it was logged.
pub struct PluginLogRow {
    pub id: String,
    pub status: String,
    pub metric: Option<f64>,
    pub description: String,
    pub line: Value,
}

impl PluginLogSummary {
    /// Reads the log, and refuses one that was written in the other dialect.
    pub fn read(files: &PluginFiles) -> Result<Self> {
        let (mut log, text) = (Self::default(), files.read(LOG)?.unwrap_or_default());
        for line in text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
            let is_pi = line["run"].is_number() || line["metricName"].is_string();
            let is_opencode = line["run_id"].is_string() || line["metric_name"].is_string();
            let owner = if is_pi { Dialect::Pi } else { Dialect::Opencode };
            if log.config.is_none() && is_pi != is_opencode && owner != files.dialect {
                let (file, owner) = (files.show(LOG), owner.name());
                return Err(usage!(
                    "{file} is a log of the {owner} dialect; ask your user to start `wasmeval mcp --dialect {owner}`"
                ));
            }
            log.add_line(files.dialect, line);
        }
        Ok(log)
    }

    /// Updates this summary with one more line of the log.
    fn add_line(&mut self, dialect: Dialect, line: Value) {
        let segment = line["segment"].as_u64().unwrap_or(self.segment);
        let id = match (dialect, line["type"].as_str()) {
            (Dialect::Pi, Some("config")) => {
                let mut config = SessionConfig::deserialize(&line).unwrap_or_default();
                config.direction = if line["bestDirection"] == "higher" { Direction::Higher } else { Direction::Lower };
                return self.reset_to_segment(self.segment + u64::from(self.earlier_runs > 0), Some(config));
            }
            (Dialect::Pi, _) if line["run"].is_number() => {
                (self.runs, self.earlier_runs) = (self.runs + 1, self.earlier_runs + 1);
                line["run"].to_string()
            }
            (Dialect::Opencode, Some("config")) if segment >= self.segment => {
                let config = SessionConfig::deserialize(&line).ok().filter(|_| line["direction"].is_string());
                return self.reset_to_segment(segment, config);
            }
            (Dialect::Opencode, Some("run")) if segment == self.segment => return self.runs += 1,
            (Dialect::Opencode, Some("experiment")) if segment == self.segment => string(&line["run_id"]),
            _ => return,
        };
        self.secondary.extend(line["metrics"].as_object().into_iter().flat_map(|metrics| metrics.keys().cloned()));
        let (status, description) = (string(&line["status"]), string(&line["description"]));
        // A crash is logged with the metric 0, which is a placeholder and not a score.
        let metric = line["metric"].as_f64().filter(|_| status != "crash");
        self.rows.push(PluginLogRow { id, status, metric, description, line });
    }

    fn reset_to_segment(&mut self, segment: u64, config: Option<SessionConfig>) {
        *self = Self { config, segment, earlier_runs: self.earlier_runs, ..Self::default() };
    }

    /// Returns whether the log's current segment has this session's name and metric, or has no config line.
    pub fn belongs_to(&self, ours: &SessionConfig) -> bool {
        self.config.as_ref().is_none_or(|config| (&config.name, &config.metric_name) == (&ours.name, &ours.metric_name))
    }

    /// Appends the line that opens a segment.
    pub fn append_config(&mut self, files: &PluginFiles, config: &SessionConfig) -> Result<()> {
        let line = match files.dialect {
            Dialect::Pi => json!({
                "type": "config",
                "name": config.name,
                "metricName": config.metric_name,
                "metricUnit": config.metric_unit.as_deref().unwrap_or_default(),
                "bestDirection": config.direction,
            }),
            Dialect::Opencode => {
                let mut line = json!({"type": "config", "timestamp": Time::now()});
                extend(&mut line, json!(config));
                line["segment"] = self.segment.saturating_add(1).into();
                without_nulls(line)
            }
        };
        self.append(files, line)
    }

    pub fn append(&mut self, files: &PluginFiles, line: Value) -> Result<()> {
        let (dir, path) = (&files.folder.dir, files.path(LOG));
        let append = || -> Result<()> {
            if let (parent @ ".auto", _) = folder::split(path) {
                dir.create_dir_all(parent)?;
            }
            let mut file = dir.open_with(path, OpenOptions::new().read(true).append(true).create(true))?;
            let (mut start, mut last) = ([0; 2], *b"\n");
            if file.read(&mut start)? > 0 {
                file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last))?;
            }
            // If a crash or an editor left the last line without a newline, the new line must not be joined to it.
            let text = format!(
                "{}{}\n",
                if last == *b"\n" { "" } else { "\n" },
                text::escape_controls_in_json(line.to_string())
            );
            file.write_all(&encoding::encode_for(&start, &text))?;
            Ok(file.sync_data()?)
        };
        append().with_context(|| format!("cannot append to {}", files.show(LOG)))?;
        self.add_line(files.dialect, line);
        Ok(())
    }
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
