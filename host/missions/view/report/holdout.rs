//! Adds the holdout's results to a report, which is the only view that shows them.

use std::collections::HashMap;

use anyhow::Result;

use super::model::{ColumnUnit, ReportColumn, ReportRow, safe_text};
use crate::git::ObjectId;
use crate::ledger::{Experiment, History, HoldoutResult, Segment};

const KEY: &str = "holdout";

/// The holdout's results, arranged so that each can be matched with its experiment's row.
pub struct HoldoutColumn {
    /// The results of the segments that the replay has not reached yet, by the segment's id.
    unopened: HashMap<String, Vec<HoldoutResult>>,
    /// The results of the other segments, by the segment's number and the tree.
    by_tree: HashMap<(u64, ObjectId), HoldoutResult>,
}

impl HoldoutColumn {
    pub fn read(history: &History) -> Result<Self> {
        let mut unopened: HashMap<_, Vec<_>> = HashMap::new();
        for result in history.holdout_results()? {
            unopened.entry(result.segment.clone()).or_default().push(result);
        }
        Ok(Self { unopened, by_tree: HashMap::new() })
    }

    pub fn column() -> ReportColumn {
        ReportColumn { key: KEY.into(), label: "Holdout".into(), unit: ColumnUnit::Plain, listed: true }
    }

    /// Makes a segment's results available to `annotate`. Returns the text to add to the segment's description.
    pub fn open(&mut self, segment: &Segment) -> String {
        let Some(results) = self.unopened.remove(&segment.folder) else { return String::new() };
        let count = results.iter().filter(|it| it.is_challenger).count();
        self.by_tree.extend(results.into_iter().map(|it| ((segment.number, it.tree), it)));
        format!(" · the holdout was consulted {}", if count == 1 { "once".into() } else { format!("{count} times") })
    }

    /// Adds the experiment's holdout score or failure to its row, if it has one.
    pub fn annotate(&self, experiment: &Experiment, row: &mut ReportRow) {
        let found = self.by_tree.get(&(experiment.segment, experiment.tree)).filter(|_| experiment.result.is_some());
        let Some(HoldoutResult { score, failure, .. }) = found else { return };
        row.figures.extend(score.map(|score| (KEY.to_owned(), score)));
        if let Some(failure) = failure {
            row.feedback = safe_text(format!("On the holdout, {failure}\n\n{}", row.feedback).trim_end());
        }
    }
}
