//! JSON Lines in and out, a line at a time, so that memory does not grow with a file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::error::usage;

const MAX_LINE: usize = 128 << 20;

pub struct Line {
    /// Counted from 1, with the blank ones.
    pub number: u64,
    /// Its text, or what is wrong with it.
    pub text: Result<String, &'static str>,
}

/// The lines of a file that are not blank.
pub struct Lines {
    pub name: String,
    reader: Box<dyn BufRead + Send>,
    number: u64,
}

impl Lines {
    /// A file, which may be compressed with gzip, or with no path the standard input.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            return Ok(Self {
                name: "the standard input".into(),
                reader: Box::new(BufReader::new(io::stdin())),
                number: 0,
            });
        };
        let name = path.display().to_string();
        let unreadable = |error| usage!("cannot read {name}: {error}; check the path");
        let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
        let reader: Box<dyn BufRead + Send> = match file.fill_buf().map_err(unreadable)? {
            [0x1f, 0x8b, ..] => Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(file))),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => return Err(usage!("{name} is UTF-16; save it as UTF-8")),
            _ => Box::new(file),
        };
        Ok(Self { name, reader, number: 0 })
    }

    fn read(&mut self) -> io::Result<Option<Line>> {
        loop {
            let mut bytes = Vec::new();
            if self.reader.by_ref().take(MAX_LINE as u64).read_until(b'\n', &mut bytes)? == 0 {
                return Ok(None);
            }
            self.number += 1;
            if bytes.len() == MAX_LINE && !bytes.ends_with(b"\n") {
                self.reader.skip_until(b'\n')?;
                return Ok(Some(Line { number: self.number, text: Err("is over the limit of 128 MiB") }));
            }
            // Files that were joined have a BOM at each seam. A lone CR in JSON is only a space.
            let text =
                String::from_utf8(bytes).map(|text| text.trim_start_matches('\u{feff}').trim().replace('\r', " "));
            if text.as_deref() != Ok("") {
                return Ok(Some(Line {
                    number: self.number,
                    text: text.map_err(|_| "is not UTF-8; save the file as that"),
                }));
            }
        }
    }
}

impl Iterator for Lines {
    type Item = Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().map_err(|error| usage!("cannot read {} after line {}: {error}", self.name, self.number)).transpose()
    }
}

/// Where results go. Each is written as soon as it is there.
pub struct Results {
    name: String,
    writer: Box<dyn Write + Send>,
}

impl Results {
    pub fn stdout() -> Self {
        Self { name: "the standard output".into(), writer: Box::new(io::stdout()) }
    }

    pub fn create(path: &Path) -> Result<Self> {
        Self::after(path, locked(path)?, 0)
    }

    /// Takes a line from `input` for each result in the file, and drops a last one that is torn.
    /// `belongs` says whether a result is that of a line.
    pub fn resume(path: &Path, input: &mut Lines, mut belongs: impl FnMut(&Line, &Value) -> bool) -> Result<Self> {
        let file = locked(path)?;
        let (mut reader, mut whole, mut result) = (BufReader::new(&file), 0, Vec::new());
        for number in 1.. {
            result.clear();
            reader.read_until(b'\n', &mut result)?;
            let parsed = serde_json::from_slice(&result).ok();
            if result.is_empty() || (parsed.is_none() && result.starts_with(b"{") && !result.ends_with(b"\n")) {
                break;
            }
            let line = input.next().transpose()?;
            if !line.zip(parsed).is_some_and(|(line, result)| belongs(&line, &result)) {
                let (path, input) = (path.display(), &input.name);
                return Err(usage!(
                    "line {number} of {path} is not the result of {input} at that place; resume with the same input, in which each line has an `id`"
                ));
            }
            if !result.ends_with(b"\n") {
                (&file).write_all(b"\n")?;
                return Self::after(path, file, whole + result.len() as u64 + 1);
            }
            whole += result.len() as u64;
        }
        Self::after(path, file, whole)
    }

    fn after(path: &Path, file: File, length: u64) -> Result<Self> {
        if file.metadata()?.len() > length {
            file.set_len(length)?;
        }
        Ok(Self { name: path.display().to_string(), writer: Box::new(file) })
    }

    pub fn write(&mut self, result: &str) -> Result<()> {
        self.writer
            .write_all(format!("{result}\n").as_bytes())
            .with_context(|| format!("cannot write to {}", self.name))
    }
}

fn locked(path: &Path) -> Result<File> {
    let file = File::options().read(true).append(true).create(true).open(path);
    let file = file.map_err(|error| usage!("cannot write {}: {error}; check the path", path.display()))?;
    match file.try_lock() {
        Err(std::fs::TryLockError::WouldBlock) => {
            Err(crate::error::ErrorKind::Busy
                .error(format!("another batch is writing {}; wait for it", path.display())))
        }
        _ => Ok(file),
    }
}
