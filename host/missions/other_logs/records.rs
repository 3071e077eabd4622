//! Reads logs in JSON: the JSON Lines of pi and OpenCode, and the ledger of oh-my-claudecode.

use std::collections::{BTreeMap, HashMap};

use evaluation::values::time::Time;
use serde_json::{Map, Value};

use super::builder::{LogBuilder, LogHeading};
use super::cells::{self, NumberNotation};
use super::{LogRow, LogTool, RowStatus, omc};

/// A JSON object whose keys are normalised by [`cells::key`]. A null counts as a missing field.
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

    /// Returns the text of the first of `keys` that has a value.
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
        // A unit is refused, because there is no column to show whether the other values use the same unit.
        Value::String(text) => match NumberNotation::of([text.as_str()], false) {
            NumberNotation { unit: Some(_), .. } => Err("there is more than a number; write the number alone".into()),
            notation => notation.number(text),
        },
        Value::Number(number) => Ok(number.as_f64()),
        _ => Err("there is no number; write one, or null".into()),
    }
}

/// Parses a JSON log. Returns `None` if the text contains no JSON record.
pub fn parse(text: &str) -> Result<Option<LogBuilder>, String> {
    let mut reader =
        JsonLogReader { builder: LogBuilder::new(LogTool::Pi), row_of_run: HashMap::new(), has_records: false };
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
                reader.builder.skip(line);
            }
        }
    }
    Ok(reader.has_records.then_some(reader.builder))
}

/// Yields each JSON value with the number of the line on which it starts, and `None` for each line that is not JSON. A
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

/// Turns the JSON records of a log into rows, one record at a time.
struct JsonLogReader {
    builder: LogBuilder,
    /// The index in the current segment of each OpenCode run, by the run's id.
    row_of_run: HashMap<String, usize>,
    has_records: bool,
}

impl JsonLogReader {
    /// Adds one JSON object to the log. Returns false if the object is not a record of any supported tool.
    fn read(&mut self, mut fields: JsonFields) -> Result<bool, String> {
        if let Some(Value::Array(entries)) = fields.take("entries") {
            self.builder.tool = LogTool::Omc;
            self.builder.open(omc::heading(fields.text(&["runid"])));
            for (entry, number) in entries.into_iter().zip(1..) {
                let row = JsonFields::of(entry).ok_or_else(|| "it is not an object; remove it".to_owned());
                self.builder.push(row.and_then(omc::entry).map_err(|fault| format!("entry {number}: {fault}"))?);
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
            self.builder.tool = LogTool::OpenCode;
        }
        let direction = fields.text(&["bestdirection", "direction", "metricdirection"]);
        self.row_of_run.clear();
        self.builder.open(LogHeading {
            name: fields.text(&["name"]),
            metric: fields.text(&["metricname", "metric"]),
            unit: fields.text(&["metricunit", "unit"]),
            direction: direction.as_deref().map(cells::direction).transpose()?,
        });
        Ok(())
    }

    fn result(&mut self, fields: JsonFields) -> Result<(), String> {
        let row = self.row(fields)?;
        self.builder.push(row);
        Ok(())
    }

    fn row(&mut self, mut fields: JsonFields) -> Result<LogRow, String> {
        let (metrics, status) = (fields.metrics(), RowStatus::parse(&fields.text(&["status"]).unwrap_or_default()));
        let primary = self.builder.current().0.metric.as_ref().and_then(|name| metrics.get(name).copied());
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

    /// Reads an OpenCode record. A `run` line has the measurement and the `experiment` line with the same id has the
    /// decision, so the two are merged into one row.
    fn opencode(&mut self, is_measurement: bool, fields: JsonFields) -> Result<(), String> {
        self.builder.tool = LogTool::OpenCode;
        let mut row = self.row(fields)?;
        if is_measurement && row.status.name() == "ok" {
            row.status = RowStatus::Undecided;
        }
        let rows = &mut self.builder.current().1;
        let index = *self.row_of_run.entry(row.run_id.clone().unwrap_or_default()).or_insert(rows.len());
        let Some(earlier) = rows.get_mut(index) else {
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
