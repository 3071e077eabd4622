//! Measures how much time and memory misbehaving guests cost the host beyond their limits, and whether the host leaks
//! anything over 100,000 evaluations. It runs only on Linux, since it reads `/proc`.

#[path = "../tests/all/support/guests.rs"]
mod guests;
#[path = "../tests/all/support/misbehaviour.rs"]
mod misbehaviour;

use std::fs;
use std::net::TcpListener;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use misbehaviour::{cases, host, judging, open};
use serde_json::json;
use wasmeval::{Evaluation, Guest, Host};

fn main() -> Result<()> {
    let host = host(1);
    misbehave(&host)?;
    endure(&host)
}

fn misbehave(host: &Host) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let cases = cases(&listener.local_addr()?.to_string());
    let (mut slowest, mut largest) = ((f64::MIN, ""), (f64::MIN, ""));
    for case in &cases {
        // The first evaluation is not measured, because it fills the compile cache, and compiling has its own limits.
        host.evaluate(&case.evaluation)?;
        fs::write("/proc/self/clear_refs", "5")?;
        let started = Instant::now();
        let report = host.evaluate(&case.evaluation)?;
        let (seconds, peak) = (started.elapsed().as_secs_f64(), mebibytes("VmHWM")?);
        if let Some(fault) = case.fault(&report) {
            bail!(fault);
        }
        // The allowance is one guest's time limit, and the memory limits of the guests that ran.
        let Evaluation { limits, candidate_limits, .. } = &case.evaluation;
        let memory = limits.memory + if report.cost.candidate.fuel > 0 { candidate_limits.memory } else { 0 };
        let over = [seconds - limits.timeout.as_secs_f64(), peak - (memory >> 20) as f64];
        for (worst, over) in [&mut slowest, &mut largest].into_iter().zip(over) {
            if over > worst.0 {
                *worst = (over, case.name.as_str());
            }
        }
    }
    println!("{} misbehaving guests ended as they should", cases.len());
    println!("  wall time beyond the limit, at most        {:+7.3} s    {}", slowest.0, slowest.1);
    println!("  host memory beyond the limits, at most     {:+7.0} MiB  {}", largest.0, largest.1);
    Ok(())
}

/// Looks for leaks over 100,000 evaluations, of which one in ten traps and one in a hundred is Python.
fn endure(host: &Host) -> Result<()> {
    let acts = |act| judging(open("player"), json!([{"call": ["act", [act, null]]}]));
    let (ordinary, trapping) = (acts("use-files"), acts("panic"));
    let python = Evaluation::new(
        Guest::new("e.py", "def evaluate(c): return c.f() == 1"),
        Guest::new("c.py", "def f(): return 1"),
    );
    for count in 1..=100_000 {
        let (evaluation, passes) = match count % 100 {
            0 => (&python, true),
            rest if rest % 10 == 1 => (&trapping, false),
            _ => (&ordinary, true),
        };
        ensure!(host.evaluate(evaluation)?.pass == passes, "evaluation {count} went wrong");
        if [10_000, 100_000].contains(&count) {
            let (files, mappings) =
                (fs::read_dir("/proc/self/fd")?.count(), fs::read_to_string("/proc/self/maps")?.lines().count());
            println!(
                "after {count:>6} evaluations: {:.1} MiB, {files} open files, {mappings} mappings",
                mebibytes("VmRSS")?
            );
        }
    }
    Ok(())
}

fn mebibytes(field: &str) -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find(|line| line.starts_with(field)).context("no such field")?;
    Ok(line.split_whitespace().nth(1).context("no value")?.parse::<f64>()? / 1024.0)
}
