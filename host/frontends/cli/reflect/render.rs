//! Formats rules, cycles and the daemon's status as text for people.

use evaluation::values::text::{self, number};

use crate::cli::render::quoted;
use crate::cli::table::Align::{Left, Right};
use crate::cli::table::{columns, labelled};
use crate::reflect::daemon::DaemonStatus;
use crate::reflect::record::Cycle;
use crate::reflect::rulebook::{RulesDiff, RulesListing};
use crate::reflect::rules::Rule;
use crate::reflect::versioned_file::FileVersion;

fn rule(sign: &str, Rule { id, text, pinned, .. }: &Rule) -> String {
    format!("{sign}{id:>3}  {}{}\n", text::one_line(text, 1000), if *pinned { " (pinned)" } else { "" })
}

pub fn rules(RulesListing { version, rules }: &RulesListing) -> String {
    if rules.is_empty() {
        return "There are no rules.".into();
    }
    rules.iter().fold(format!("Version {version} of the rules:\n"), |out, it| {
        let said =
            it.turns.iter().map(|turn| format!("       turn {}: {}\n", turn.number, text::one_line(&turn.user, 80)));
        out + &rule("", it) + &said.take(3).collect::<String>()
    })
}

pub fn difference(RulesDiff { from, to, removed, added }: &RulesDiff) -> String {
    let lines = removed.iter().map(|it| rule("-", it)).chain(added.iter().map(|it| rule("+", it)));
    format!("From version {from} to {to}:\n{}", lines.collect::<String>())
}

pub fn versions(versions: &[FileVersion]) -> String {
    let row = |it: &FileVersion| [it.number.to_string(), it.time.to_string(), text::one_line(&it.description, 100)];
    if versions.is_empty() {
        "There are no versions yet.".into()
    } else {
        columns([Right(3), Left(0), Left(0)], versions.iter().map(row))
    }
}

/// Formats the scores that the model gave itself in each pass: first for the rules, then for the code.
fn self_assessed(cycle: &Cycle) -> [String; 2] {
    let passes = cycle.self_assessed.iter();
    let both = [passes.clone().map(|it| Some(it.rules)).collect(), passes.map(|it| it.code).collect::<Vec<_>>()];
    both.map(|scores| match scores.iter().any(Option::is_some) {
        true => scores.iter().map(|score| score.map_or("-".into(), number)).collect::<Vec<_>>().join(" → "),
        false => "-".into(),
    })
}

pub fn cycle(cycle: &Cycle) -> String {
    let mut out = quoted("Strengths", &cycle.strengths.join("\n")) + &quoted("Problems", &cycle.problems.join("\n"));
    if !cycle.self_assessed.is_empty() {
        let [rules, code] = self_assessed(cycle);
        out += &format!("Self-assessed, out of 10: rules {rules}, code {code}\n");
    }
    format!("{out}{}\n", text::one_line(&cycle.summary(), 1000))
}

pub fn scores(cycles: &[Cycle]) -> String {
    if cycles.is_empty() {
        return "There are no cycles yet.".into();
    }
    let mut rows = vec![["rules", "code", "what happened"].map(String::from)];
    for cycle in cycles {
        let [rules, code] = self_assessed(cycle);
        rows.push([rules, code, text::one_line(&cycle.summary(), 200)]);
        rows.extend(cycle.rollbacks.iter().map(|it| [String::new(), String::new(), text::one_line(it, 200)]));
    }
    let rows = columns([Left(7), Left(7), Left(0)], rows);
    format!("Self-assessed by the model, from 1 to 10. An arrow is a second pass.\n{rows}")
}

pub fn status(status: &DaemonStatus) -> String {
    let transcripts = match &status.transcripts[..] {
        [] => "nothing yet; give `reflect start` a --transcript, or run `wasmeval reflect install`".into(),
        [one] => one.display().to_string(),
        many => format!("{} transcripts", many.len()),
    };
    labelled(vec![
        ("daemon", if status.running { "running" } else { "not running" }.into()),
        ("model", status.model.clone().unwrap_or_else(|| "none yet".into())),
        ("reads", transcripts),
        ("turns", format!("{}; the next cycle is at {}", status.turns, status.next_cycle_at)),
        ("cycles", status.cycles.to_string()),
        ("memory", status.memory.display().to_string()),
        ("log", status.log.display().to_string()),
    ]) + &quoted("It last logged", status.last_logged.as_deref().unwrap_or_default())
}
