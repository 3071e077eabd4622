//! Captures a stream of any length in bounded memory.

use std::collections::VecDeque;

use crate::values::text;

/// How many bytes a log keeps from each end of a stream.
const LOG_END: usize = 16 << 10;

/// The start and the end of an output stream. Bytes in between are counted and dropped.
#[derive(Debug)]
pub struct CapturedOutput {
    head: Vec<u8>,
    head_limit: usize,
    tail: VecDeque<u8>,
    tail_limit: usize,
    written: u64,
}

impl CapturedOutput {
    pub fn new(head_limit: usize, tail_limit: usize) -> Self {
        Self { head: Vec::new(), head_limit, tail: VecDeque::new(), tail_limit, written: 0 }
    }

    /// Returns a capture for output that people read, which keeps the first and the last `LOG_END` bytes.
    pub fn log() -> Self {
        Self::new(LOG_END, LOG_END)
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.written += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(self.head_limit - self.head.len()));
        self.head.extend_from_slice(head);
        let rest = &rest[rest.len().saturating_sub(self.tail_limit)..];
        self.tail.drain(..(self.tail.len() + rest.len()).saturating_sub(self.tail_limit));
        self.tail.extend(rest);
    }

    /// Returns how many bytes from the middle were dropped.
    pub fn dropped(&self) -> u64 {
        self.written - (self.head.len() + self.tail.len()) as u64
    }

    /// Returns the kept bytes. If any were dropped, a note joins the two cut lines, so that neither is mistaken for
    /// a whole line.
    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = self.head.clone();
        if self.dropped() > 0 {
            bytes.extend(format!(" [… {} bytes left out …] ", self.dropped()).bytes());
        }
        bytes.extend(&self.tail);
        bytes
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes()).into_owned()
    }

    /// Returns the text, shortened to the size that [`CapturedOutput::log`] keeps.
    pub fn log_text(&self) -> String {
        if self.head_limit <= LOG_END {
            return self.text();
        }
        let mut log = Self::log();
        log.append(self);
        log.text()
    }

    /// Writes what `other` kept, and counts what it dropped.
    pub fn append(&mut self, other: &Self) {
        let (older, newer) = other.tail.as_slices();
        for part in [&other.head[..], older, newer] {
            self.write(part);
        }
        self.written += other.dropped();
    }

    pub fn text_tail(&self, limit: usize) -> String {
        text::tail(&self.bytes(), limit).trim().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_both_ends_however_the_writes_are_cut() {
        for chunk in 1..=12 {
            let mut output = CapturedOutput::new(3, 4);
            b"abcdefghijkl".chunks(chunk).for_each(|bytes| output.write(bytes));
            assert_eq!(output.text(), "abc [… 5 bytes left out …] ijkl");
        }
    }

    #[test]
    fn keeps_all_that_fits() {
        let mut output = CapturedOutput::new(3, 4);
        output.write(b"abcdefg");
        assert_eq!(output.text(), "abcdefg");
    }
}
