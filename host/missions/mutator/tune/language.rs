//! Describes just enough of each language's syntax to tell numbers from comments, strings and names. A file's extension
//! selects its language.

use std::sync::OnceLock;

use regex::Regex;

/// The family of a language, which decides what counts as a number and how a negative one is written.
#[derive(Clone, Copy, PartialEq)]
pub enum SyntaxStyle {
    Code,
    /// Code in which `f -1` is a subtraction, so that a negative argument needs brackets.
    Curried,
    /// Settings files and tables, in which a number counts only if it is an entire value.
    Data,
    Yaml,
}

/// The regular expressions that split the files of one language into tokens.
pub struct LanguageSyntax {
    /// The file extensions of the language, separated by spaces.
    extensions: &'static str,
    pub style: SyntaxStyle,
    comments: &'static [&'static str],
    /// Patterns for strings and any other text whose digits must not be tuned.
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
/// Matches a regular expression literal, which starts with a slash that follows no operand.
const REGEX_LITERAL: &str = r"(?:[=(,:!&|?]|\breturn)[ \t]*/(?:[^/*\\\n]|\\.)(?:[^/\\\n]|\\.)*/";
const REDIRECTION: &str = r"[0-9]?[<>]&[0-9]|\b[0-9]>|\$\{[^}\n]*\}|\$#";

/// Matches text that only looks like tunable numbers: versions, addresses, dates, times, UUIDs and hex literals.
const NOT_NUMBERS: &str = concat!(
    r"[0-9]+(?:\.[0-9]+){2,}(?:[-+][A-Za-z][\w.]*|:[0-9]+)?",
    r"|[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}(?:[T ][0-9]{2}:[0-9:.]+(?:[-+][0-9:]+)?)?",
    r"|[0-9]{1,2}/[0-9]{1,2}/(?:19|20)[0-9]{2}\b|[0-9]{1,2}:[0-9]{2}:[0-9]{2}\b",
    r"|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|0[xX][\w.]*(?:[pP][-+][0-9]+)?",
);
/// Matches a number together with any letters that follow it.
const NUMBER: &str = concat!(
    r"[0-9]+\.(?:[eE][-+]?[0-9]+\w*|[fF]\b)",
    r"|(?:[0-9][0-9_]*(?:'[0-9]{3})*(?:\.[0-9][0-9_]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\w*",
);

const fn language(
    extensions: &'static str,
    style: SyntaxStyle,
    comments: &'static [&'static str],
    opaque: &'static [&'static str],
) -> LanguageSyntax {
    LanguageSyntax { extensions, style, comments, opaque, tokens: OnceLock::new() }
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
    language(
        "js mjs cjs jsx ts mts cts tsx dart",
        SyntaxStyle::Code,
        &[SLASHES],
        &[BACKTICK, DOUBLE, SINGLE, REGEX_LITERAL],
    ),
    language("rb pl ex exs", SyntaxStyle::Code, &[HASH], &[TRIPLE, DOUBLE, SINGLE, REGEX_LITERAL]),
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

pub fn extension(path: &str) -> String {
    path.rsplit_once('.').map_or_else(String::new, |(_, extension)| extension.to_lowercase())
}

impl LanguageSyntax {
    pub fn of(path: &str) -> &'static Self {
        let extension = extension(path);
        LANGUAGES.iter().find(|language| language.extensions.split(' ').any(|it| it == extension)).unwrap_or(&OTHER)
    }

    pub fn is_data(&self) -> bool {
        matches!(self.style, SyntaxStyle::Data | SyntaxStyle::Yaml)
    }

    /// Returns a regex that matches each relevant token as the group `comment`, `opaque`, `number` or `word`.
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
