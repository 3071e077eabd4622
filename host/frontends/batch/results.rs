//! Writes a batch's results, and resumes a batch by checking which earlier results are still valid.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evaluation::control::error::{ErrorKind, usage};
use evaluation::files::output;
use evaluation::files::stored::{self, write_error};
use evaluation::values::digest::Digest;
use serde_json::Value;

use super::input_digests::{EarlierResult, InputDigests};
use super::lines::{InputLine, InputLines, MAX_LINE};

/// What `--resume` needs to know about a kind of batch, which is either plain evaluations or HumanEval samples.
pub trait BatchKind {
    /// Returns whether `result` was written for `line`, judging by the ids in both.
    fn belongs(&self, line: &InputLine, result: &Value) -> bool;
    /// Returns a digest of everything that would determine the line's result if it were evaluated now.
    fn inputs(&self, line: &InputLine) -> Result<Digest>;
}

/// An input line to evaluate, and the result that an earlier batch wrote for it.
pub struct LineTask {
    pub line: InputLine,
    pub earlier: Option<EarlierResult>,
}

/// Writes results to a file or a stream, without buffering them.
pub struct ResultWriter {
    name: String,
    writer: Box<dyn Write + Send>,
    /// The `.inputs` file. It is `None` if the results cannot be read back.
    digests: Option<InputDigests>,
    written: u64,
}

/// Iterates over the input lines that have no result yet.
pub struct LineTasks {
    input: InputLines,
    /// The line that `resume` stopped at. It has already been taken from `input`.
    first: Option<InputLine>,
    earlier: Option<EarlierResults>,
}

/// Reads the backup of an earlier batch's results, starting at the first result that is no longer valid.
struct EarlierResults {
    reader: BufReader<File>,
    digests: InputDigests,
    index: u64,
}

impl ResultWriter {
    pub fn stdout() -> Self {
        Self { name: "the standard output".into(), writer: Box::new(io::stdout()), digests: None, written: 0 }
    }

    /// Refuses to replace a file that does not hold results. `is_result` tests the file's first line.
    pub fn require_replaceable(path: &Path, is_result: impl FnOnce(&Value) -> bool) -> Result<()> {
        if output::is_stream(path) {
            return Ok(());
        }
        output::require_replaceable(path, "a file of such results", |file| {
            let first = read_line(&mut BufReader::new(file)).unwrap_or_default();
            serde_json::from_slice(&first)
                .map_or_else(|_| is_half_written(path, &first, 0), |result| is_result(&result))
        })
    }

    /// Replaces the file at `path`. Call [`Self::require_replaceable`] first.
    pub fn create(path: &Path) -> Result<Self> {
        if output::is_stream(path) {
            let file = File::options().append(true).open(path).map_err(|error| write_error(path, &error))?;
            return Ok(Self { name: path.display().to_string(), writer: Box::new(file), ..Self::stdout() });
        }
        Self::after(path, open_locked(path)?, 0, 0)
    }

    /// Skips each line of `input` whose result is still valid, and passes that result to `count`. Returns a writer and
    /// the remaining lines.
    ///
    /// A half-written last result is dropped. Before any other result is dropped, the file is backed up and `notify` is
    /// called.
    pub fn resume(
        path: &Path,
        mut input: InputLines,
        kind: &impl BatchKind,
        count: &mut dyn FnMut(&Value),
        notify: &dyn Fn(&str),
    ) -> Result<(Self, LineTasks)> {
        if output::is_stream(path) {
            return Err(usage!("{} cannot be read back; name a file to resume from", path.display()));
        }
        let (file, digests) = (open_locked(path)?, InputDigests::read(path)?);
        let (mut reader, mut length, mut index) = (BufReader::new(&file), 0, 0);
        let stale = loop {
            let text = read_line(&mut reader)?;
            let parsed = serde_json::from_slice::<Value>(&text).ok();
            if text.is_empty() || (parsed.is_none() && is_half_written(path, &text, index)) {
                break None;
            }
            let pair = input.next().transpose()?.zip(parsed).filter(|(line, result)| kind.belongs(line, result));
            let Some((line, result)) = pair else {
                let (number, path, input) = (index + 1, path.display(), &input.name);
                return Err(usage!(
                    "line {number} of {path} is not the result of {input} at that place; resume with the same input, in which each line has an `id`"
                ));
            };
            if digests.pair(index, &text).and_then(|earlier| Some(earlier.is_valid_for(kind.inputs(&line).ok()?)))
                != Some(true)
            {
                break Some(line);
            }
            count(&result);
            (length, index) = (length + text.len() as u64, index + 1);
            if !text.ends_with(b"\n") {
                (&file).write_all(b"\n")?;
                length += 1;
                break None;
            }
        };
        let mut tasks = LineTasks::from(input);
        if let Some(line) = stale {
            let (copy, reader) = back_up_and_open(path, length)?;
            let why = match digests.has(index) {
                true => format!("line {} of {}, or what it is judged with, has changed", line.number, tasks.input.name),
                false => format!("nothing records what the results in {} were judged with", path.display()),
            };
            notify(&format!("{why}. Each such line is judged again; the earlier results are in {}", copy.display()));
            (tasks.first, tasks.earlier) = (Some(line), Some(EarlierResults { reader, digests, index }));
        }
        Ok((Self::after(path, file, length, index)?, tasks))
    }

    /// Returns a writer that appends after the first `written` results, which take `length` bytes.
    fn after(path: &Path, file: File, length: u64, written: u64) -> Result<Self> {
        let digests = InputDigests::write(path)?;
        if file.metadata()?.len() > length {
            file.set_len(length)?;
        }
        Ok(Self { name: path.display().to_string(), writer: Box::new(file), digests, written })
    }

    /// Returns whether [`Self::write`] records the digest of a result's inputs.
    pub fn records_inputs(&self) -> bool {
        self.digests.is_some()
    }

    pub fn write(&mut self, result: &str, inputs: Option<Digest>) -> Result<()> {
        if let Some((digests, inputs)) = self.digests.as_ref().zip(inputs) {
            digests.set(self.written, result, inputs)?;
        }
        self.written += 1;
        self.writer
            .write_all(format!("{result}\n").as_bytes())
            .with_context(|| format!("cannot write to {}", self.name))
    }
}

impl From<InputLines> for LineTasks {
    fn from(input: InputLines) -> Self {
        Self { input, first: None, earlier: None }
    }
}

impl Iterator for LineTasks {
    type Item = Result<LineTask>;

    fn next(&mut self) -> Option<Self::Item> {
        let line = self.first.take().map(Ok).or_else(|| self.input.next())?;
        // If an earlier result cannot be read, its line is simply evaluated again.
        let earlier = self.earlier.as_mut().and_then(|EarlierResults { reader, digests, index }| {
            *index += 1;
            digests.pair(*index - 1, &read_line(reader).ok()?)
        });
        Some(line.map(|line| LineTask { line, earlier }))
    }
}

fn read_line(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(2 * MAX_LINE as u64).read_until(b'\n', &mut line)?;
    Ok(line)
}

/// Returns whether `text`, which is not valid JSON, is a half-written result. On the first line it could belong to an
/// unrelated file, so a digest must have been recorded for it.
fn is_half_written(path: &Path, text: &[u8], index: u64) -> bool {
    text.starts_with(b"{")
        && !text.ends_with(b"\n")
        && (index > 0 || InputDigests::read(path).is_ok_and(|digests| digests.has(0)))
}

/// Copies a file to an unused name, and opens the copy at `offset`.
fn back_up_and_open(path: &Path, offset: u64) -> Result<(PathBuf, BufReader<File>)> {
    let copy = stored::back_up(path)?;
    let mut reader = BufReader::new(File::open(&copy)?);
    reader.seek_relative(offset as i64)?;
    Ok((copy, reader))
}

fn open_locked(path: &Path) -> Result<File> {
    let file = File::options().read(true).append(true).create(true).open(path);
    let file = file.map_err(|error| usage!("cannot write {}: {error}; check the path", path.display()))?;
    match file.try_lock() {
        Err(std::fs::TryLockError::WouldBlock) => {
            Err(ErrorKind::Busy.error(format!("another batch is writing {}; wait for it", path.display())))
        }
        _ => Ok(file),
    }
}
