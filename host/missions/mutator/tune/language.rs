//! Tells a file's comments, strings and words from its numbers, by the ending of its name.

use std::sync::OnceLock;

use regex::Regex;

#[derive(Clone, Copy, PartialEq)]
pub enum SyntaxStyle {
    Code,
    /// Code in which `f -1` is a subtraction.
    Curried,
    /// Settings and tables, where only a whole value is a number.
    Data,
    Yaml,
}

pub struct LanguageSyntax {
    endings: &'static str,
    pub style: SyntaxStyle,
    comments: &'static [&'static str],
    /// Strings, and whatever else hides digits.
    opaque: &'static [&'static str],
    tokens: OnceLock<Regex>,
}

const HASH: &str = r"#.*";
const SLASHES: &str = r"//.*|/\*(?s:.*?)\*/";
const DOUBLE: &str = r#""(?:[^"\\\n]|\\(?s:.))*""#;
const LONG_DOUBLE: &str = r#""(?:[^"\\]|\\(?s:.))*""#;
const SINGLE: &str = r"'(?:[^'\\\n]|\\.)*'";
const CHARACTER: &str = r"'(?:[^'\\\n]|\\.[^'\n]{0,8})'";
const TRIPLE: &str = r#""""(?s:\\.|.)*?"""|'''(?s:\\.|.)*?'''"#;
const BACKTICK: &str = r"`(?:[^`\\]|\\(?s:.))*`";
const RUST_RAW: &str = r####"b?r(?:"[^"]*"|#"(?s:.*?)"#|##"(?s:.*?)"##|###"(?s:.*?)"###)"####;
const CPP_RAW: &str = r#"R"\w*\((?s:.*?)\)\w*""#;
const INCLUDE: &str = r"#[ \t]*(?:include|pragma|line)\b.*";
/// A slash where no operand precedes it starts a regular expression.
const PATTERN: &str = r"(?:[=(,:!&|?]|\breturn)[ \t]*/(?:[^/*\\\n]|\\.)(?:[^/\\\n]|\\.)*/";
const REDIRECTION: &str = r"[0-9]?[<>]&[0-9]|\b[0-9]>|\$\{[^}\n]*\}|\$#";

/// Versions, addresses, dates with their times, and UUIDs.
const NOT_NUMBERS: &str = concat!(
    r"[0-9]+(?:\.[0-9]+){2,}(?:[-+][A-Za-z][\w.]*|:[0-9]+)?",
    r"|[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}(?:[T ][0-9]{2}:[0-9:.]+(?:[-+][0-9:]+)?)?",
    r"|[0-9]{1,2}/[0-9]{1,2}/(?:19|20)[0-9]{2}\b|[0-9]{1,2}:[0-9]{2}:[0-9]{2}\b",
    r"|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|0[xX][\w.]*(?:[pP][-+][0-9]+)?",
);
/// With any letters that follow it.
const NUMBER: &str = concat!(
    r"[0-9]+\.(?:[eE][-+]?[0-9]+\w*|[fF]\b)",
    r"|(?:[0-9][0-9_]*(?:'[0-9]{3})*(?:\.[0-9][0-9_]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\w*",
);

const fn language(
    endings: &'static str,
    style: SyntaxStyle,
    comments: &'static [&'static str],
    opaque: &'static [&'static str],
) -> LanguageSyntax {
    LanguageSyntax { endings, style, comments, opaque, tokens: OnceLock::new() }
}

static LANGUAGES: [LanguageSyntax; 20] = [
    language("py pyi pyx star bzl", SyntaxStyle::Code, &[HASH], &[TRIPLE, DOUBLE, SINGLE]),
    language("rs", SyntaxStyle::Code, &[SLASHES], &[RUST_RAW, LONG_DOUBLE, CHARACTER]),
    language(
        "c h cc cpp cxx hh hpp cu cuh cl glsl hlsl wgsl metal cs java kt kts scala swift zig",
        SyntaxStyle::Code,
        &[SLASHES],
        &[INCLUDE, CPP_RAW, TRIPLE, DOUBLE, CHARACTER],
    ),
    language("go", SyntaxStyle::Code, &[SLASHES], &["`[^`]*`", DOUBLE, CHARACTER]),
    language("js mjs cjs jsx ts mts cts tsx dart", SyntaxStyle::Code, &[SLASHES], &[BACKTICK, DOUBLE, SINGLE, PATTERN]),
    language("rb pl ex exs", SyntaxStyle::Code, &[HASH], &[TRIPLE, DOUBLE, SINGLE, PATTERN]),
    language("r", SyntaxStyle::Code, &[HASH], &[LONG_DOUBLE, SINGLE, "<-"]),
    language("jl nim", SyntaxStyle::Code, &[r"#=(?s:.*?)=#", HASH], &[TRIPLE, DOUBLE, CHARACTER]),
    language("sh bash zsh", SyntaxStyle::Code, &[HASH], &[LONG_DOUBLE, "'[^']*'", REDIRECTION]),
    language("lua", SyntaxStyle::Code, &[r"--\[\[(?s:.*?)\]\]|--.*"], &[r"\[\[(?s:.*?)\]\]", DOUBLE, SINGLE]),
    language("sql", SyntaxStyle::Code, &[r"--.*|/\*(?s:.*?)\*/"], &[DOUBLE, "'[^']*'"]),
    language("hs elm", SyntaxStyle::Curried, &[r"--.*|\{-(?s:.*?)-\}"], &[DOUBLE, CHARACTER]),
    language("ml fs", SyntaxStyle::Curried, &[r"//.*|\(\*(?s:.*?)\*\)"], &[DOUBLE, CHARACTER]),
    language("m erl", SyntaxStyle::Code, &[r"%\{(?s:.*?)%\}|%.*"], &[DOUBLE, r"\B'[^'\n]*'"]),
    language("f90 f95 f03", SyntaxStyle::Code, &["!.*"], &[DOUBLE, SINGLE]),
    language("lisp el scm rkt clj wat", SyntaxStyle::Code, &[";.*"], &[LONG_DOUBLE, r"[\p{L}$][\w.]*(?:-\w+)+"]),
    language("xml html svg", SyntaxStyle::Code, &[r"<!--(?s:.*?)-->"], &[r"<[^<>]*>|&#\w+;"]),
    language("yaml yml", SyntaxStyle::Yaml, &[r"\B#.*"], &[DOUBLE, SINGLE, r"[0-9]+(?::[0-9]+)+"]),
    language("json jsonc json5 jsonl toml csv tsv", SyntaxStyle::Data, &[HASH, SLASHES], &[TRIPLE, DOUBLE, SINGLE]),
    language("ini cfg env properties", SyntaxStyle::Data, &[r"[#;].*"], &[DOUBLE, SINGLE, r"\w+://\S+"]),
];
static OTHER: LanguageSyntax = language("", SyntaxStyle::Code, &[HASH, SLASHES], &[DOUBLE, r"\B'[^'\n]*'"]);

pub fn ending(path: &str) -> String {
    path.rsplit_once('.').map_or_else(String::new, |(_, ending)| ending.to_lowercase())
}

impl LanguageSyntax {
    pub fn of(path: &str) -> &'static Self {
        let ending = ending(path);
        LANGUAGES.iter().find(|language| language.endings.split(' ').any(|it| it == ending)).unwrap_or(&OTHER)
    }

    pub fn is_data(&self) -> bool {
        matches!(self.style, SyntaxStyle::Data | SyntaxStyle::Yaml)
    }

    /// Matches each token that matters, as the group `comment`, `opaque`, `number` or `word`.
    pub fn tokens(&self) -> &Regex {
        self.tokens.get_or_init(|| {
            let word = match self.style {
                SyntaxStyle::Yaml => r"[\p{L}_]\w*(?:[-./:]+\w+)*",
                SyntaxStyle::Data => r"[\p{L}_]\w*(?:[-.]\w+)*",
                SyntaxStyle::Code | SyntaxStyle::Curried => r"[\p{L}_$][\w$]*(?:\.[0-9]\w*)*",
            };
            let (comments, opaque) = (self.comments.join("|"), self.opaque.join("|"));
            let groups = format!(
                r"(?<comment>{comments})|(?<opaque>{opaque}|{NOT_NUMBERS}|\.\.+)|(?<number>{NUMBER})|(?<word>{word})"
            );
            Regex::new(&groups).expect("the patterns are constants, and a test compiles each")
        })
    }
}

#[test]
fn every_language_finds_a_number() {
    for language in LANGUAGES.iter().chain([&OTHER]) {
        assert_eq!(&language.tokens().captures("1.5").unwrap()["number"], "1.5");
    }
}
