//! The holdout's results. A report is the only view that has them.

use std::collections::HashMap;

use anyhow::Result;

use super::model::{ColumnUnit, ReportColumn, ReportRow, passage};
use crate::git::ObjectId;
use crate::ledger::{Experiment, History, HoldoutResult, Segment};

const KEY: &str = "holdout";

pub struct HoldoutColumn {
    unopened: HashMap<String, Vec<HoldoutResult>>,
    by_tree: HashMap<(u64, ObjectId), HoldoutResult>,
}

impl HoldoutColumn {
    pub fn read(history: &History) -> Result<Self> {
        let mut unopened: HashMap<_, Vec<_>> = HashMap::new();
        for consultation in history.consultations()? {
            unopened.entry(consultation.segment.clone()).or_default().push(consultation);
        }
        Ok(Self { unopened, by_tree: HashMap::new() })
    }

    pub fn column() -> ReportColumn {
        ReportColumn { key: KEY.into(), label: "Holdout".into(), unit: ColumnUnit::Plain, listed: true }
    }

    /// Returns what to add to the segment's description.
    pub fn open(&mut self, segment: &Segment) -> String {
        let Some(consultations) = self.unopened.remove(&segment.folder) else { return String::new() };
        let count = consultations.iter().filter(|it| it.is_challenger).count();
        self.by_tree.extend(consultations.into_iter().map(|it| ((segment.number, it.tree), it)));
        format!(" · the holdout was consulted {}", if count == 1 { "once".into() } else { format!("{count} times") })
    }

    pub fn annotate(&self, experiment: &Experiment, row: &mut ReportRow) {
        let found = self.by_tree.get(&(experiment.segment, experiment.tree)).filter(|_| experiment.result.is_some());
        let Some(HoldoutResult { score, failure, .. }) = found else { return };
        row.figures.extend(score.map(|score| (KEY.to_owned(), score)));
        if let Some(failure) = failure {
            row.feedback = passage(format!("On the holdout, {failure}\n\n{}", row.feedback).trim_end());
        }
    }
}
