//! Saves a search's state at one position in the ledger, so that the next run need not read the ledger from its start.
//!
//! After 100,000 experiments, a run starts about 30 times sooner with it. The file is a line of JSON, followed by a
//! [`TreeIndex`]. It only saves time: if it is missing or does not fit the ledger, the whole ledger is read.

use std::fs;

use anyhow::Result;
use evaluation::files::stored;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::file::LedgerEnd;
use super::{Experiment, ExperimentEntry, History, Record};
use crate::git::ObjectId;

const FILE: &str = "search.bookmark";

/// Reading fewer lines than this takes about as long as writing a bookmark.
const WORTHWHILE_LINES: u64 = 1000;

const ID_BYTES: usize = 20;
const ENTRY_BYTES: usize = ID_BYTES + size_of::<u64>();

/// A search's state, as of one position in the ledger.
#[derive(Serialize, Deserialize)]
pub struct Bookmark<State> {
    /// Names everything that the state depends on, besides the ledger.
    key: String,
    pub position: LedgerPosition,
    pub state: State,
    #[serde(skip)]
    pub trees: TreeIndex,
}

/// A position between two lines of the ledger. The default is the ledger's start.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LedgerPosition(LedgerEnd);

/// Maps trees to the ledger offsets of the records that scored them. The entries are sorted, so they can be searched
/// without being parsed.
#[derive(Default)]
pub struct TreeIndex(Vec<u8>);

impl TreeIndex {
    fn entries(&self) -> &[[u8; ENTRY_BYTES]] {
        self.0.as_chunks().0
    }

    pub fn offset(&self, tree: ObjectId) -> Option<u64> {
        let at = self.entries().binary_search_by(|entry| entry[..ID_BYTES].cmp(tree.bytes())).ok()?;
        self.entries()[at].last_chunk().copied().map(u64::from_le_bytes)
    }

    /// Returns this index with `newer` entries added. They replace any entries for the same trees.
    pub fn with(&self, newer: impl Iterator<Item = (ObjectId, u64)>) -> Self {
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
    /// Reads the bookmark, if it was written with this `key` and for this ledger.
    pub fn bookmark<State: DeserializeOwned>(&self, key: &str) -> Option<Bookmark<State>> {
        let mut bytes = fs::read(self.folder.join(FILE)).ok()?;
        let line_end = bytes.iter().position(|byte| *byte == b'\n')?;
        let bookmark: Bookmark<State> = serde_json::from_slice(bytes.drain(..=line_end).as_slice()).ok()?;
        let fits = bookmark.key == versioned(key) && self.ledger.once_ended_at(&bookmark.position.0);
        fits.then(|| Bookmark { trees: TreeIndex(bytes), ..bookmark })
    }

    /// Returns whether the ledger has grown enough since `position` for a new bookmark to be worth writing.
    pub fn is_far_past(&self, position: &LedgerPosition) -> bool {
        self.ledger.end.lines >= position.0.lines + WORTHWHILE_LINES
    }

    /// Writes a bookmark at the ledger's end, and returns that position. The caller must hold the mission's lock.
    pub fn set_bookmark(&self, key: &str, state: &impl Serialize, trees: TreeIndex) -> LedgerPosition {
        let position = LedgerPosition(self.ledger.end.clone());
        let bookmark = Bookmark { key: versioned(key), position, state, trees };
        if let Ok(line) = serde_json::to_vec(&bookmark) {
            let _ = stored::write_record(&self.folder.join(FILE), &[&line, &b"\n"[..], &bookmark.trees.0].concat());
        }
        bookmark.position
    }

    /// Calls `visit` with each experiment of a segment that lies after `position`, the oldest first.
    pub fn replay_segment(
        &self,
        segment: u64,
        position: &LedgerPosition,
        mut visit: impl FnMut(ExperimentEntry, Experiment),
    ) -> Result<()> {
        self.ledger.replay(&position.0, |offset, record| {
            match record {
                Record::Experiment(it) if it.segment == segment => visit(ExperimentEntry::new(offset, &it), *it),
                _ => {}
            }
            Ok(())
        })
    }
}
