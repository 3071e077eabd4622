//! Logs in JSON: the lines of pi and OpenCode, and the ledger of oh-my-claudecode.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use evaluation::values::time::Time;
use serde_json::{Map, Value};

use super::builder::{LogBuilder, LogHeading};
use super::cells::{self, NumberNotation};
use super::{LogRow, LogTool, RowStatus, omc};

/// A JSON object whose keys are matched by [`cells::key`]. A null is a missing field.
#[derive(Default)]
pub struct JsonFields(Map<String, Value>);

impl JsonFields {
    pub fn of(value: Value) -> Option<Self> {
        let Value::Object(fields) = value else { return None };
        let present = fields.into_iter().filter(|(_, value)| !value.is_null());
        Some(Self(present.map(|(name, value)| (cells::key(&name), value)).collect()))
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.0.swap_remove(key)
    }

    /// The first of `keys` that is filled.
    pub fn text(&self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| match self.0.get(*key)? {
            Value::String(text) => cells::filled(text),
            other => Some(other.to_string()),
        })
    }

    pub fn number(&self, key: &str) -> Result<Option<f64>, String> {
        self.0.get(key).map_or(Ok(None), number).map_err(|fault| format!("in `{key}`, {fault}"))
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        cells::flag(&self.text(&[key])?)
    }

    pub fn time(&self, keys: &[&str]) -> Option<Time> {
        cells::time(&self.text(keys)?)
    }

    pub fn metrics(&self) -> BTreeMap<String, f64> {
        let metrics = self.0.get("metrics").and_then(Value::as_object).into_iter().flatten();
        metrics.filter_map(|(name, value)| Some((name.clone(), number(value).ok()??))).collect()
    }
}

fn number(value: &Value) -> Result<Option<f64>, String> {
    match value {
        // A unit is refused here, where no column shows whether the others have the same.
        Value::String(text) => match NumberNotation::of([text.as_str()], false) {
            NumberNotation { unit: Some(_), .. } => Err("there is more than a number; write the number alone".into()),
            notation => notation.number(text),
        },
        Value::Number(number) => Ok(number.as_f64()),
        _ => Err("there is no number; write one, or null".into()),
    }
}

/// None if the text has no record in JSON.
pub fn parse(text: &str) -> Result<Option<LogBuilder>, String> {
    let mut reader =
        JsonLogReader { draft: LogBuilder::new(LogTool::Pi), measured: HashMap::new(), has_records: false };
    for (line, value) in values(text) {
        let records = match value {
            Some(Value::Array(records)) => records,
            other => vec![other.unwrap_or_default()],
        };
        for record in records {
            let is_record = JsonFields::of(record).map_or(Ok(false), |fields| reader.read(fields));
            if is_record.map_err(|fault| format!("line {line}: {fault}"))? {
                reader.has_records = true;
            } else {
                reader.draft.skip(line);
            }
        }
    }
    Ok(reader.has_records.then_some(reader.draft))
}

/// Each JSON value with the line where it starts, and none for each line that starts no value. A
/// value may span lines, as `jq` prints it.
fn values(text: &str) -> impl Iterator<Item = (usize, Option<Value>)> {
    let (mut rest, mut line) = (text, 1);
    std::iter::from_fn(move || {
        loop {
            let first_line = rest.split_inclusive('\n').next()?;
            let (start, trimmed) = (line, first_line.trim());
            let is_blank = matches!(trimmed, "" | ",") || trimmed.starts_with('#') || trimmed.starts_with("//");
            let mut stream = serde_json::Deserializer::from_str(rest).into_iter();
            let value = trimmed.starts_with(['{', '[']).then(|| stream.next()?.ok()).flatten();
            let (read, unread) = rest.split_at(if value.is_some() { stream.byte_offset() } else { first_line.len() });
            line += read.matches('\n').count();
            rest = unread.strip_prefix(',').unwrap_or(unread);
            if !is_blank {
                return Some((start, value));
            }
        }
    })
}

struct JsonLogReader {
    draft: LogBuilder,
    /// The place in the current segment of each of OpenCode's runs, by its id.
    measured: HashMap<String, usize>,
    has_records: bool,
}

impl JsonLogReader {
    /// Whether it is a record of any of the tools.
    fn read(&mut self, mut fields: JsonFields) -> Result<bool, String> {
        if let Some(Value::Array(entries)) = fields.take("entries") {
            self.draft.tool = LogTool::Omc;
            self.draft.open(omc::heading(fields.text(&["runid"])));
            for (entry, place) in entries.into_iter().zip(1..) {
                let row = JsonFields::of(entry).ok_or_else(|| "it is not an object; remove it".to_owned());
                self.draft.push(row.and_then(omc::entry).map_err(|fault| format!("entry {place}: {fault}"))?);
            }
            return Ok(true);
        }
        match &*cells::key(&fields.text(&["type"]).unwrap_or_default()) {
            "config" => self.config(&fields)?,
            "hook" => {}
            kind @ ("run" | "experiment") if fields.has("runid") => self.opencode(kind == "run", fields)?,
            _ if fields.number("run").is_ok_and(|run| run.is_some()) => self.result(fields)?,
            _ if fields.has("status") && fields.has("metric") => self.result(fields)?,
            "result" | "run" | "experiment" => self.result(fields)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn config(&mut self, fields: &JsonFields) -> Result<(), String> {
        if fields.has("segment") && fields.has("direction") && !self.has_records {
            self.draft.tool = LogTool::OpenCode;
        }
        let direction = fields.text(&["bestdirection", "direction", "metricdirection"]);
        self.measured.clear();
        self.draft.open(LogHeading {
            name: fields.text(&["name"]),
            metric: fields.text(&["metricname", "metric"]),
            unit: fields.text(&["metricunit", "unit"]),
            direction: direction.as_deref().map(cells::direction).transpose()?,
        });
        Ok(())
    }

    fn result(&mut self, fields: JsonFields) -> Result<(), String> {
        let row = self.row(fields)?;
        self.draft.push(row);
        Ok(())
    }

    fn row(&mut self, mut fields: JsonFields) -> Result<LogRow, String> {
        let (metrics, status) = (fields.metrics(), RowStatus::parse(&fields.text(&["status"]).unwrap_or_default()));
        let primary = self.draft.current().0.metric.as_ref().and_then(|name| metrics.get(name).copied());
        let value = fields.number("metric").or_else(|fault| if status.is_failure() { Ok(None) } else { Err(fault) })?;
        Ok(LogRow {
            status,
            value: value.or(primary),
            metrics,
            description: fields.text(&["description"]).unwrap_or_default(),
            commit: fields.text(&["commit", "commitafter", "commitbefore"]),
            time: fields.time(&["timestamp"]),
            run_id: fields.text(&["runid"]),
            notes: fields.take("asi"),
            ..LogRow::default()
        })
    }

    /// A `run` line is the measurement, and the `experiment` line with its id is the decision.
    fn opencode(&mut self, is_measurement: bool, fields: JsonFields) -> Result<(), String> {
        self.draft.tool = LogTool::OpenCode;
        let mut row = self.row(fields)?;
        if is_measurement && row.status.name() == "ok" {
            row.status = RowStatus::Undecided;
        }
        let rows = &mut self.draft.current().1;
        let place = *self.measured.entry(row.run_id.clone().unwrap_or_default()).or_insert(rows.len());
        let Some(earlier) = rows.get_mut(place) else {
            rows.push(row);
            return Ok(());
        };
        let (measurement, mut decision) = match is_measurement {
            true => (row, std::mem::take(earlier)),
            false => (std::mem::take(earlier), row),
        };
        // A run that failed and was then discarded must not become the baseline.
        if measurement.status.is_failure() && decision.status == RowStatus::Discard {
            decision.status = measurement.status;
        }
        decision.value = decision.value.or(measurement.value);
        decision.metrics = measurement.metrics.into_iter().chain(decision.metrics).collect();
        *earlier = decision;
        Ok(())
    }
}
