//! Finds the numbers of one file, with their names and the bounds that comments give them.

use std::ops::Range;

use evaluation::values::text;

use super::bounds::NumberBounds;
use super::language::{LanguageSyntax, SyntaxStyle};
use super::literal::Literal;

pub const MAX_NUMBERS: usize = 10_000;

/// A number in a file, with the name and the bounds that the text around it gives.
pub struct FoundNumber {
    pub literal: Literal,
    pub line: usize,
    /// The key or variable that the number is assigned to.
    pub name: Option<String>,
    pub bounds: Option<NumberBounds>,
}

/// Returns the numbers within `regions`, in order. An error message starts with the line's number.
pub fn scan(source: &str, regions: &[Range<usize>], language: &LanguageSyntax) -> Result<Vec<FoundNumber>, String> {
    let is_editable =
        |at: usize| regions.get(regions.partition_point(|it| it.end <= at)).is_some_and(|it| it.start <= at);
    let (mut found, mut directives) = (Vec::new(), Vec::new());
    let (mut at, mut line, mut names) = (0, 1, NameTracker::default());
    loop {
        if language.style == SyntaxStyle::Yaml {
            let length = block_scalar(source, at);
            (line, at) = (line + source[at..at + length].matches('\n').count(), at + length);
        }
        let Some(token) = language.tokens().captures_at(source, at) else { break };
        let (span, matched) = (token.get_match().range(), token.get_match().as_str());
        names.read_punctuation(&source[at..span.start], language);
        line += source[at..span.start].matches('\n').count();
        if token.name("number").is_some() {
            let name = names.name.filter(|name| !name.is_empty());
            let is_version = name.is_some_and(is_version_key);
            let literal =
                Literal::at(source, span.clone(), at, language).filter(|_| is_editable(span.start) && !is_version);
            found.extend(literal.map(|literal| FoundNumber {
                literal,
                line,
                name: name.map(str::to_owned),
                bounds: None,
            }));
            if found.len() > MAX_NUMBERS {
                return Err(format!(
                    "line {line}: there are more than 10,000 numbers; mark those to tune with EVOLVE-BLOCK"
                ));
            }
        } else if token.name("comment").is_none() {
            names.read_token(matched, &source[..span.start], &source[span.end..], language);
        } else if let Some(list) = NumberBounds::in_comment(matched).filter(|_| is_editable(span.start)) {
            let before = source[..span.start].trim_end_matches([' ', '\t']);
            let is_alone = before.is_empty() || before.ends_with('\n');
            directives.push((line + usize::from(is_alone), list.map_err(|fault| format!("line {line}: {fault}"))?));
        }
        (line, at) = (line + matched.matches('\n').count(), span.end);
    }
    for (line, list) in directives {
        let on_line = found.partition_point(|it| it.line < line)..found.partition_point(|it| it.line <= line);
        let is_needless = on_line.is_empty() && matches!(list[..], [NumberBounds::Fixed]);
        if !is_needless && (on_line.is_empty() || list.len() > 1 && list.len() != on_line.len()) {
            let (bounds, numbers) = (list.len(), on_line.len());
            return Err(format!(
                "line {line}: `tune:` gives {bounds} bounds for {numbers} numbers that can be tuned; give one for each"
            ));
        }
        found[on_line].iter_mut().zip(list.iter().cycle()).for_each(|(number, bounds)| number.bounds = Some(*bounds));
    }
    Ok(found)
}

/// Returns whether a key names a version. `api_version` and `apiVersion` do, but `conversion` does not.
fn is_version_key(name: &str) -> bool {
    let last = name.trim_end_matches('_').rsplit(['_', '-', '.']).next().unwrap_or(name);
    last.eq_ignore_ascii_case("version") || last.ends_with("Version")
}

/// Returns the length of the YAML text block that follows the key which ends at `at`, or 0 if there is none.
fn block_scalar(source: &str, at: usize) -> usize {
    if !source[at..].strip_prefix(':').is_some_and(|rest| rest.trim_start_matches(' ').starts_with(['|', '>'])) {
        return 0;
    }
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let depth = indent(source[..at].rsplit('\n').next().unwrap_or_default());
    let is_inside = |line: &str| line.trim().is_empty() || line.len() - line.trim_start().len() > depth;
    let lines = source[at..].split_inclusive('\n').enumerate();
    lines.take_while(|(index, line)| *index == 0 || is_inside(line)).map(|(_, line)| line.len()).sum()
}

/// Tracks the latest `name =` or `name:`. The name applies until its line ends or its brackets close.
#[derive(Default)]
struct NameTracker<'a> {
    name: Option<&'a str>,
    depth: usize,
    /// Whether the next word may be a type, as it may after `name:` in code.
    is_typed: bool,
}

impl<'a> NameTracker<'a> {
    /// Updates the state for the punctuation between two tokens.
    fn read_punctuation(&mut self, punctuation: &str, language: &LanguageSyntax) {
        for character in punctuation.chars() {
            match character {
                '[' | '(' => self.depth += 1,
                ']' | ')' => self.depth = self.depth.saturating_sub(1),
                '=' | ',' => self.is_typed = false,
                '\n' if self.depth == 0 && language.style != SyntaxStyle::Yaml => *self = Self::default(),
                _ => {}
            }
        }
    }

    /// Makes `token` the current name if the text around it shows that it is being given a value.
    fn read_token(&mut self, token: &'a str, before: &str, after: &str, language: &LanguageSyntax) {
        let after = after.trim_start_matches([' ', '\t']);
        let operator = after.strip_prefix(['+', '-', '*', '/']).unwrap_or(after);
        let is_assigned = operator.starts_with('=') && !operator.starts_with("==") || after.starts_with("<-");
        let is_key = after.starts_with(':') && !after.starts_with("::");
        let is_defined = before.trim_end_matches([' ', '\t']).ends_with("#define");
        let name = token.trim_matches(['"', '\'']);
        if (is_assigned && !self.is_typed || is_key || is_defined) && name == text::one_line(name, 60) {
            // In `if ready: x = 1` the colon starts a block, and `x` is no type.
            let is_first = |before: &str| before.is_empty() || before.ends_with(['\n', '(', ',']);
            let before = before.trim_end_matches([' ', '\t']);
            let declares = is_first(before)
                || ["let", "mut", "const", "static", "var", "val"].iter().any(|it| before.ends_with(it));
            *self = Self {
                name: Some(name),
                depth: 0,
                is_typed: is_key && declares && name != "else" && !language.is_data(),
            };
        }
    }
}
