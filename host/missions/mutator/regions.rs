//! Editable regions: a file with `EVOLVE-BLOCK` markers may change only between them.

use std::ops::Range;

use evaluation::files::tree::Tree;
use evaluation::values::{encoding, text};

const START: &str = "EVOLVE-BLOCK-START";
const END: &str = "EVOLVE-BLOCK-END";

/// Words that start a comment in some languages, and so may come directly before a marker.
const COMMENT_WORDS: [&str; 4] = ["rem", "@rem", "dnl", "c"];

/// Returns the byte range between each pair of marker lines, or `None` for a file without markers, all of which may
/// change. Fails if the markers are not properly paired.
pub fn editable(source: &str) -> Result<Option<Vec<Range<usize>>>, String> {
    let (mut regions, mut open, mut offset) = (Vec::new(), None, 0);
    for (number, line) in (1..).zip(source.split_inclusive('\n')) {
        match (marker(line), open) {
            (Some(START), None) => open = Some((number, offset + line.len())),
            (Some(END), Some((_, start))) => {
                regions.push(start..offset);
                open = None;
            }
            (Some(marker), _) => return Err(format!("line {number} has an {marker} out of turn")),
            (None, _) => {}
        }
        offset += line.len();
    }
    match open {
        Some((number, _)) => Err(format!("the {START} in line {number} has no {END}")),
        None => Ok((!regions.is_empty()).then_some(regions)),
    }
}

/// Returns the marker on this line, if any. A real marker follows the start of a comment. After a word or a quote, the
/// marker's name is only being mentioned.
fn marker(line: &str) -> Option<&'static str> {
    let (marker, at) = match (line.find(START), line.find(END)) {
        (Some(at), None) => (START, at),
        (None, Some(at)) => (END, at),
        _ => return None,
    };
    let before = line[..at].trim();
    let is_mention = before.ends_with(|last: char| last.is_alphanumeric() || "`\"',".contains(last))
        && !matches!(before, "\"" | "'" | "\"\"\"")
        && !COMMENT_WORDS.contains(&before.to_lowercase().as_str());
    (!is_mention).then_some(marker)
}

/// Fails with the reason if `child` differs from `parent` outside the editable regions.
pub fn check(parent: &Tree, child: &Tree) -> Result<(), String> {
    parent
        .files()
        .iter()
        .try_for_each(|(path, old)| check_file(path, old.bytes(), child.file(path).map(|new| new.bytes())))
}

/// Fails with the reason if one file changed outside its editable regions. `new` is `None` if the file was deleted.
pub fn check_file(path: &str, old: &[u8], new: Option<&[u8]>) -> Result<(), String> {
    if new == Some(old) {
        return Ok(());
    }
    let (path, old) = (text::one_line(path, 100), encoding::decode_lossy(old));
    let broken = |fault| format!("in {path}, {fault}; mend the markers, and measure that with --new-segment");
    let Some(regions) = editable(&old).map_err(broken)? else { return Ok(()) };
    let new = encoding::decode_lossy(new.ok_or_else(|| format!("it deletes {path}, which has EVOLVE-BLOCK markers"))?);
    let new_regions = editable(&new).ok().flatten().filter(|found| found.len() == regions.len());
    let new_regions = new_regions.ok_or_else(|| format!("it adds or removes EVOLVE-BLOCK markers in {path}"))?;
    let (old, new) = (fixed_lines(&old, &regions), fixed_lines(&new, &new_regions));
    match (0..old.len().max(new.len())).find(|at| old.get(*at).map(|it| it.1) != new.get(*at).map(|it| it.1)) {
        None => Ok(()),
        Some(at) => {
            let number = old.get(at).or(old.last()).map_or(1, |(number, _)| *number);
            Err(format!("it changes {path} outside its EVOLVE-BLOCK markers, at line {number}"))
        }
    }
}

/// Returns whether an edit adds or removes a marker, or moves a line to the other side of a marker.
pub fn moves_markers(old: &[u8], new: &[u8]) -> bool {
    let (old, new) = (encoding::decode_lossy(old), encoding::decode_lossy(new));
    // Each line that is not a marker is labelled with the number of markers before it.
    let [(old_lines, old_labels, old_count), (new_lines, new_labels, new_count)] = [&old, &new].map(|source| {
        let (mut lines, mut labels, mut count) = (Vec::new(), Vec::new(), 0);
        for line in source.lines().filter(|line| !line.trim().is_empty()) {
            match marker(line) {
                Some(_) => count += 1,
                None => {
                    lines.push(line);
                    labels.push(count);
                }
            }
        }
        (lines, labels, count)
    });
    let steps = similar::capture_diff_slices(similar::Algorithm::Myers, &old_lines, &new_lines);
    let mut unchanged = steps.iter().filter(|step| step.tag() == similar::DiffTag::Equal);
    old_count != new_count
        || editable(&old).is_err()
        || unchanged.any(|step| old_labels[step.old_range()] != new_labels[step.new_range()])
}

/// Returns the lines outside the regions, with their numbers. Line endings and trailing empty lines are left out.
fn fixed_lines<'a>(source: &'a str, regions: &[Range<usize>]) -> Vec<(usize, &'a str)> {
    let (mut lines, mut offset, mut regions) = (Vec::new(), 0, regions.iter().peekable());
    for (number, line) in (1..).zip(source.trim_end().split_inclusive('\n')) {
        while regions.next_if(|region| region.end <= offset).is_some() {}
        if !regions.peek().is_some_and(|region| region.contains(&offset)) {
            lines.push((number, line.lines().next().unwrap_or_default()));
        }
        offset += line.len();
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "fixed\n# EVOLVE-BLOCK-START\nfree\n# EVOLVE-BLOCK-END\nlast\n";

    fn refusal(new: &str) -> String {
        check_file("a", OLD.as_bytes(), Some(new.as_bytes())).err().unwrap_or_default()
    }

    #[test]
    fn markers_are_found_in_any_comment_style() {
        let styles =
            ["# _", "//_", "/* _ */", "  -- _", "<!-- _ -->", "(* _ *)", ";; _", "% _: x", "REM _", "' _", "x # _"];
        for style in styles {
            let source = format!("{}\r\nfree\r\n{}", style.replace('_', START), style.replace('_', END));
            assert_eq!(&source[editable(&source).unwrap().unwrap().remove(0)], "free\r\n", "{style}");
        }
        for mention in ["Use `EVOLVE-BLOCK-START`.", "# after the EVOLVE-BLOCK-END", "x = \"EVOLVE-BLOCK-END\""] {
            assert_eq!(editable(mention), Ok(None));
        }
    }

    #[test]
    fn only_what_is_between_markers_may_change() {
        for allowed in [OLD.replace("free\n", ""), OLD.replace("free", "a\nb"), OLD.replace('\n', "\r\n") + "\n"] {
            assert_eq!(refusal(&allowed), "");
        }
        assert!(refusal(&OLD.replace("fixed", "other")).ends_with("at line 1"));
        assert!(refusal(&OLD.replace("START", "START\rx = 1")).ends_with("at line 2"));
        assert!(refusal(&format!("{OLD}more")).ends_with("at line 5"));
        assert!(refusal(&OLD.replace("# EVOLVE-BLOCK-END\nlast", "last\n# EVOLVE-BLOCK-END")).contains("outside"));
        assert!(refusal(&OLD.replace("free", "# EVOLVE-BLOCK-END\nx\n# EVOLVE-BLOCK-START")).contains("adds or"));
        assert!(refusal("free").contains("adds or removes"));
        assert!(check_file("a", OLD.as_bytes(), None).is_err());
    }
}
