//! Evaluates a mission's files once, as `eval` does.

use anyhow::Result;
use evaluation::control::cancel::Cancel;
use evaluation::control::error::usage;
use evaluation::evaluate::{Evaluation, Host, Report};
use evaluation::files::tree::Tree;
use evaluation::guest::build::SourceOrigin;

use super::commands::ApprovedCommands;
use super::inputs::{EvaluationOptions, MissionInputs};
use crate::mission::Mission;

/// Evaluates the files as they are on the disk, and records nothing. `amend` may change the evaluation, and also
/// returns whether the candidate is still the mission's own.
pub fn evaluate(
    mission: &Mission,
    host: &Host,
    cancel: &Cancel,
    amend: impl FnOnce(Evaluation) -> Result<(Evaluation, bool)>,
) -> Result<Report> {
    let (inputs, shell) = (MissionInputs::read(mission, cancel)?, ApprovedCommands::new(mission)?);
    let files = if mission.has_guests() { mission.working_files()? } else { Tree::default() };
    let (evaluation, is_own) = amend(inputs.evaluation(files))?;
    if shell.is_some() && !is_own {
        return Err(usage!("{} runs commands on the checkout, so it takes no --candidate", mission.label()));
    }
    let shell = shell.as_ref().map(|shell| (shell, mission.root().path.as_path()));
    inputs.evaluate(
        host,
        evaluation,
        EvaluationOptions { origin: is_own.then_some(SourceOrigin::Unrecorded), shell, ..EvaluationOptions::default() },
    )
}
