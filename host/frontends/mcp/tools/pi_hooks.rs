//! Runs pi's `before.sh` and `after.sh` hooks. Like any command, they run only with the user's consent.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use cap_std::fs::PermissionsExt;
use evaluation::control::error::usage;
use evaluation::native::{CommandEnding, CommandJob, CommandResult, NativeStep};
use evaluation::values::text;
use serde_json::{Value, json};

use crate::mcp::plugin_files::HOOKS;
use crate::mcp::session::AgentSession;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OUTPUT: usize = 8 << 10;

/// Runs the hook for `stage` if it exists and is executable. Returns the text to show to the agent.
pub fn run_if_present(session: &mut AgentSession<'_>, stage: &str, input: Value) -> Option<String> {
    let script = format!("{}/{stage}.sh", session.files.path(HOOKS));
    let file = session.files.folder.dir.metadata(&script).ok()?;
    if !file.is_file() || file.permissions().mode() & 0o111 == 0 {
        return None;
    }
    let said = run(session, stage, &script, input).unwrap_or_else(|error| format!("[{stage} hook not run: {error:#}]"));
    Some(said).filter(|said| !said.is_empty())
}

fn run(session: &mut AgentSession<'_>, stage: &str, script: &str, mut input: Value) -> Result<String> {
    let (config, scores) = (&session.state.config, session.scores()?);
    input["event"] = stage.into();
    input["cwd"] = session.files.folder.path.display().to_string().into();
    input["session"] = json!({
        "metric_name": config.metric_name,
        "metric_unit": config.metric_unit.as_deref().unwrap_or_default(),
        "direction": config.direction,
        "baseline_metric": scores.baseline,
        "best_metric": scores.best,
        "run_count": session.log.rows.len(),
        "goal": config.name,
    });
    let input_file = session.scratch_file();
    std::fs::write(&input_file, input.to_string()).with_context(|| format!("cannot write {}", input_file.display()))?;
    let command = format!("bash {script} < {}", shlex::try_quote(&input_file.to_string_lossy())?);
    let machine = session.mission.environment.machine.as_ref().context("this server cannot run commands")?;
    let step = NativeStep { name: format!("{stage} hook"), command: command.clone() };
    let runner = machine.native.runner(&session.mission.location(), &[step]);
    let runner = runner.map_err(|_| usage!("hooks run only if your user starts this server with --allow-native"))?;
    let job = CommandJob {
        command: &command,
        folder: &session.files.folder.path,
        variables: machine.environment.clone(),
        prefers_bash: true,
        access: None,
        timeout: TIMEOUT,
        listeners: [None, None],
    };
    let started = Instant::now();
    let CommandResult { ending, stdout, stderr, .. } = runner.run(job, &session.call.cancel)?;

    let (stdout, exit_code) = (stdout.text(), if let CommandEnding::Exited(code) = ending { Some(code) } else { None });
    let line = json!({
        "type": "hook",
        "stage": stage,
        "exit_code": exit_code,
        "duration_ms": started.elapsed().as_millis() as u64,
        "stdout_bytes": stdout.len().min(MAX_OUTPUT),
        "timed_out": ending == CommandEnding::TimedOut,
    });
    session.log.append(&session.files, line)?;
    let said = match ending {
        CommandEnding::TimedOut => format!("[{stage} hook timed out after {}s]", TIMEOUT.as_secs()),
        CommandEnding::Exited(0) => stdout,
        _ => format!("[{stage} hook exited {}]\n{}{stdout}", exit_code.unwrap_or(-1), stderr.text_tail(2048)),
    };
    Ok(text::clip(said.trim().to_owned(), MAX_OUTPUT))
}
