//! Keeps text from users, guests and models short and inert.

use std::borrow::Cow;

/// At most `limit` bytes of `text`, and a note of how much was left out.
pub fn clip(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        let end = text.floor_char_boundary(limit);
        let dropped = text.len() - end;
        text.truncate(end);
        text.shrink_to_fit();
        text.push_str(&format!("… ({dropped} more bytes)"));
    }
    text
}

/// The last `limit` bytes of `bytes` as text.
pub fn tail(bytes: &[u8], limit: usize) -> Cow<'_, str> {
    String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(limit)..])
}

/// Whether a character could drive a terminal or reorder text. Newlines and tabs do not count.
fn is_active(character: char) -> bool {
    matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || (character.is_control() && !matches!(character, '\n' | '\t'))
}

/// Spells out every active character.
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if is_active(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// JSON escapes the first 32 control characters by itself, but not the other active ones.
pub fn inert_json(json: String) -> String {
    if !json.contains(is_active) {
        return json;
    }
    json.chars().map(|c| if is_active(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}

/// `text` as one inert line of at most `width` characters.
pub fn one_line(text: &str, width: usize) -> String {
    let line = inert(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    if line.chars().count() <= width {
        return line;
    }
    line.chars().take(width.saturating_sub(1)).chain(['…']).collect()
}

/// The one of `known` that `word` is most likely a misspelling of.
pub fn near_match<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&word, name), name))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// A count with commas between its thousands.
pub fn grouped(count: u64) -> String {
    let digits = count.to_string();
    digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}

/// A score in its shortest exact form, with an exponent only where digits would run on.
pub fn number(value: f64) -> String {
    if value != 0.0 && !(1e-6..1e16).contains(&value.abs()) { format!("{value:e}") } else { value.to_string() }
}

/// The first few of some paths or names, for a sentence.
pub fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| one_line(name, 200)).collect();
    let more = (names.len() > SHOWN).then(|| format!(" and {} more", names.len() - SHOWN));
    shown.join(", ") + &more.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_keeps_whole_characters() {
        assert_eq!(clip("añb".into(), 2), "a… (3 more bytes)");
        assert_eq!(clip("añb".into(), 4), "añb");
    }

    #[test]
    fn escapes_cannot_reach_a_terminal() {
        assert_eq!(inert("a\x1b[2J\r\u{9b}\u{202e}\r\n\tb"), "a\\u{1b}[2J\\r\\u{9b}\\u{202e}\n\tb");
        assert_eq!(one_line("one\n\ntwo three", 9), "one two …");
    }
}
