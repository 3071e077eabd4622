//! Collects the numbers to tune from all files in scope, and writes new values back.

use std::collections::BTreeMap;

use evaluation::files::tree::{Blob, Tree};
use evaluation::values::{encoding, text};

use super::bounds::NumberBounds;
use super::language::{self, LanguageSyntax};
use super::literal::Literal;
use super::scan::{FoundNumber, MAX_NUMBERS, scan};
use crate::mutator::{Edits, regions};

/// Files with these extensions are skipped unless they have markers.
const PROSE_AND_LOCKS: [&str; 5] = ["md", "rst", "adoc", "lock", "sum"];
const MAX_DESCRIBED: usize = 8;

/// All the numbers to tune, in a fixed order that every list of values follows.
pub struct TunableNumbers {
    files: Vec<TunableFile>,
}

/// A text file and the numbers to tune in it.
struct TunableFile {
    path: String,
    blob: Blob,
    source: String,
    numbers: Vec<TunableNumber>,
}

/// One number to tune, with the label by which descriptions and settings refer to it.
pub struct TunableNumber {
    pub label: String,
    pub literal: Literal,
}

impl TunableNumbers {
    /// Finds the numbers to tune in `tree`. `named` has the bounds from the settings, which override those in comments.
    pub fn find(tree: &Tree, named: &BTreeMap<String, NumberBounds>) -> Result<Self, String> {
        let (mut files, found): (Vec<TunableFile>, Vec<Vec<FoundNumber>>) = scan_files(tree)?.into_iter().unzip();
        let base = |file: &TunableFile, it: &FoundNumber| {
            it.name.clone().unwrap_or_else(|| format!("{}:{}", file.path, it.line))
        };
        let mut counts = BTreeMap::<String, (usize, usize)>::new();
        for (file, found) in files.iter().zip(&found) {
            found.iter().for_each(|it| counts.entry(base(file, it)).or_default().0 += 1);
        }
        let mut unused = named.clone();
        for (file, found) in files.iter_mut().zip(found) {
            for it in found {
                let name = base(file, &it);
                let (total, seen) = counts.entry(name.clone()).or_default();
                let label = if *total == 1 { name.clone() } else { format!("{name}[{seen}]") };
                *seen += 1;
                unused.remove(&name);
                unused.remove(&label);
                let FoundNumber { mut literal, line, bounds, .. } = it;
                let bounds = named.get(&label).or(named.get(&name)).copied().or(bounds);
                let domain = bounds.map_or(Ok(Some(literal.domain)), |bounds| bounds.narrow(literal.domain));
                if let Some(domain) =
                    domain.map_err(|fault| format!("{}, line {line}, `{label}`: {fault}", file.path))?
                {
                    literal.domain = domain;
                    file.numbers.push(TunableNumber { label, literal });
                }
            }
        }
        if let Some(name) = unused.keys().next() {
            let near = text::near_match(name, counts.keys().map(String::as_str));
            let advice = near.map_or("remove it".into(), |near| format!("did you mean `{near}`?"));
            return Err(format!("[mutator.params.bounds] has `{name}`, but no number has that name; {advice}"));
        }
        files.retain(|file| !file.numbers.is_empty());
        if files.is_empty() {
            return Err(
                "the editable part of the scope has no number that may change; check `scope` and the markers".into()
            );
        }
        Ok(Self { files })
    }

    pub fn iter(&self) -> impl Iterator<Item = &TunableNumber> {
        self.files.iter().flat_map(|file| &file.numbers)
    }

    /// Returns the values that these numbers have in another attempt, or `None` if their files differ in anything else.
    pub fn values_in(&self, tree: &Tree) -> Option<Vec<f64>> {
        let mut values = Vec::new();
        for file in &self.files {
            let source = encoding::decode(tree.file(&file.path)?.bytes())?;
            let (mut rest, mut at) = (&*source, 0);
            // Brackets are ignored, because they may have been added around a negative number.
            let bare = |text| str::trim_start_matches(text, ')').trim_end_matches('(');
            for TunableNumber { literal, .. } in &file.numbers {
                rest = rest.trim_start_matches(')').strip_prefix(bare(&file.source[at..literal.span.start]))?;
                let (value, after) = literal.read(rest.trim_start_matches('('))?;
                values.push(value);
                (rest, at) = (after, literal.span.end);
            }
            if rest.trim_start_matches(')') != file.source[at..].trim_start_matches(')') {
                return None;
            }
        }
        Some(values)
    }

    /// Returns the edits that replace the numbers with `values`. Every other byte stays the same.
    pub fn edits(&self, values: &[f64]) -> Edits {
        let (mut edits, mut values) = (Edits::new(), values.iter());
        for file in &self.files {
            let (mut source, mut at) = (String::new(), 0);
            for (TunableNumber { literal, .. }, &value) in file.numbers.iter().zip(&mut values) {
                if value != literal.value {
                    source += &file.source[at..literal.span.start];
                    source += &literal.write(value);
                    at = literal.span.end;
                }
            }
            if at > 0 {
                source += &file.source[at..];
                edits.insert(file.path.clone(), Some(Blob::new(encoding::encode_like(file.blob.bytes(), &source))));
            }
        }
        edits
    }

    /// Lists the numbers that `values` would change, as in `rate 0.5 → 0.25`.
    pub fn describe(&self, values: &[f64]) -> String {
        let mut changed = self.iter().zip(values).filter(|(number, value)| number.literal.value != **value);
        let show = |(TunableNumber { label, literal }, value): (&TunableNumber, &f64)| {
            format!("{label} {} → {}", literal.show(literal.value), literal.show(*value))
        };
        let shown = changed.by_ref().take(MAX_DESCRIBED).map(show).collect::<Vec<_>>().join(", ");
        match changed.count() {
            0 => shown,
            more => format!("{shown} and {more} more"),
        }
    }
}

/// Finds the numbers in each text file. If any file has markers, only the text between markers is searched.
fn scan_files(tree: &Tree) -> Result<Vec<(TunableFile, Vec<FoundNumber>)>, String> {
    let mut texts = Vec::new();
    for (path, blob) in tree.files() {
        let Some(source) = encoding::decode(blob.bytes()).filter(|source| !source.contains('\0')) else { continue };
        let marked = regions::editable(&source).map_err(|fault| format!("in {path}, {fault}; mend the markers"))?;
        let source = source.into_owned();
        texts.push((TunableFile { path, blob, source, numbers: Vec::new() }, marked));
    }
    let has_markers = texts.iter().any(|(_, marked)| marked.is_some());
    let (mut scanned, mut total) = (Vec::new(), 0);
    for (file, marked) in texts {
        let is_all_editable = !has_markers && !PROSE_AND_LOCKS.contains(&&*language::extension(&file.path));
        let all = is_all_editable.then(|| std::iter::once(0..file.source.len()).collect());
        let Some(regions) = marked.or(all) else { continue };
        let found = scan(&file.source, &regions, LanguageSyntax::of(&file.path));
        let found = found.map_err(|fault| format!("{}, {fault}", file.path))?;
        total += found.len();
        if total > MAX_NUMBERS {
            return Err("the scope has more than 10,000 numbers; mark those to tune with EVOLVE-BLOCK".into());
        }
        scanned.push((file, found));
    }
    Ok(scanned)
}
