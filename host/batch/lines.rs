//! Reads JSON Lines a line at a time, so that memory does not grow with a file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::time::Instant;

use anyhow::Result;

use crate::error::usage;

pub const MAX_LINE: usize = 128 << 20;
/// As much as a pipe holds.
const BUFFER: usize = 64 << 10;

pub struct Line {
    /// Counted from 1, with the blank ones.
    pub number: u64,
    /// Its text, or what is wrong with it.
    pub text: Result<String, &'static str>,
    /// A time by which it had been written.
    pub arrived: Instant,
}

/// The lines of a file that are not blank.
pub struct Lines {
    pub name: String,
    reader: BufReader<Timed>,
    number: u64,
}

/// Notes when bytes last came from its source.
struct Timed {
    source: Box<dyn Read + Send>,
    latest: Instant,
}

impl Read for Timed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.read(buffer).inspect(|_| self.latest = Instant::now())
    }
}

impl Lines {
    /// A file, which may be compressed with gzip, or with no path the standard input.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            return Ok(Self::new("the standard input".into(), Box::new(io::stdin())));
        };
        let name = path.display().to_string();
        let unreadable = |error| usage!("cannot read {name}: {error}; check the path");
        let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
        let source: Box<dyn Read + Send> = match file.fill_buf().map_err(unreadable)? {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => return Err(usage!("{name} is UTF-16; save it as UTF-8")),
            _ => Box::new(file),
        };
        Ok(Self::new(name, source))
    }

    fn new(name: String, source: Box<dyn Read + Send>) -> Self {
        Self { name, reader: BufReader::with_capacity(BUFFER, Timed { source, latest: Instant::now() }), number: 0 }
    }

    fn read(&mut self) -> io::Result<Option<Line>> {
        loop {
            let mut bytes = Vec::new();
            if self.reader.by_ref().take(MAX_LINE as u64).read_until(b'\n', &mut bytes)? == 0 {
                return Ok(None);
            }
            self.number += 1;
            let (number, arrived) = (self.number, self.reader.get_ref().latest);
            if bytes.len() == MAX_LINE && !bytes.ends_with(b"\n") {
                self.reader.skip_until(b'\n')?;
                return Ok(Some(Line { number, text: Err("is over the limit of 128 MiB"), arrived }));
            }
            // Files that were joined have a BOM at each seam. A lone CR in JSON is only a space.
            let text =
                String::from_utf8(bytes).map(|text| text.trim_start_matches('\u{feff}').trim().replace('\r', " "));
            if text.as_deref() != Ok("") {
                return Ok(Some(Line {
                    number,
                    arrived,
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
