//! Splits one line of a heuristic into numbers, words and symbols.

use std::ops::Range;

/// Longer symbols come first, so that `<=` is not read as `<`.
const SYMBOLS: [&str; 18] =
    ["<=", ">=", "==", "!=", "+=", "-=", "<", ">", "=", "+", "-", "*", "/", "^", "(", ")", ",", ":"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind {
    Number(f64),
    Word,
    Symbol,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    /// Its bytes within the line.
    pub span: Range<usize>,
}

/// The tokens of a line, without its comment.
pub fn tokenize(line: &str) -> Result<Vec<Token<'_>>, String> {
    let code = line.split_once('#').map_or(line, |(code, _)| code);
    let mut tokens = Vec::new();
    let mut rest = code;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let Some(first) = rest.chars().next() else {
            return Ok(tokens);
        };
        let (kind, text) = if first.is_ascii_digit() || first == '.' {
            let text = leading_number(rest);
            let number = text.parse().map_err(|_| format!("`{text}` is not a number"))?;
            (TokenKind::Number(number), text)
        } else if is_word_character(first) {
            let length = rest.find(|c| !is_word_character(c)).unwrap_or(rest.len());
            (TokenKind::Word, &rest[..length])
        } else {
            let symbol = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol));
            let symbol = symbol.ok_or_else(|| format!("unexpected character {first:?}"))?;
            (TokenKind::Symbol, symbol)
        };
        let start = code.len() - rest.len();
        let span = start..start + text.len();
        tokens.push(Token { kind, text, span });
        rest = &rest[text.len()..];
    }
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Takes letters too, so that `2x` is reported whole.
fn leading_number(text: &str) -> &str {
    let end = text.char_indices().find(|&(index, c)| {
        let signs_exponent = matches!(c, '+' | '-') && text[..index].ends_with(['e', 'E']);
        !(is_word_character(c) || c == '.' || signs_exponent)
    });
    end.map_or(text, |(index, _)| &text[..index])
}
