//! Parses a number in source text, and writes another value in its place without breaking the syntax.

use std::ops::Range;

use super::language::{LanguageSyntax, SyntaxStyle};
use super::moves::NumberDomain;

/// Larger whole numbers are not exact as floats.
const MAX_WHOLE: f64 = (1u64 << 53) as f64;
const MAX_FLOAT: f64 = 1e100;
/// After these keywords a minus is a sign, and not a subtraction.
const KEYWORDS: [&str; 12] =
    ["return", "yield", "if", "then", "else", "in", "case", "when", "and", "or", "not", "while"];

/// One number in a source file, with the values that its type can hold.
pub struct Literal {
    /// The bytes that the number takes in the source, including its sign and its suffix.
    pub span: Range<usize>,
    pub value: f64,
    pub domain: NumberDomain,
    suffix: String,
    sign: Sign,
}

/// How the sign of a new value must be written at a literal's position.
#[derive(Clone, Copy, PartialEq)]
enum Sign {
    /// A negative value gets a minus, and a positive value gets no sign.
    Plain,
    /// A sign is always written. The minus in `x -1` may be an operator, so a plus has to replace it.
    Always,
    /// A negative value is bracketed. A bare minus would join the operator before it, or bind more loosely than the
    /// operator after it.
    Bracketed,
}

impl Literal {
    /// Parses the number whose digits and suffix are at `span`, or returns `None` if it should not be tuned. A sign
    /// counts only if it is at or after the offset `previous_token_end`.
    pub fn at(
        source: &str,
        mut span: Range<usize>,
        previous_token_end: usize,
        language: &LanguageSyntax,
    ) -> Option<Self> {
        let (token, rest) = (&source[span.clone()], &source[span.end..]);
        let is_integer = token.bytes().all(|byte| byte.is_ascii_digit());
        if is_integer && rest.strip_prefix('.').is_some_and(|rest| !rest.starts_with(|c| c == '.' || is_word(c))) {
            span.end += 1;
        }
        let (before, token, after) = (&source[..span.start], &source[span.clone()], &source[span.end..]);
        let (digits, suffix) = token.split_at(digits_length(token, false));
        let is_field = digits.starts_with('.') && before.ends_with(ends_operand);
        let is_index = before.strip_suffix('[').is_some_and(|it| it.ends_with(ends_operand)) && after.starts_with(']');
        let is_padded = digits.starts_with('0') && digits[1..].starts_with(|c: char| c.is_ascii_digit());
        if is_field || is_index || is_padded {
            return None;
        }
        let unsigned = before.strip_suffix(['-', '+']).filter(|it| it.len() >= previous_token_end);
        let unsigned = unsigned.filter(|it| !it.ends_with(ends_operand));
        let binds_tighter = after.starts_with('.') && !after.starts_with("..")
            || ["**", "^"].iter().any(|power| after.trim_start_matches(' ').starts_with(power));
        let sign = match unsigned {
            _ if language.is_data() => Sign::Plain,
            Some(unsigned) if follows_operand(unsigned) => Sign::Always,
            Some(_) => Sign::Plain,
            None if before.ends_with('(') && after.starts_with(')') => Sign::Plain,
            None if before.ends_with(['-', '+', '<']) || binds_tighter || language.style == SyntaxStyle::Curried => {
                Sign::Bracketed
            }
            None => Sign::Plain,
        };
        span.start = unsigned.map_or(span.start, str::len);
        if language.is_data() && !(suffix.is_empty() && stands_alone(&source[..span.start], after)) {
            return None;
        }
        let value = parse(&source[span.start..span.end - suffix.len()])?;
        let domain = domain(suffix, !digits.contains(['.', 'e', 'E']), value)?;
        Some(Self { span, value, domain, suffix: suffix.into(), sign })
    }

    /// Returns the source text that replaces this literal with `value`, including its sign and suffix.
    pub fn write(&self, value: f64) -> String {
        let number = self.show(value) + &self.suffix;
        match self.sign {
            Sign::Always if value >= 0.0 => format!("+{number}"),
            Sign::Bracketed if value < 0.0 => format!("({number})"),
            _ => number,
        }
    }

    /// Formats `value` without a suffix. A float always gets a point and its exponent a sign, as YAML 1.1 demands.
    pub fn show(&self, value: f64) -> String {
        let with_point = |digits: &str| if digits.contains('.') { digits.to_owned() } else { format!("{digits}.0") };
        match format!("{value:e}").split_once('e') {
            _ if self.domain.whole => value.to_string(),
            Some((digits, exponent)) if value != 0.0 && !(1e-4..1e9).contains(&value.abs()) => {
                format!("{}e{}{exponent}", with_point(digits), if exponent.starts_with('-') { "" } else { "+" })
            }
            _ => with_point(&value.to_string()),
        }
    }

    /// Parses a number with this literal's type and suffix at the start of `text`. Returns it with the remaining text.
    pub fn read<'a>(&self, text: &'a str) -> Option<(f64, &'a str)> {
        let sign = usize::from(text.starts_with(['-', '+']));
        let (number, rest) = text.split_at(sign + digits_length(&text[sign..], self.domain.whole));
        Some((parse(number)?, rest.strip_prefix(&self.suffix)?))
    }
}

fn parse(number: &str) -> Option<f64> {
    number.replace(['_', '\''], "").parse().ok()
}

/// Returns the length of the number at the start of `text`, which has no sign. A suffix is not counted.
fn digits_length(text: &str, whole: bool) -> usize {
    let bytes = text.as_bytes();
    let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    let digits_from = |mut at: usize| {
        while is_digit(at) || matches!(bytes.get(at), Some(b'_' | b'\'')) && is_digit(at + 1) {
            at += 1;
        }
        at
    };
    let mut end = digits_from(0);
    if !whole && bytes.get(end) == Some(&b'.') && bytes.get(end + 1) != Some(&b'.') {
        end = digits_from(end + 1);
    }
    let exponent = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'-' | b'+')));
    if !whole && matches!(bytes.get(end), Some(b'e' | b'E')) && is_digit(exponent) {
        end = digits_from(exponent);
    }
    end
}

/// Returns the values that the literal's type can hold, or `None` if `suffix` is unknown or `value` is out of range.
fn domain(suffix: &str, whole: bool, value: f64) -> Option<NumberDomain> {
    let floats = |most: f64| NumberDomain { low: -most, high: most, whole: false };
    let integers = |low: f64, high: f64| NumberDomain { low, high, whole: true };
    let domain = match (&*suffix.trim_start_matches('_').to_lowercase(), whole) {
        ("f" | "f32", _) => floats(1e38),
        ("d" | "f64" | "m", _) | ("" | "l" | "j" | "i", false) => floats(MAX_FLOAT),
        (_, false) => return None,
        ("u8", _) => integers(0.0, 255.0),
        ("i8", _) => integers(-128.0, 127.0),
        ("u16", _) => integers(0.0, 65535.0),
        ("i16", _) => integers(-32768.0, 32767.0),
        ("u" | "u32" | "usize", _) if value <= u32::MAX.into() => integers(0.0, u32::MAX.into()),
        ("u" | "ul" | "ull" | "u64" | "u128" | "usize", _) => integers(0.0, MAX_WHOLE),
        // Many compilers refuse a larger literal that has no suffix.
        ("" | "i32" | "isize", _) if value.abs() <= i32::MAX.into() => integers((-i32::MAX).into(), i32::MAX.into()),
        ("" | "l" | "ll" | "n" | "j" | "i" | "i64" | "i128" | "isize", _) => integers(-MAX_WHOLE, MAX_WHOLE),
        _ => return None,
    };
    (domain.low..=domain.high).contains(&value).then_some(domain)
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn ends_operand(character: char) -> bool {
    is_word(character) || ")]\"'".contains(character)
}

fn follows_operand(before: &str) -> bool {
    let before = before.trim_end_matches([' ', '\t']);
    before.ends_with(ends_operand) && !KEYWORDS.contains(&&before[before.trim_end_matches(is_word).len()..])
}

/// Returns whether the text between `before` and `after` is a complete value, and not a key or part of a bare string.
fn stands_alone(before: &str, after: &str) -> bool {
    let (before, after) = (before.trim_end_matches(' '), after.trim_start_matches(' '));
    let is_list_item = before.strip_suffix('-').is_some_and(|it| it.is_empty() || it.ends_with(char::is_whitespace));
    let is_comment = |text: &str| text.starts_with('#') || text.starts_with("//") || text.starts_with("/*");
    (before.is_empty() || before.ends_with([':', '=', '[', ',', ';', '\t', '\n']) || is_list_item)
        && (after.is_empty() || after.starts_with([',', ']', '}', ';', '\t', '\r', '\n']) || is_comment(after))
}
