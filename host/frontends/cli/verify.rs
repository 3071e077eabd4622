//! `wasmeval verify` evaluates recorded experiments again, and reports those that differ from the ledger.

use std::sync::LazyLock;

use anyhow::Result;
use evaluation::control::error::usage;
use missions::ledger::LedgerDamage;
use missions::verify::{VerifiedExperiment, Verifier, VerifyFinding, VerifySelection};
use serde_json::json;

use super::args::VerifyArgs;
use super::{Invocation, ProgramExit, environment, history, terminal};

pub fn verify(invocation: &Invocation, args: VerifyArgs) -> Result<ProgramExit> {
    let mission = invocation.mission()?;
    let chosen = history::choose(&mission, args.imported).and_then(|history| match history.state.experiments {
        0 => Ok(history.imported()?.unwrap_or(history)),
        _ => Ok(history),
    });
    let history = match chosen {
        // For this command, a damaged ledger is a finding to report rather than an error.
        Err(error) if error.is::<LedgerDamage>() => {
            invocation
                .terminal
                .result(&json!({"verified": false, "ledger": format!("{error:#}")}), || format!("{error:#}"));
            return Ok(ProgramExit::Rejected);
        }
        history => history?,
    };
    if history.state.experiments == 0 {
        return Err(usage!("there are no experiments to verify; make some, or `wasmeval import` a history"));
    }
    let jobs = environment::jobs(args.jobs);
    let host = environment::host(jobs)?;
    let (mut counts, mut noted) = ([0u64; 3], Vec::new());
    let bar = LazyLock::new(terminal::spinner);
    let mut observe = |checked: VerifiedExperiment| {
        counts[checked.finding as usize] += 1;
        bar.set_message(format!("verified up to experiment {}", checked.experiment));
        noted.extend((!checked.notes.is_empty()).then_some(checked));
    };
    let selection = VerifySelection { all: args.all, numbers: args.numbers, jobs };
    let verified =
        Verifier::new(&host, &mission, &environment::cancel_on_signals()?)?.verify(&history, &selection, &mut observe);
    bar.finish_and_clear();
    verified?;

    let [same, not_comparable, differ] = counts;
    let verified = same > 0 && differ == 0;
    let json = json!({"verified": verified, "same": same, "differ": differ, "not_comparable": not_comparable, "findings": noted});
    invocation.terminal.result(&json, || {
        let lines = noted.chunk_by(|a, b| (a.finding, &a.notes) == (b.finding, &b.notes)).map(|alike| {
            let VerifiedExperiment { experiment, finding, notes } = &alike[0];
            let others = if alike.len() > 1 { format!(" and {} more", alike.len() - 1) } else { String::new() };
            let finding = match finding {
                VerifyFinding::Same => "the same",
                VerifyFinding::NotComparable => "cannot be compared",
                VerifyFinding::Differs => "DIFFERS",
            };
            format!("Experiment {experiment}{others}: {finding}\n  {}\n", notes.join("\n  "))
        });
        let verdict = if verified { "Verified" } else { "Not verified" };
        format!(
            "{}{verdict}: {same} the same, {differ} different, {not_comparable} not comparable.",
            lines.collect::<String>()
        )
    });
    Ok(ProgramExit::success_if(verified))
}
