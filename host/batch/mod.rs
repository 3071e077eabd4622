//! Evaluations that belong to no mission: one from flags, or any number from JSON Lines.

mod files;
pub mod humaneval;
mod lines;
mod spec;

use std::path::Path;

use anyhow::Result;
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub use files::Files;
pub use lines::{Lines, Results};
pub use spec::{Source, Spec};

use crate::error::{ErrorKind, usage};
use crate::evaluation::{Evaluation, Host, in_order};
use crate::{text, view};
use lines::Line;

/// How far a batch has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub done: u64,
    pub passed: u64,
    /// Lines that could not be evaluated.
    pub bad: u64,
}

impl Tally {
    fn count(&mut self, pass: Option<bool>) {
        self.done += 1;
        self.passed += u64::from(pass == Some(true));
        self.bad += u64::from(pass.is_none());
    }
}

/// Sees the tally after each result.
pub type Observer<'a> = &'a mut (dyn FnMut(Tally) + Send);

pub struct Batch<'a> {
    pub host: &'a Host,
    /// What a line does not say for itself.
    pub defaults: Spec,
    pub jobs: usize,
    /// Go on after the results that are already there.
    pub resume: bool,
    /// Is told at once of an error that ends the batch. The error itself comes only when no worker is
    /// waiting for a line any more, which on a pipe may be never.
    pub on_error: &'a (dyn Fn(&anyhow::Error) + Sync),
}

impl Batch<'_> {
    /// Writes a result for each line, in order. A fault of the host ends the batch: it is no result.
    pub fn run(&self, mut input: Lines, output: Option<&Path>, observe: Observer<'_>) -> Result<Tally> {
        let mut tally = Tally::default();
        let mut results = match output {
            None => Results::stdout(),
            Some(path) if self.resume => Results::resume(path, &mut input, |line, result| {
                tally.count(result["pass"].as_bool());
                serde_json::from_str::<Value>(id_of(line)).is_ok_and(|id| {
                    id == result["id"]
                        && (result["line"] == line.number || (!id.is_null() && result["pass"].is_boolean()))
                })
            })?,
            Some(path) if path.metadata().is_ok_and(|file| file.len() > 0) => {
                return Err(usage!(
                    "{} has results already; add --resume to go on, or name another file",
                    path.display()
                ));
            }
            Some(path) => Results::create(path)?,
        };
        let files = Files::default();
        in_order(
            self.jobs,
            input,
            |line| self.answer(&line?, &files),
            |answer| {
                let written = answer.and_then(|(pass, result)| results.write(&result).map(|()| pass));
                tally.count(written.inspect_err(self.on_error)?);
                observe(tally);
                Ok(())
            },
        )?;
        Ok(tally)
    }

    /// Whether it passed, unless the line is bad, and its result.
    fn answer(&self, line: &Line, files: &Files) -> Result<(Option<bool>, String)> {
        let (pass, result) = match self.read(line, files) {
            Ok(evaluation) => {
                self.host.evaluate(&evaluation).map(|report| (Some(report.pass), view::report_json(&report)))?
            }
            Err(error) if ErrorKind::of(&error) == ErrorKind::Usage => (
                None,
                json!({"error": "usage", "message": format!("line {}: {error:#}", line.number), "line": line.number}),
            ),
            Err(error) => return Err(error),
        };
        // The id is echoed as it was written, so that no number loses a digit.
        Ok((pass, text::inert_json(format!(r#"{{"id":{},{}"#, id_of(line), &result.to_string()[1..]))))
    }

    fn read(&self, line: &Line, files: &Files) -> Result<Evaluation> {
        Spec::parse(line.text.as_deref().map_err(|fault| usage!("it {fault}"))?)?.or(&self.defaults).evaluation(files)
    }
}

fn id_of(line: &Line) -> &str {
    #[derive(serde::Deserialize)]
    struct Identified<'a> {
        #[serde(borrow)]
        id: &'a RawValue,
    }
    let identified = line.text.as_deref().ok().and_then(|text| serde_json::from_str::<Identified<'_>>(text).ok());
    identified.map_or("null", |identified| identified.id.get())
}
