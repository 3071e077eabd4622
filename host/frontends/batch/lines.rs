//! Reads JSON Lines a line at a time, so that memory does not grow with a file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::values::encoding;

pub const MAX_LINE: usize = 128 << 20;
/// The size of the read buffer, which matches the capacity of a pipe.
const BUFFER: usize = 64 << 10;

/// One non-blank line of a batch's input.
pub struct InputLine {
    /// The line number, counted from 1 and including blank lines.
    pub number: u64,
    /// The line's text, or why it cannot be read.
    pub text: Result<String, &'static str>,
    /// When the line's last bytes were read. Its writer had finished it by then.
    pub arrived: Instant,
}

/// Iterates over the non-blank lines of a file or of the standard input.
pub struct InputLines {
    pub name: String,
    reader: BufReader<TimedReader>,
    number: u64,
}

/// A reader that remembers the time of its latest read.
struct TimedReader {
    source: Box<dyn Read + Send>,
    latest: Instant,
}

impl Read for TimedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.read(buffer).inspect(|_| self.latest = Instant::now())
    }
}

impl InputLines {
    /// Opens a file, which may be compressed with gzip. With no path, or with `-`, it reads the standard input.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            return Ok(Self::new("the standard input".into(), Box::new(io::stdin())));
        };
        let name = path.display().to_string();
        let unreadable = |error| usage!("cannot read {name}: {error}; check the path");
        let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
        let source: Box<dyn Read + Send> = match file.fill_buf().map_err(unreadable)? {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            start if encoding::is_utf16(start) => return Err(usage!("{name} is UTF-16; save it as UTF-8")),
            _ => Box::new(file),
        };
        Ok(Self::new(name, source))
    }

    fn new(name: String, source: Box<dyn Read + Send>) -> Self {
        Self {
            name,
            reader: BufReader::with_capacity(BUFFER, TimedReader { source, latest: Instant::now() }),
            number: 0,
        }
    }

    fn read(&mut self) -> io::Result<Option<InputLine>> {
        loop {
            let mut bytes = Vec::new();
            if self.reader.by_ref().take(MAX_LINE as u64).read_until(b'\n', &mut bytes)? == 0 {
                return Ok(None);
            }
            self.number += 1;
            let (number, arrived) = (self.number, self.reader.get_ref().latest);
            if bytes.len() == MAX_LINE && !bytes.ends_with(b"\n") {
                self.reader.skip_until(b'\n')?;
                return Ok(Some(InputLine { number, text: Err("is over the limit of 128 MiB"), arrived }));
            }
            // Concatenated files can have a BOM on any line. JSON treats a lone CR as white space.
            let text = encoding::decode(&bytes).map(|text| text.trim().replace('\r', " "));
            if text.as_deref() != Some("") {
                return Ok(Some(InputLine {
                    number,
                    arrived,
                    text: text.ok_or("is not UTF-8; save the file as that"),
                }));
            }
        }
    }
}

impl Iterator for InputLines {
    type Item = Result<InputLine>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().map_err(|error| usage!("cannot read {} after line {}: {error}", self.name, self.number)).transpose()
    }
}
