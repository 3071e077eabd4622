//! Where a batch's results go, and which of an earlier batch's results still hold.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evaluation::control::error::{ErrorKind, usage};
use evaluation::files::output;
use evaluation::files::stored::{self, unwritable};
use evaluation::values::digest::Digest;
use serde_json::Value;

use super::input_digests::{EarlierResult, InputDigests};
use super::lines::{InputLine, InputLines, MAX_LINE};

/// One kind of batch, as far as resuming has to know it.
pub trait BatchKind {
    /// Whether `result` is meant for `line`, by the names that both give.
    fn belongs(&self, line: &InputLine, result: &Value) -> bool;
    /// A digest of all that the line's result would now follow from.
    fn inputs(&self, line: &InputLine) -> Result<Digest>;
}

/// A line to answer, and the result that an earlier batch had in its place.
pub struct LineTask {
    pub line: InputLine,
    pub earlier: Option<EarlierResult>,
}

/// Each result is written as soon as it is there.
pub struct ResultWriter {
    name: String,
    writer: Box<dyn Write + Send>,
    /// None where results cannot be read back.
    seals: Option<InputDigests>,
    written: u64,
}

/// The lines that have no result yet.
pub struct LineTasks {
    input: InputLines,
    /// The line at which resuming stopped, which has been read already.
    first: Option<InputLine>,
    earlier: Option<EarlierResults>,
}

/// The results from the first that no longer holds, in the copy that was made of them.
struct EarlierResults {
    reader: BufReader<File>,
    seals: InputDigests,
    place: u64,
}

impl ResultWriter {
    pub fn stdout() -> Self {
        Self { name: "the standard output".into(), writer: Box::new(io::stdout()), seals: None, written: 0 }
    }

    /// Refuses a file that holds anything but results, of which `is_result` knows the first.
    pub fn admit(path: &Path, is_result: impl FnOnce(&Value) -> bool) -> Result<()> {
        if output::is_stream(path) {
            return Ok(());
        }
        output::require_replaceable(path, "a file of such results", |file| {
            let first = read_line(&mut BufReader::new(file)).unwrap_or_default();
            serde_json::from_slice(&first).map_or_else(|_| is_torn(path, &first, 0), |result| is_result(&result))
        })
    }

    /// In place of what is there, which [`Self::admit`] must have seen.
    pub fn create(path: &Path) -> Result<Self> {
        if output::is_stream(path) {
            let file = File::options().append(true).open(path).map_err(|error| unwritable(path, &error))?;
            return Ok(Self { name: path.display().to_string(), writer: Box::new(file), ..Self::stdout() });
        }
        Self::after(path, locked(path)?, 0, 0)
    }

    /// Takes a line from `input` for each result that still holds, and shows that to `count`. A last
    /// result that is torn is dropped. Before any other is, the file is copied, and `notify` is told.
    pub fn resume(
        path: &Path,
        mut input: InputLines,
        work: &impl BatchKind,
        count: &mut dyn FnMut(&Value),
        notify: &dyn Fn(&str),
    ) -> Result<(Self, LineTasks)> {
        if output::is_stream(path) {
            return Err(usage!("{} cannot be read back; name a file to resume from", path.display()));
        }
        let (file, seals) = (locked(path)?, InputDigests::read(path)?);
        let (mut reader, mut length, mut place) = (BufReader::new(&file), 0, 0);
        let stale = loop {
            let text = read_line(&mut reader)?;
            let parsed = serde_json::from_slice::<Value>(&text).ok();
            if text.is_empty() || (parsed.is_none() && is_torn(path, &text, place)) {
                break None;
            }
            let pair = input.next().transpose()?.zip(parsed).filter(|(line, result)| work.belongs(line, result));
            let Some((line, result)) = pair else {
                let (number, path, input) = (place + 1, path.display(), &input.name);
                return Err(usage!(
                    "line {number} of {path} is not the result of {input} at that place; resume with the same input, in which each line has an `id`"
                ));
            };
            if seals.pair(place, &text).and_then(|sealed| Some(sealed.holds_for(work.inputs(&line).ok()?)))
                != Some(true)
            {
                break Some(line);
            }
            count(&result);
            (length, place) = (length + text.len() as u64, place + 1);
            if !text.ends_with(b"\n") {
                (&file).write_all(b"\n")?;
                length += 1;
                break None;
            }
        };
        let mut tasks = LineTasks::from(input);
        if let Some(line) = stale {
            let (copy, reader) = set_aside(path, length)?;
            let why = match seals.has(place) {
                true => format!("line {} of {}, or what it is judged with, has changed", line.number, tasks.input.name),
                false => format!("nothing records what the results in {} were judged with", path.display()),
            };
            notify(&format!("{why}. Each such line is judged again; the earlier results are in {}", copy.display()));
            (tasks.first, tasks.earlier) = (Some(line), Some(EarlierResults { reader, seals, place }));
        }
        Ok((Self::after(path, file, length, place)?, tasks))
    }

    fn after(path: &Path, file: File, length: u64, written: u64) -> Result<Self> {
        let seals = InputDigests::write(path)?;
        if file.metadata()?.len() > length {
            file.set_len(length)?;
        }
        Ok(Self { name: path.display().to_string(), writer: Box::new(file), seals, written })
    }

    /// Whether [`Self::write`] has a use for the digest of a result's inputs.
    pub fn are_sealed(&self) -> bool {
        self.seals.is_some()
    }

    pub fn write(&mut self, result: &str, inputs: Option<Digest>) -> Result<()> {
        if let Some((seals, inputs)) = self.seals.as_ref().zip(inputs) {
            seals.set(self.written, result, inputs)?;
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
        // An earlier result that cannot be read is only made again.
        let earlier = self.earlier.as_mut().and_then(|EarlierResults { reader, seals, place }| {
            *place += 1;
            seals.pair(*place - 1, &read_line(reader).ok()?)
        });
        Some(line.map(|line| LineTask { line, earlier }))
    }
}

fn read_line(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(2 * MAX_LINE as u64).read_until(b'\n', &mut line)?;
    Ok(line)
}

/// Whether text that is not JSON is the start of a result. In the first line, it could be anybody's file.
fn is_torn(path: &Path, text: &[u8], place: u64) -> bool {
    text.starts_with(b"{")
        && !text.ends_with(b"\n")
        && (place > 0 || InputDigests::read(path).is_ok_and(|seals| seals.has(0)))
}

/// Copies a file to a name that is free, and opens the copy at `offset`.
fn set_aside(path: &Path, offset: u64) -> Result<(PathBuf, BufReader<File>)> {
    let copy = stored::back_up(path)?;
    let mut reader = BufReader::new(File::open(&copy)?);
    reader.seek_relative(offset as i64)?;
    Ok((copy, reader))
}

fn locked(path: &Path) -> Result<File> {
    let file = File::options().read(true).append(true).create(true).open(path);
    let file = file.map_err(|error| usage!("cannot write {}: {error}; check the path", path.display()))?;
    match file.try_lock() {
        Err(std::fs::TryLockError::WouldBlock) => {
            Err(ErrorKind::Busy.error(format!("another batch is writing {}; wait for it", path.display())))
        }
        _ => Ok(file),
    }
}
