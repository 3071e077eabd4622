//! The rows of a mission's own history.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use evaluation::evaluate::Report;
use evaluation::values::text;

use super::holdout::HoldoutColumn;
use super::model::{ColumnUnit, ReportColumn, ReportData, ReportRow, ReportSegment, RowKind, line, passage};
use crate::git::{ObjectId, Repo};
use crate::ledger::{Decision, Experiment, History, Record};

const MAX_DIFF: usize = 64 << 10;
const MAX_DIFFS: usize = 16 << 20;

struct BuiltInColumn {
    key: &'static str,
    label: &'static str,
    unit: ColumnUnit,
    listed: bool,
    read: fn(&Experiment) -> Option<f64>,
}

/// One more entry here is one more column of the page and of the CSV.
const FIGURES: &[BuiltInColumn] = &[
    BuiltInColumn {
        key: "fuel",
        label: "Fuel",
        unit: ColumnUnit::Count,
        listed: true,
        read: |it| metered(it, |result| result.cost.candidate.fuel),
    },
    BuiltInColumn {
        key: "memory",
        label: "Memory",
        unit: ColumnUnit::Bytes,
        listed: false,
        read: |it| metered(it, |result| result.cost.candidate.memory),
    },
    BuiltInColumn {
        key: "evaluator_fuel",
        label: "Evaluator's fuel",
        unit: ColumnUnit::Count,
        listed: false,
        read: |it| metered(it, |result| result.cost.evaluator.fuel),
    },
    BuiltInColumn {
        key: "seconds",
        label: "Took",
        unit: ColumnUnit::Seconds,
        listed: true,
        read: |it| Some(it.result.as_ref()?.seconds),
    },
    BuiltInColumn {
        key: "island",
        label: "Island",
        unit: ColumnUnit::Plain,
        listed: false,
        read: |it| Some(it.provenance.island? as f64),
    },
    BuiltInColumn {
        key: "tokens",
        label: "Tokens",
        unit: ColumnUnit::Count,
        listed: true,
        read: |it| Some(it.provenance.spent.as_ref()?.tokens() as f64),
    },
    BuiltInColumn {
        key: "model_cost",
        label: "Model's cost",
        unit: ColumnUnit::Plain,
        listed: false,
        read: |it| it.provenance.spent.as_ref()?.cost,
    },
];

/// Zero means that the work was done outside the sandbox, or not at all.
fn metered(experiment: &Experiment, read: fn(&Report) -> u64) -> Option<f64> {
    experiment.result.as_ref().map(read).filter(|amount| *amount > 0).map(|amount| amount as f64)
}

/// The diffs of the last report by their two trees, so that the next makes only the new ones.
#[derive(Default)]
pub struct DiffCache(HashMap<(ObjectId, ObjectId), String>);

/// Without `diffs`, the rows have none.
pub fn of_history(
    mission: &str,
    history: &History,
    only: Option<u64>,
    diffs: Option<(&Repo, &mut DiffCache)>,
) -> Result<ReportData> {
    let mut model = ReportData { title: line(mission), ..ReportData::default() };
    let mut segments = BTreeMap::new();
    let (mut trees, mut holdout) = (HashMap::new(), HoldoutColumn::read(history)?);
    history.replay(|record| {
        match record {
            Record::Segment(opened) => {
                let named = opened.inputs.get("metric").and_then(|name| name.as_str());
                let why = Some(&opened.reason).filter(|reason| !reason.ends_with(&opened.branch));
                let why = why.map(|reason| format!(": {reason}")).unwrap_or_default();
                let segment = ReportSegment {
                    number: opened.number,
                    about: line(&format!("branch {}{why}", opened.branch)) + &holdout.open(&opened),
                    metric: line(named.unwrap_or("score")),
                    direction: opened.direction,
                    ..ReportSegment::default()
                };
                segments.insert(opened.number, (segment, None));
            }
            Record::Experiment(experiment) => {
                let Some((segment, best)) = segments.get_mut(&experiment.segment) else { return Ok(()) };
                let mut row = row(&experiment);
                holdout.annotate(&experiment, &mut row);
                let is_start = row.kind == RowKind::Baseline && segment.best.is_none();
                if is_start {
                    segment.baseline = row.score;
                }
                if is_start || row.kind == RowKind::Keep {
                    (segment.best, *best) = (Some(row.number), row.score);
                }
                row.best = *best;
                trees.extend(experiment.parent_tree.map(|parent| (row.number, (parent, experiment.tree))));
                model.rows.push(row);
            }
            _ => {}
        }
        Ok(())
    })?;
    model.segments = segments.into_values().map(|(segment, _)| segment).collect();
    only.map_or(Ok(()), |segment| model.narrow(segment))?;
    model.columns = FIGURES
        .iter()
        .map(|&BuiltInColumn { key, label, unit, listed, .. }| ReportColumn {
            key: key.into(),
            label: label.into(),
            unit,
            listed,
        })
        .collect();
    model.columns.insert(0, HoldoutColumn::column());
    if let Some((repo, diffs)) = diffs {
        diffs.fill(&mut model, repo, &trees);
    }
    Ok(model.finish())
}

fn row(experiment: &Experiment) -> ReportRow {
    let result = experiment.result.as_ref();
    let (kind, status) = match (result, experiment.decision) {
        (None, _) => (RowKind::Failure, "not evaluated"),
        (Some(result), _) if experiment.failed() => (RowKind::Failure, result.outcome.name()),
        _ if !experiment.passed() => (RowKind::Failure, "did not pass"),
        (_, Decision::Baseline) => (RowKind::Baseline, "baseline"),
        (_, Decision::Keep) => (RowKind::Keep, "keep"),
        (_, Decision::Discard) => (RowKind::Discard, "discard"),
    };
    let said = result.into_iter().flat_map(|result| {
        let checks = result.checks.as_ref().filter(|checks| !checks.pass).map(|checks| &checks.output);
        [Some(&result.feedback), result.message.as_ref(), checks]
    });
    let said: Vec<_> = said.flatten().map(|text| text.trim_end()).filter(|text| !text.is_empty()).collect();
    let mut row = ReportRow {
        number: experiment.number,
        segment: experiment.segment,
        kind,
        status: status.replace('_', " "),
        score: experiment.score(),
        parent: experiment.parent,
        time: Some(experiment.time),
        commit: experiment.commit().map(ObjectId::short),
        description: passage(&experiment.description),
        reason: passage(&experiment.reason),
        feedback: passage(&said.join("\n\n")),
        figures: FIGURES.iter().filter_map(|figure| Some((figure.key.into(), (figure.read)(experiment)?))).collect(),
        ..ReportRow::default()
    };
    if let Some(result) = result {
        row.add_metrics(&result.metrics);
    }
    row
}

impl DiffCache {
    /// Keeps come first and then the newest, until the page has no more room.
    fn fill(&mut self, model: &mut ReportData, repo: &Repo, trees: &HashMap<u64, (ObjectId, ObjectId)>) {
        let mut earlier = std::mem::take(&mut self.0);
        let mut rows: Vec<_> = model.rows.iter_mut().rev().collect();
        rows.sort_by_key(|row| row.kind != RowKind::Keep);
        let (mut used, mut left_out, mut lost) = (0, 0, 0);
        for row in rows {
            let Some(&pair) = trees.get(&row.number) else { continue };
            if used >= MAX_DIFFS {
                left_out += 1;
                continue;
            }
            let known = self.0.get(&pair).cloned().or_else(|| earlier.remove(&pair));
            let made = || Some(text::inert(&text::clip(repo.diff(pair.0, pair.1).ok()?.patch, MAX_DIFF)));
            row.diff = known.or_else(made);
            match &row.diff {
                Some(diff) => {
                    used += diff.len();
                    self.0.insert(pair, diff.clone());
                }
                None => lost += 1,
            }
        }
        if left_out > 0 {
            let limit = MAX_DIFFS >> 20;
            model.warnings.push(format!(
                "A page holds {limit} MiB of diffs, so {left_out} older ones are left out. `wasmeval show N` prints any."
            ));
        }
        if lost > 0 {
            model.warnings.push(format!("Git lacks the files for {lost} of the diffs. `wasmeval verify` says more."));
        }
    }
}
