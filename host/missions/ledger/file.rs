//! The ledger's file: JSON Lines that are only ever appended to.
//!
//! Each line ends with a checksum, `sum`, of its own text and the previous line's checksum. This reveals any line that
//! was changed, lost or moved.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use evaluation::control::error::usage;
use evaluation::values::digest::Digest;
use serde::{Deserialize, Serialize};

use super::Record;

pub const FILE: &str = "ledger.jsonl";
pub const VERSION: u32 = 1;

const SUM_KEY: &str = r#","sum":""#;
const SUM_DIGITS: usize = 16;

/// The longest line that is read. Every part of a record is capped, so real records are far shorter.
const MAX_LINE_BYTES: u64 = 16 << 20;

/// The position just after the ledger's last complete line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LedgerEnd {
    pub offset: u64,
    pub lines: u64,
    /// The checksum of the last line, from which the next line's checksum is computed.
    sum: String,
}

/// The context attached to an error when the ledger was edited or corrupted.
#[derive(Debug)]
pub struct LedgerDamage {
    path: PathBuf,
    pub line: u64,
}

impl std::fmt::Display for LedgerDamage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} is damaged at line {}", self.path.display(), self.line)
    }
}

/// Reads and appends the checksummed lines of one ledger file.
pub struct LedgerFile {
    pub path: PathBuf,
    pub end: LedgerEnd,
    file: Option<File>,
    /// The lines before `end` that are not in the file yet.
    unwritten: Vec<u8>,
}

impl LedgerFile {
    /// Opens a ledger that is known to be valid up to `end`, without reading it.
    pub fn at(path: PathBuf, end: LedgerEnd) -> Self {
        Self { path, end, file: None, unwritten: Vec::new() }
    }

    /// Reads a ledger from its start, and calls `visit` with each record and its offset.
    ///
    /// A last line without a newline is accepted if it is otherwise complete. If not, it is an interrupted write that
    /// was never acknowledged, and it is ignored.
    pub fn scan(path: PathBuf, visit: impl FnMut(u64, Record) -> Result<()>) -> Result<Self> {
        let mut ledger = Self::at(path, LedgerEnd::default());
        ledger.end = ledger.read(LedgerEnd::default(), u64::MAX, visit)?;
        Ok(ledger)
    }

    pub fn replay(&self, after: &LedgerEnd, visit: impl FnMut(u64, Record) -> Result<()>) -> Result<()> {
        self.read(after.clone(), self.end.offset, visit).map(drop)
    }

    /// Returns whether this ledger once ended at `earlier`. One checksum tells, since it covers all lines before it.
    pub fn once_ended_at(&self, earlier: &LedgerEnd) -> bool {
        let expected = format!("{}\"}}\n", earlier.sum).into_bytes();
        let (mut found, start) = (vec![0; expected.len()], earlier.offset.saturating_sub(expected.len() as u64));
        File::open(&self.path).and_then(|file| file.read_exact_at(&mut found, start)).is_ok() && found == expected
    }

    fn read(
        &self,
        mut end: LedgerEnd,
        limit: u64,
        mut visit: impl FnMut(u64, Record) -> Result<()>,
    ) -> Result<LedgerEnd> {
        let mut reader = match File::open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(end),
            file => BufReader::with_capacity(1 << 16, file.with_context(|| self.cannot("read"))?),
        };
        reader.seek(SeekFrom::Start(end.offset)).with_context(|| self.cannot("read"))?;
        let mut line = Vec::new();
        while end.offset < limit {
            line.clear();
            let length = reader
                .by_ref()
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut line)
                .with_context(|| self.cannot("read"))?;
            let is_unfinished = !line.ends_with(b"\n") && (length as u64) < MAX_LINE_BYTES;
            let (record, sum) = match parse(line.strip_suffix(b"\n").unwrap_or(&line), &end.sum) {
                Ok(parsed) => parsed,
                Err(_) if is_unfinished => break,
                Err(fault) => return Err(self.damaged(end.lines + 1, &fault)),
            };
            match record {
                Record::Ledger { version, .. } if version > VERSION => {
                    return Err(usage!(
                        "{} has format version {version}; upgrade wasmeval to read it",
                        self.path.display()
                    ));
                }
                Record::Ledger { .. } => {}
                _ if end.lines == 0 => return Err(self.damaged(1, "it does not give the format's version")),
                _ => {}
            }
            visit(end.offset, record)?;
            end =
                LedgerEnd { offset: end.offset + length as u64 + u64::from(is_unfinished), lines: end.lines + 1, sum };
            if is_unfinished {
                break;
            }
        }
        Ok(end)
    }

    pub fn record_at(&self, offset: u64) -> Result<Record> {
        let read = || -> Result<Record> {
            if let Some(start) = offset.checked_sub(self.written()).filter(|_| offset < self.end.offset) {
                let line = self.unwritten[start as usize..].split(|byte| *byte == b'\n').next();
                return Ok(serde_json::from_slice(line.unwrap_or_default())?);
            }
            let mut file = File::open(&self.path)?;
            file.seek(SeekFrom::Start(offset))?;
            let mut line = Vec::new();
            BufReader::new(file).take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
            Ok(serde_json::from_slice(&line)?)
        };
        read().with_context(|| self.cannot("read"))
    }

    /// Opens the file for appending, and repairs a partly written last line. The caller must hold the mission's lock.
    pub fn open_for_writing(&mut self) -> Result<()> {
        let open = || -> io::Result<File> {
            let mut file = File::options().create(true).append(true).open(&self.path)?;
            let length = file.metadata()?.len();
            if length > self.end.offset {
                file.set_len(self.end.offset)?;
            } else if length < self.end.offset {
                file.write_all(b"\n")?;
            }
            if self.end.offset == 0 {
                // A new file survives a power cut only once the folders above it are synced.
                for folder in self.path.ancestors().skip(1).take(3) {
                    File::open(folder)?.sync_all()?;
                }
            }
            Ok(file)
        };
        self.file = Some(open().with_context(|| self.cannot("write"))?);
        Ok(())
    }

    /// Adds a line, which is only in memory until [`LedgerFile::flush`]. Returns its offset.
    pub fn push(&mut self, record: &Record) -> Result<u64> {
        let (json, offset) = (serde_json::to_string(record)?, self.end.offset);
        let line = finish_line(&json[..json.len() - 1], &mut self.end.sum);
        self.unwritten.extend(line.as_bytes());
        self.end.offset += line.len() as u64;
        self.end.lines += 1;
        Ok(offset)
    }

    /// Writes the pushed lines to the file. After an error the file stays closed, so every later flush fails too.
    pub fn flush(&mut self, sync: bool) -> Result<()> {
        let mut file = self.file.take().context("the ledger is not open for writing")?;
        let written = file.write_all(&self.unwritten).and_then(|()| if sync { file.sync_data() } else { Ok(()) });
        if let Err(error) = written {
            // If truncating fails too, the next reader ignores the partly written line.
            let _ = file.set_len(self.written());
            return Err(error).with_context(|| self.cannot("write"));
        }
        self.unwritten.clear();
        self.file = Some(file);
        Ok(())
    }

    /// Returns how many bytes of the ledger are already in the file.
    fn written(&self) -> u64 {
        self.end.offset - self.unwritten.len() as u64
    }

    pub fn damaged(&self, line: u64, fault: &str) -> anyhow::Error {
        let advice = "Nothing was changed. Undo the edit, or move the file away to start a new history";
        usage!("{fault}. {advice}").context(LedgerDamage { path: self.path.clone(), line })
    }

    fn cannot(&self, verb: &str) -> String {
        format!("cannot {verb} {}", self.path.display())
    }
}

/// Turns `body`, a record's JSON without its closing brace, into a complete line with a checksum. `chain` holds the
/// previous line's checksum, and is updated to this line's.
pub fn finish_line(body: &str, chain: &mut String) -> String {
    *chain = sum(chain, body.as_bytes());
    [body, SUM_KEY, chain, "\"}\n"].concat()
}

fn sum(previous: &str, body: &[u8]) -> String {
    let mut sum = Digest::of(&[previous.as_bytes(), body].concat()).to_string();
    sum.truncate(SUM_DIGITS);
    sum
}

fn parse(line: &[u8], previous_sum: &str) -> Result<(Record, String), String> {
    let body_length = line.len().checked_sub(SUM_KEY.len() + SUM_DIGITS + 2).ok_or("it is not a record")?;
    let (body, ending) = line.split_at(body_length);
    let sum = sum(previous_sum, body);
    if ending != [SUM_KEY, &sum, "\"}"].concat().as_bytes() {
        return Err("its checksum is wrong, so it or the line before was edited".into());
    }
    let record = serde_json::from_slice(line).map_err(|error| format!("it is not a record ({error})"))?;
    Ok((record, sum))
}
