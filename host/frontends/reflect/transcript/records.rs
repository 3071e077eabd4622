//! Splits a file into JSON values, and holds only one value in memory at a time.

use std::io::{self, BufRead, Read};
use std::sync::LazyLock;

use evaluation::values::encoding;
use regex::{Captures, Regex};
use serde_json::Value;

/// The most bytes in a line, or in one message of a list.
pub const MAX_RECORD: usize = 32 << 20;

/// One line of a file, before it is decoded.
pub struct RawLine {
    /// The line's bytes, which are dropped if the line is too long.
    pub bytes: Vec<u8>,
    pub length: u64,
    /// Whether the line ends with a newline.
    pub is_ended: bool,
}

impl RawLine {
    pub fn read(source: &mut impl BufRead) -> io::Result<Option<Self>> {
        let mut line = Self { bytes: Vec::new(), length: 0, is_ended: false };
        while !line.is_ended {
            let length = source.by_ref().take(1 << 16).read_until(b'\n', &mut line.bytes)?;
            if length == 0 {
                break;
            }
            line.length += length as u64;
            line.is_ended = line.bytes.ends_with(b"\n");
            if line.is_too_long() {
                line.bytes.clear();
            }
        }
        Ok((line.length > 0).then_some(line))
    }

    pub fn is_too_long(&self) -> bool {
        self.length > MAX_RECORD as u64
    }

    /// Returns the trimmed line, without a BOM and without the leading zero bytes that appear when a file is truncated
    /// while its writer has it open.
    pub fn text(&self) -> &[u8] {
        let text = &self.bytes[self.bytes.iter().take_while(|byte| **byte == 0).count()..];
        text[encoding::bom(text).len()..].trim_ascii()
    }
}

/// Parses JSON. It tolerates invalid UTF-8, and the half of a surrogate pair that JavaScript leaves when it cuts a
/// string.
pub fn parse(bytes: &[u8]) -> Option<Value> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\\\").expect("it is valid")
    });
    serde_json::from_slice(bytes).ok().or_else(|| {
        let mend = |found: &Captures| if found.get(1).is_some() { "\u{fffd}".into() } else { found[0].to_owned() };
        serde_json::from_str(&ESCAPE.replace_all(&String::from_utf8_lossy(bytes), mend)).ok()
    })
}

/// Whether a file holds a list of messages, and whether that list is closed.
#[derive(PartialEq)]
pub enum JsonListState {
    Absent,
    Unfinished,
    Whole,
}

/// Calls `on_item` for each object in a top-level array, or in the `messages` of a top-level object. An item that is
/// invalid or too long is passed as `None`.
pub fn read_list(source: impl BufRead, mut on_item: impl FnMut(Option<Value>)) -> io::Result<JsonListState> {
    let (mut depth, mut list_depth) = (0_u64, None);
    let (mut in_string, mut is_escaped) = (false, false);
    // This holds the current item's bytes. Before the list starts, it holds the last string, to recognise the key
    // `messages`.
    let mut held = Vec::new();
    for byte in source.bytes() {
        let byte = byte?;
        let in_item = list_depth.is_some_and(|list| depth > list);
        if (in_item || in_string) && held.len() <= MAX_RECORD {
            held.push(byte);
        }
        if in_string {
            in_string = is_escaped || byte != b'"';
            is_escaped = !is_escaped && byte == b'\\';
            continue;
        }
        match byte {
            b'"' => {
                in_string = true;
                if !in_item {
                    held.clear();
                }
            }
            b'[' | b'{' => {
                if list_depth == Some(depth) {
                    held = vec![byte];
                } else if list_depth.is_none() && byte == b'[' && (depth == 0 || (depth == 1 && held == b"messages\""))
                {
                    list_depth = Some(depth + 1);
                }
                depth += 1;
            }
            b']' | b'}' if list_depth == Some(depth) => return Ok(JsonListState::Whole),
            b']' | b'}' if depth <= 1 => return Ok(JsonListState::Absent),
            b']' | b'}' => {
                depth -= 1;
                if list_depth == Some(depth) {
                    on_item(if held.len() > MAX_RECORD { None } else { parse(&held) });
                }
            }
            _ => {}
        }
    }
    Ok(JsonListState::Unfinished)
}
