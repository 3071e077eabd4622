//! The file beside a batch's results that records what each was judged with.
//!
//! A seal is a digest of a result's text and of all its inputs, so it vouches for nothing else. Seals
//! have one length, and each has the place of its result. They are not in the results themselves, whose
//! format for HumanEval is not ours.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use evaluation::evaluate::Evaluation;
use evaluation::files::output;
use evaluation::files::stored::unwritable;
use evaluation::guest::Guest;
use evaluation::guest::runtime::Runtime;
use evaluation::sandbox::{self, Limits};
use evaluation::values::digest::Digest;
use serde_json::json;

const HEADER: &str = "wasmeval-batch-inputs-1\n";
const SEAL_LENGTH: usize = 64;

/// A seal has a line to itself. Where there is no file, no result has one.
pub struct InputDigests(Option<File>);

/// A result of an earlier batch.
pub struct EarlierResult {
    pub result: String,
    seal: Digest,
}

impl EarlierResult {
    pub fn holds_for(&self, inputs: Digest) -> bool {
        seal(&self.result, inputs) == self.seal
    }
}

impl InputDigests {
    pub fn read(results: &Path) -> Result<Self> {
        Ok(Self(path_beside(results)?.and_then(|path| File::open(path).ok())))
    }

    /// None for results that have no path of their own, such as a deleted file behind `/dev/stdout`.
    pub fn write(results: &Path) -> Result<Option<Self>> {
        let Some(path) = path_beside(results)? else { return Ok(None) };
        let file = File::options().write(true).create(true).truncate(false).open(&path);
        let file = file.and_then(|file| file.write_all_at(HEADER.as_bytes(), 0).map(|()| file));
        Ok(Some(Self(Some(file.map_err(|error| unwritable(&path, &error))?))))
    }

    pub fn has(&self, place: u64) -> bool {
        self.get(place).is_some()
    }

    /// The line of results at `place`, with its seal if it has one.
    pub fn pair(&self, place: u64, line: &[u8]) -> Option<EarlierResult> {
        Some(EarlierResult { seal: self.get(place)?, result: str::from_utf8(line).ok()?.trim_end().to_owned() })
    }

    pub fn set(&self, place: u64, result: &str, inputs: Digest) -> Result<()> {
        let line = format!("{}\n", seal(result, inputs));
        let written = self.0.iter().try_for_each(|file| file.write_all_at(line.as_bytes(), offset(place)));
        written.context("cannot write the file `.inputs` beside the results")
    }

    fn get(&self, place: u64) -> Option<Digest> {
        let mut hex = [0; SEAL_LENGTH];
        self.0.as_ref()?.read_exact_at(&mut hex, offset(place)).ok()?;
        str::from_utf8(&hex).ok()?.parse().ok()
    }
}

/// A digest of all that an evaluation's report follows from, and of the `label` that its result repeats.
pub fn inputs_of(label: &str, evaluation: &Evaluation) -> Digest {
    static HOST: LazyLock<String> =
        LazyLock::new(|| Runtime::ALL.map(Runtime::version).join(" ") + &sandbox::identity());
    let Evaluation { evaluator, candidate, data, params, seed, metric, limits, candidate_limits, .. } = evaluation;
    let guests = [evaluator, candidate].map(|Guest { entry, runner, .. }| json!([entry, runner]));
    let limits = [limits, candidate_limits].map(|Limits { fuel, memory, timeout, compile_timeout, .. }| {
        json!([fuel, memory, timeout.as_secs_f64(), compile_timeout.as_secs_f64()])
    });
    let settings = json!([guests, params, seed.to_string(), metric, limits]).to_string();
    let trees = [&evaluator.files, &evaluator.packages, &candidate.files, &candidate.packages, &data.0];
    let trees = trees.map(|tree| tree.digest().0);
    Digest::of_parts([HOST.as_bytes(), label.as_bytes(), settings.as_bytes(), trees.as_flattened()])
}

fn seal(result: &str, inputs: Digest) -> Digest {
    Digest::of_parts([result.as_bytes(), &inputs.0])
}

fn offset(place: u64) -> u64 {
    HEADER.len() as u64 + place * (SEAL_LENGTH as u64 + 1)
}

fn path_beside(results: &Path) -> Result<Option<PathBuf>> {
    let Ok(path) = results.canonicalize().map(|path| path.with_added_extension("inputs")) else { return Ok(None) };
    output::require_replaceable(&path, "a batch's record of its inputs", |file| output::starts_with(file, HEADER))?;
    Ok(Some(path))
}
