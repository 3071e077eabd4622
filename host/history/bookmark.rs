//! What a search knew at one place in the ledger, so that the next need not read the ledger from its start.
//!
//! The file is a line of JSON, and then a [`TreeIndex`]. It only saves time: one that is missing, or does
//! not fit, means a full reading.

use std::fs;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ledger::End;
use super::{Experiment, History, Id, Mark, Record};

const FILE: &str = "search.bookmark";

/// Fewer lines than this are read in about the time that a bookmark takes to write.
const WORTHWHILE_LINES: u64 = 1000;

const ID_BYTES: usize = 20;
const ENTRY_BYTES: usize = ID_BYTES + size_of::<u64>();

#[derive(Serialize, Deserialize)]
pub struct Bookmark<Notes> {
    /// Names all that the notes depend on, besides the ledger.
    key: String,
    pub place: Place,
    pub notes: Notes,
    #[serde(skip)]
    pub trees: TreeIndex,
}

/// Between two lines of the ledger. The default is its start.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Place(End);

/// The offsets of the records that scored some trees. It is sorted, so it is searched just as it was read.
#[derive(Default)]
pub struct TreeIndex(Vec<u8>);

impl TreeIndex {
    fn entries(&self) -> &[[u8; ENTRY_BYTES]] {
        self.0.as_chunks().0
    }

    pub fn offset(&self, tree: Id) -> Option<u64> {
        let at = self.entries().binary_search_by(|entry| entry[..ID_BYTES].cmp(tree.bytes())).ok()?;
        self.entries()[at].last_chunk().copied().map(u64::from_le_bytes)
    }

    /// A newer offset replaces the one that its tree had.
    pub fn with(&self, newer: impl Iterator<Item = (Id, u64)>) -> Self {
        let newer: Vec<u8> = newer.flat_map(|(tree, offset)| [tree.bytes(), &offset.to_le_bytes()].concat()).collect();
        let mut entries = [newer.as_chunks().0, self.entries()].concat();
        entries.sort_by(|a, b| a[..ID_BYTES].cmp(&b[..ID_BYTES]));
        entries.dedup_by(|a, b| a[..ID_BYTES] == b[..ID_BYTES]);
        Self(entries.into_flattened())
    }
}

fn versioned(key: &str) -> String {
    format!("{} {key}", env!("CARGO_PKG_VERSION"))
}

impl History {
    pub fn bookmark<Notes: DeserializeOwned>(&self, key: &str) -> Option<Bookmark<Notes>> {
        let mut bytes = fs::read(self.folder.join(FILE)).ok()?;
        let line_end = bytes.iter().position(|byte| *byte == b'\n')?;
        let bookmark: Bookmark<Notes> = serde_json::from_slice(bytes.drain(..=line_end).as_slice()).ok()?;
        let fits = bookmark.key == versioned(key) && self.ledger.passes_through(&bookmark.place.0);
        fits.then(|| Bookmark { trees: TreeIndex(bytes), ..bookmark })
    }

    pub fn is_far_past(&self, place: &Place) -> bool {
        self.ledger.end.lines >= place.0.lines + WORTHWHILE_LINES
    }

    /// At the ledger's end, which is returned. Only for the holder of the mission's lock.
    pub fn set_bookmark(&self, key: &str, notes: &impl Serialize, trees: TreeIndex) -> Place {
        let bookmark = Bookmark { key: versioned(key), place: Place(self.ledger.end.clone()), notes, trees };
        if let Ok(line) = serde_json::to_vec(&bookmark) {
            let _ =
                crate::stored::write_whole(&self.folder.join(FILE), &[&line, &b"\n"[..], &bookmark.trees.0].concat());
        }
        bookmark.place
    }

    /// Calls `visit` with each experiment of a segment that lies after `place`.
    pub fn replay_segment(&self, segment: u64, place: &Place, mut visit: impl FnMut(Mark, Experiment)) -> Result<()> {
        self.ledger.replay(&place.0, |offset, record| {
            match record {
                Record::Experiment(it) if it.segment == segment => visit(Mark::new(offset, &it), *it),
                _ => {}
            }
            Ok(())
        })
    }
}
