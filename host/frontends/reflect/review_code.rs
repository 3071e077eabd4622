//! Runs and versions `reflect.py`, the guest that chooses turns, builds the review's prompt and renders the rules. The
//! model may edit this code.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use evaluation::evaluate::{Data, Report};
use evaluation::files::stored::write_record;
use evaluation::files::tree::{Blob, Tree};
use evaluation::values::time::Time;
use missions::measure::unrecorded;
use missions::policy::why_not_a_pass;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::versioned_file::VersionedFile;
use super::{AgentMemory, ReflectContext};

const NAME: &str = "code";
pub const FILE: &str = "reflect.py";
const BACKUP: &str = "reflect.original.py";
const ORIGINAL: &str = include_str!("../../../templates/reflect/reflect.py");
const EVALUATOR: &str = include_str!("../../../templates/reflect/evaluate.py");
const SETTINGS: &str = "\
name = \"code\"
evaluator = \"evaluate.py\"
candidate = \"reflect.py\"
data = \"failures\"
keep.policy = \"pass_only\"
limits.candidate = { fuel = 2e9, memory = \"128MiB\" }
";

/// How many inputs that broke a version are kept. Every later edit is tested on them.
const FAILURES: usize = 16;

/// `reflect.py`, the sandboxed script that prepares each review of a chat and renders the learnt rules. The model may
/// edit it, so its earlier versions are kept, and a version that fails is rolled back.
pub struct ReviewScript {
    pub file: VersionedFile,
    /// A message for each rollback since the code was opened, with its reason.
    pub rollbacks: Vec<String>,
}

impl ReviewScript {
    /// Returns the code's file for reading only, or `None` if it has not been set up.
    pub fn find(memory: &AgentMemory) -> Result<Option<VersionedFile>> {
        VersionedFile::find(memory, NAME, FILE)
    }

    /// Sets up the code if necessary, and judges any edit that was made to its file by hand.
    pub(super) fn open(context: ReflectContext<'_>) -> Result<Self> {
        let backup = context.memory.path(BACKUP);
        if !backup.exists() {
            write_record(&backup, ORIGINAL.as_bytes())?;
        }
        let judge_files =
            [("wasmeval.toml", SETTINGS.as_bytes()), ("evaluate.py", EVALUATOR.as_bytes()), ("failures/.keep", b"")];
        let file = VersionedFile::open(context, NAME, (FILE, ORIGINAL), &judge_files)?;
        if let Some(edit) = file.unjudged_edit()?
            && let Err(reason) = file.propose(context, &edit, "An edit that was found in the file")?
        {
            (context.notify)(&format!("an edit of {} was stored and undone: {reason}", file.path.display()));
        }
        Ok(Self { file, rollbacks: Vec::new() })
    }

    /// Calls a function of the live code. If the call fails, it rolls back to the latest version that handles this
    /// input, and calls that version.
    pub(super) fn call<T: DeserializeOwned>(
        &mut self,
        context: ReflectContext<'_>,
        function: &str,
        arguments: Value,
    ) -> Result<T> {
        let case = json!([function, arguments]).to_string();
        let mut report = self.evaluate(context, &case)?;
        if !report.pass {
            let why = why_not_a_pass(&report);
            self.remember_failure(context, &case)?;
            let restored = self.restore(context, &why)?;
            let rollback = format!("{FILE} was rolled back to {restored}, because in {function} {why}");
            (context.notify)(&rollback);
            self.rollbacks.push(rollback);
            report = self.evaluate(context, &case)?;
        }
        Ok(serde_json::from_value(report.extra.remove("output").unwrap_or_default())?)
    }

    fn evaluate(&self, context: ReflectContext<'_>, case: &str) -> Result<Report> {
        unrecorded::evaluate(&self.file.mission, context.host, context.cancel, |mut evaluation| {
            evaluation.data = Data(Tree::default().with_file("live.json", Blob::new(case)));
            Ok((evaluation, true))
        })
    }

    fn remember_failure(&self, context: ReflectContext<'_>, case: &str) -> Result<()> {
        let folder = context.memory.path(NAME).join("failures");
        let digest = Blob::new(case).digest().to_string();
        write_record(&folder.join(format!("{}-{digest:.8}.json", Time::now().compact())), case.as_bytes())?;
        let files = fs::read_dir(&folder)?.flatten().map(|entry| entry.path());
        let mut files: Vec<PathBuf> = files.filter(|path| path.extension().is_some_and(|it| it == "json")).collect();
        files.sort();
        Ok(files.iter().rev().skip(FAILURES).try_for_each(fs::remove_file)?)
    }

    /// Proposes the earlier versions, latest first, and finally the original that wasmeval ships. Returns the name of
    /// the first that passes.
    fn restore(&self, context: ReflectContext<'_>, why: &str) -> Result<String> {
        let mut tried = vec![self.file.live()?];
        for version in self.file.versions()?.iter().rev().map(Some).chain([None]) {
            let name = version.map_or("the original".into(), |version| format!("version {}", version.number));
            let contents = version.map_or(Ok(ORIGINAL.into()), |version| self.file.read(version))?;
            if !tried.contains(&contents) {
                if self.file.propose(context, &contents, &format!("Roll back to {name}, because {why}"))?.is_ok() {
                    return Ok(name);
                }
                tried.push(contents);
            }
        }
        anyhow::bail!("no version of {} can go on, since {why}", self.file.path.display())
    }
}
