//! `eval`.

use anyhow::Result;

use super::args::EvalArgs;
use super::{Exit, Session, environment, render};
use crate::evaluation::{Data, Evaluation};
use crate::guest::Guest;
use crate::mission::{Inputs, SomeLimits};

pub fn eval(session: &Session, args: EvalArgs) -> Result<Exit> {
    let cancel = environment::cancel_on_signals()?;
    let candidate = args.candidate.map(Guest::open).transpose()?;
    let mut evaluation = match args.evaluator {
        Some(evaluator) => Evaluation::new(Guest::open(evaluator)?, candidate.unwrap_or_default()),
        None => {
            let mission = session.mission()?;
            let mut evaluation = Inputs::read(&mission, &cancel)?.evaluation(mission.working_files()?);
            evaluation.candidate = candidate.unwrap_or(evaluation.candidate);
            evaluation
        }
    };
    if let Some(data) = args.data {
        evaluation.data = Data::open(data)?;
    }
    let EvalArgs { fuel, memory, timeout, compile_timeout, .. } = args;
    let limits = SomeLimits { fuel, memory, timeout, compile_timeout };
    evaluation.limits = limits.over(evaluation.limits);
    evaluation.candidate_limits = limits.over(evaluation.candidate_limits);
    evaluation.params.extend(args.params);
    evaluation.seed = args.seed.map_or(evaluation.seed, |seed| seed.0);
    evaluation.metric = args.metric.or(evaluation.metric);
    evaluation.cancel = cancel;

    let report = environment::host(0)?.evaluate(&evaluation)?;
    session.terminal.result(&report, || render::report(&report));
    Ok(Exit::success_if(report.pass))
}
