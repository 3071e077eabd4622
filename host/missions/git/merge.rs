//! Merges two edits of one text. This is needed when the user saves a file while another version of it is swapped in.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// A range of lines in the original, and the lines that replace them.
type LineChange<'a> = (Range<usize>, &'a [&'a [u8]]);

/// Merges `earlier` and `later`, which are both edits of `original`. The result has every change of `later`, and the
/// changes of `earlier` that touch other lines. Unlike git, this never fails or writes conflict markers.
pub fn lines(original: &[u8], earlier: &[u8], later: &[u8]) -> Vec<u8> {
    if [original, earlier, later].iter().any(|bytes| bytes.contains(&0)) {
        return later.to_vec();
    }
    let [original, earlier, later] =
        [original, earlier, later].map(|bytes| bytes.split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>());
    let mut merged = changes(&original, &later);
    // If `later` is closer to `earlier` than to the original, an editor saved a buffer that already had both edits.
    if size(&changes(&earlier, &later)) < size(&merged) {
        return later.concat();
    }
    let has_no_conflict = |(range, lines): &LineChange<'_>| {
        !merged.iter().any(|(other, saved)| {
            (range.start < other.end && other.start < range.end) || (range == other && saved.starts_with(lines))
        })
    };
    let compatible: Vec<_> = changes(&original, &earlier).into_iter().filter(has_no_conflict).collect();
    merged.splice(..0, compatible);
    merged.sort_by_key(|(range, _)| (range.start, range.end));

    let (mut lines, mut done) = (Vec::<&[u8]>::new(), 0);
    for (range, new) in merged {
        lines.extend(original[done..range.start].iter().chain(new));
        done = range.end;
    }
    lines.extend(&original[done..]);
    let last = lines.pop().unwrap_or_default();
    let ended = lines.into_iter().flat_map(|line| [line.strip_suffix(b"\n").unwrap_or(line), b"\n"]);
    ended.chain([last]).collect::<Vec<_>>().concat()
}

fn changes<'a>(old: &[&'a [u8]], new: &'a [&'a [u8]]) -> Vec<LineChange<'a>> {
    let steps = capture_diff_slices(Algorithm::Myers, old, new).into_iter();
    steps.filter(|step| step.tag() != DiffTag::Equal).map(|step| (step.old_range(), &new[step.new_range()])).collect()
}

fn size(changes: &[LineChange<'_>]) -> usize {
    changes.iter().map(|(range, lines)| range.len() + lines.len()).sum()
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_edits_survive_and_the_later_wins_a_clash() {
        for (original, earlier, later, merged) in [
            ("a\n", "b\n", "a\nnew\n", "b\nnew\n"),
            ("a\n", "b", "a\nnew\n", "b\nnew\n"),
            ("a\n", "b\n", "b\nnew\n", "b\nnew\n"),
            ("a\n", "b\n", "c\n", "c\n"),
            ("a\n", "a\nb\n", "a\nnew\n", "a\nb\nnew\n"),
            ("a\n", "a\nb\n", "a\nb\nnew\n", "a\nb\nnew\n"),
            ("a\nb\nc\n", "a\nc\n", "new\na\nb\nc\n", "new\na\nc\n"),
            ("", "own\n", "new\n", "own\nnew\n"),
        ] {
            let found = super::lines(original.as_bytes(), earlier.as_bytes(), later.as_bytes());
            assert_eq!(String::from_utf8(found).unwrap(), merged, "{original:?} {earlier:?} {later:?}");
        }
    }
}
