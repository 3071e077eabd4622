//! Checks JSON from one guest before another has to decode it.

use serde::de::IgnoredAny;

use crate::sandbox::MAX_MESSAGE;
use crate::values::text;

/// The limit on nesting. Recursive decoders overflow their stack at somewhat greater depths.
const MAX_DEPTH: usize = 100;

/// The number of elements is capped because a decoded element takes tens of times the memory of its text.
const MAX_ELEMENTS: usize = 2_000_000;

/// Returns `bytes` as text if they are one JSON value within the limits. The error says what is wrong otherwise.
pub fn check(bytes: &[u8]) -> Result<&str, String> {
    if bytes.len() > MAX_MESSAGE {
        return Err(format!("is over the limit of {} MiB", MAX_MESSAGE >> 20));
    }
    // A reply this short can exceed neither the limit on depth nor the limit on elements.
    if bytes.len() > MAX_DEPTH {
        check_shape(bytes)?;
    }
    let text = str::from_utf8(bytes).map_err(|_| "is not UTF-8")?;
    serde_json::from_str::<IgnoredAny>(text).map_err(|error| format!("is not JSON: {error}"))?;
    Ok(text)
}

/// Checks the depth and the number of elements without parsing. The counts are meaningful only for valid JSON.
fn check_shape(bytes: &[u8]) -> Result<(), String> {
    let (mut depth, mut elements) = (0usize, 0);
    let mut bytes = bytes.iter();
    let mut just_opened = false;
    while let Some(byte) = bytes.next() {
        if byte.is_ascii_whitespace() {
            continue;
        }
        let closes = matches!(byte, b']' | b'}');
        elements += usize::from(*byte == b',' || (just_opened && !closes));
        just_opened = matches!(byte, b'[' | b'{');
        depth = (depth + usize::from(just_opened)).saturating_sub(closes.into());
        if depth > MAX_DEPTH {
            return Err(format!("is nested more than {MAX_DEPTH} deep"));
        } else if elements > MAX_ELEMENTS {
            return Err(format!("has more than {} elements", text::with_commas(MAX_ELEMENTS as u64)));
        }
        if *byte == b'"' {
            while let Some(byte) = bytes.next().filter(|byte| **byte != b'"') {
                if *byte == b'\\' {
                    bytes.next();
                }
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limits_are_exact() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(check(nested(MAX_DEPTH).as_bytes()).is_ok());
        assert_eq!(check(nested(MAX_DEPTH + 1).as_bytes()), Err("is nested more than 100 deep".into()));
        let list = |length| format!("[{}[]]", "[],".repeat(length - 1));
        assert!(check(list(MAX_ELEMENTS).as_bytes()).is_ok());
        assert_eq!(check(list(MAX_ELEMENTS + 1).as_bytes()), Err("has more than 2,000,000 elements".into()));
    }

    #[test]
    fn brackets_in_strings_do_not_count() {
        assert!(check(format!(r#"["\"{}"]"#, "[".repeat(500)).as_bytes()).is_ok());
    }

    #[test]
    fn only_one_whole_value_passes() {
        for reply in [&b""[..], b"1\n2", b"[1,", b"NaN", b"\"\xff\"", b"{1:2}"] {
            assert!(check(reply).is_err(), "{reply:?}");
        }
    }
}
