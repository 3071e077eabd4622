//! Edits the lines of a heuristic, leaving its comments and layout alone.
//!
//! Each edit returns its description, or none if it does not apply.

use crate::{dice::Dice, rules};
use heuristic::{Token, TokenKind, tokenize};

pub fn edit(lines: &mut Vec<String>, max_lines: usize, dice: &mut Dice) -> Option<String> {
    match dice.percent() {
        0..35 if code_lines(lines).len() < max_lines => Some(add_rule(lines, dice)),
        0..40 => {
            let removed = remove_line(lines, dice)?;
            Some(format!("{}, instead of `{removed}`", add_rule(lines, dice)))
        }
        40..45 => Some(format!("Drop `{}`", remove_line(lines, dice)?)),
        45..50 => replace_token(lines, dice, swap_word),
        _ => replace_token(lines, dice, vary_number),
    }
}

fn add_rule(lines: &mut Vec<String>, dice: &mut Dice) -> String {
    let rule = rules::rule(dice);
    lines.push(rule.code);
    rule.words
}

fn remove_line(lines: &mut Vec<String>, dice: &mut Dice) -> Option<String> {
    let index = dice.pick(&code_lines(lines))?;
    Some(code(&lines.remove(index)).to_owned())
}

/// Replaces one of the tokens for which `replacement` has something to offer.
fn replace_token(
    lines: &mut [String],
    dice: &mut Dice,
    replacement: fn(&Token, &mut Dice) -> Option<String>,
) -> Option<String> {
    let line = &mut lines[dice.pick(&code_lines(lines))?];
    let offers: Vec<_> = (tokenize(line).ok()?.iter())
        .filter_map(|token| Some((token.span.clone(), replacement(token, dice)?)))
        .collect();
    let (span, new) = dice.pick(&offers)?;
    let description = format!("Change {} to {new} in `{}`", &line[span.clone()], code(line));
    line.replace_range(span, &new);
    Some(description)
}

fn vary_number(token: &Token, dice: &mut Dice) -> Option<String> {
    match token.kind {
        TokenKind::Number(number) => Some(dice.vary(number).to_string()),
        _ => None,
    }
}

/// Swaps an input or an operator for another of its kind.
fn swap_word(token: &Token, dice: &mut Dice) -> Option<String> {
    const KINDS: [&[&str]; 7] = [
        &["gap", "free", "item"],
        &["<", "<=", ">", ">="],
        &["==", "!="],
        &["+=", "-="],
        &["+", "-", "*", "/"],
        &["and", "or"],
        &["min", "max"],
    ];
    let kind = KINDS.iter().find(|kind| kind.contains(&token.text))?;
    dice.pick(kind).map(String::from)
}

fn code_lines(lines: &[String]) -> Vec<usize> {
    (0..lines.len()).filter(|&index| !code(&lines[index]).is_empty()).collect()
}

/// A line without its comment and the space around it.
fn code(line: &str) -> &str {
    let tokens = tokenize(line).unwrap_or_default();
    match (tokens.first(), tokens.last()) {
        (Some(first), Some(last)) => &line[first.span.start..last.span.end],
        _ => "",
    }
}
