//! `[[stages]]`: cheap evaluations that a candidate must get through before the real one.

use anyhow::Result;
use evaluation::evaluate::{Data, Evaluation, Report};
use evaluation::values::text::number;
use serde_json::{Map, Value, json};

use crate::config::stages::StageTable;
use crate::ledger::Direction;
use crate::mission::Mission;

/// Other data or params than the mission's own.
pub struct InputOverrides {
    data: Option<Data>,
    params: Map<String, Value>,
}

impl InputOverrides {
    /// `data` is a path from the root.
    pub fn read(mission: &Mission, data: Option<&str>, params: &Map<String, Value>) -> Result<Self> {
        Ok(Self {
            data: data.map(|path| mission.root().read_tree(path)).transpose()?.map(Data),
            params: params.clone(),
        })
    }

    pub fn of(&self, evaluation: &Evaluation) -> Evaluation {
        let mut varied = evaluation.clone();
        varied.data = self.data.clone().unwrap_or(varied.data);
        varied.params.extend(self.params.clone());
        varied
    }

    pub fn pinned(&self) -> Value {
        json!({"data": self.data.as_ref().map(|data| data.0.digest().to_string()), "params": self.params})
    }
}

pub struct Stage {
    number: usize,
    variation: InputOverrides,
    fuel: Option<u64>,
    threshold: Option<f64>,
    direction: Direction,
}

impl Stage {
    pub fn read_all(mission: &Mission) -> Result<Vec<Self>> {
        let tables = mission.settings.stages.iter().zip(&mission.paths.stage_data);
        let read = |(number, (table, data)): (usize, (&StageTable, &Option<String>))| {
            let (fuel, threshold, direction) = (table.fuel, table.threshold, mission.settings.direction());
            let variation = InputOverrides::read(mission, data.as_deref(), &table.params)?;
            Ok(Self { number, variation, fuel, threshold, direction })
        };
        (1..).zip(tables).map(read).collect()
    }

    pub fn of(&self, evaluation: &Evaluation) -> Evaluation {
        let mut staged = self.variation.of(evaluation);
        staged.candidate_limits.fuel = staged.candidate_limits.fuel.min(self.fuel.unwrap_or(u64::MAX));
        staged
    }

    /// The result of the whole evaluation, if it ends here. A stage's score compares with no other, so it has none.
    pub fn stops(&self, report: &Report) -> Option<Report> {
        let reaches = |threshold| report.score.is_some_and(|score| self.direction.gain(score, threshold) >= 0.0);
        let why = match self.threshold {
            _ if !report.pass => String::new(),
            Some(threshold) if !reaches(threshold) => {
                format!(": it scored {}, short of {}", report.score.map_or("nothing".into(), number), number(threshold))
            }
            _ => return None,
        };
        let feedback = format!("Stopped at stage {}{why}.\n{}", self.number, report.feedback).trim_end().to_owned();
        Some(Report { pass: false, score: None, feedback, ..report.clone() })
    }

    pub fn pinned(&self) -> Value {
        json!({"of": self.variation.pinned(), "fuel": self.fuel, "threshold": self.threshold})
    }
}
