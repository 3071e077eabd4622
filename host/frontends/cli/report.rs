//! `wasmeval report` writes a history as a page, a chart or a table.

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::values::text::with_commas;
use missions::view::report::{DiffCache, ReportData, ReportFile, ReportFormat, ReportSource};
use serde_json::json;

use super::{Invocation, ProgramExit, environment, render};

#[derive(clap::Args)]
pub struct ReportArgs {
    /// A page (.html), a chart (.svg) or a table (.csv) [default: a page beside the ledger]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Read another tool's log instead: pi's, OpenCode's, oh-my-claudecode's or a results.tsv
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Only this segment [default: all, and in a chart the latest]
    #[arg(long, value_name = "N")]
    segment: Option<u64>,
    /// Keep the file up to date until Ctrl-C. An open page updates itself
    #[arg(long)]
    follow: bool,
}

pub fn report(invocation: &Invocation, args: ReportArgs) -> Result<ProgramExit> {
    let mission;
    let mut source = match &args.log {
        Some(log) => ReportSource::Log(log),
        None => {
            mission = invocation.mission()?;
            ReportSource::Ledger { repo: mission.repo()?, mission: &mission.name, diffs: DiffCache::default() }
        }
    };
    let output = ReportFile::new(&args.output.unwrap_or_else(|| source.default_output()))?;
    if matches!(&source, ReportSource::Log(log) if log.canonicalize().is_ok_and(|log| log == output.path)) {
        return Err(usage!("{} is the log itself; name another file", output.path.display()));
    }
    let data = if args.follow {
        follow(invocation, &mut source, args.segment, &output)?
    } else {
        source.read(args.segment, output.format)?
    };
    output.write(&data, false)?;

    let count = match data.latest_segment().filter(|_| output.format == ReportFormat::Chart) {
        Some(segment) => data.rows_of(segment.number).count(),
        None => data.rows.len(),
    };
    let json = json!({"output": output.path.to_string_lossy(), "experiments": count, "warnings": data.warnings});
    invocation.terminal.result(&json, || {
        data.warnings.iter().for_each(|warning| invocation.terminal.note(&format!("warning: {warning}")));
        let plural = if count == 1 { "" } else { "s" };
        format!("Wrote {} experiment{plural} to {}", with_commas(count as u64), render::path(&output.path))
    });
    Ok(ProgramExit::Success)
}

/// Rewrites the report whenever its source changes, until a signal arrives. Returns the data that was read last.
fn follow(
    invocation: &Invocation,
    source: &mut ReportSource<'_>,
    segment: Option<u64>,
    output: &ReportFile,
) -> Result<ReportData> {
    let cancel = environment::cancel_on_signals()?;
    let mut stamp = source.stamp();
    let mut data = source.read(segment, output.format)?;
    output.write(&data, true)?;
    invocation.terminal.progress(&format!("Keeping {} up to date. Ctrl-C stops.", render::path(&output.path)));
    let mut next = Instant::now();
    loop {
        let is_last = cancel.is_cancelled();
        if !is_last && Instant::now() < next {
            thread::sleep(Duration::from_millis(100));
            continue;
        }
        let (started, now) = (Instant::now(), source.stamp());
        if now != stamp {
            stamp = now;
            // Another tool may be halfway through rewriting its log.
            match source.read(segment, output.format) {
                Ok(fresh) => data = fresh,
                Err(error) => invocation.terminal.note(&format!("warning: the report stays as it was: {error:#}")),
            }
            output.write(&data, true)?;
        }
        if is_last {
            return Ok(data);
        }
        // Updating takes at most a tenth of the time, to leave the machine to the run that is being followed.
        next = Instant::now() + (started.elapsed() * 9).max(Duration::from_secs(1));
    }
}
