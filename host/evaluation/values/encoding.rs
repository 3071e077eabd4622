//! Turns the bytes of a user's file into text, and back.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Decodes a file as editors save it: UTF-8 with or without a BOM, or UTF-16 with one. Returns `None` if the
/// bytes are none of these.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    (!is_malformed).then_some(text)
}

/// Decodes like [`decode`], with U+FFFD in place of malformed bytes.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// Returns the BOM with which a file starts, or no bytes if it has none.
pub fn bom(file: &[u8]) -> &[u8] {
    &file[..Encoding::for_bom(file).map_or(0, |(_, length)| length)]
}

pub fn is_utf16(file: &[u8]) -> bool {
    Encoding::for_bom(file).is_some_and(|(encoding, _)| encoding != UTF_8)
}

/// Encodes `text` in the encoding of `file`, without a BOM, so that it can be appended to that file.
pub fn encode_for(file: &[u8], text: &str) -> Vec<u8> {
    // `encoding_rs` can decode UTF-16, but cannot encode it.
    match Encoding::for_bom(file) {
        Some((encoding, _)) if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        Some((encoding, _)) if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into(),
    }
}

/// Encodes `text` as the new contents of `file`, with the same encoding and BOM.
pub fn encode_like(file: &[u8], text: &str) -> Vec<u8> {
    [bom(file), &encode_for(file, text)].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_and_encodes_what_editors_save() {
        for saved in [&b"hi"[..], b"\xef\xbb\xbfhi", b"\xff\xfeh\0i\0", b"\xfe\xff\0h\0i"] {
            assert_eq!(decode(saved).as_deref(), Some("hi"));
            assert_eq!(encode_like(saved, "hi"), saved);
        }
        assert_eq!(decode(b"caf\xe9"), None);
        assert_eq!(decode_lossy(b"\xff\xfeh\0i"), "h\u{fffd}");
    }
}
