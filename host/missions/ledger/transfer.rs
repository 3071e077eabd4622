//! Exports a mission's history as one file and imports it, so that a colleague can verify it in another clone.
//!
//! An imported ledger is kept beside the mission's own and is only ever read. So it cannot set a
//! best, move a ref or touch a file, whatever it says. The same holds for another tool's log.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evaluation::control::error::usage;
use evaluation::files::archive;
use evaluation::files::stored::{read_if_there, write_record};

use super::{History, LedgerDamage, LedgerWriter, Record, file};
use crate::git::{ObjectId, Repo};

const FORMAT: &str = "wasmeval-history-1";
const PACK: &str = "attempts.pack";
const IMPORTED: &str = "imported";
const IMPORTED_LOG: &str = "imported-log.json";

impl History {
    /// Writes the ledger and all attempts to `file`. Returns the number of experiments.
    pub fn export(&self, repo: &Repo, file: &Path) -> Result<u64> {
        if self.state.experiments == 0 {
            return Err(usage!("there are no experiments to export; `wasmeval try` or `wasmeval run` makes the first"));
        }
        archive::require_replaceable(file, FORMAT)?;
        let pack = repo.pack(&self.attempts()?).context("an attempt is missing from the repository")?;
        let mut ledger = fs::read(&self.ledger.path)?;
        ledger.truncate(self.ledger.end.offset as usize);
        archive::write(file, FORMAT, [(file::FILE.to_owned(), ledger), (PACK.to_owned(), pack)])?;
        Ok(self.state.experiments)
    }

    /// Reads the most recently imported history, if there is one.
    pub fn imported(&self) -> Result<Option<Self>> {
        let folder = self.folder.join(IMPORTED);
        folder.join(file::FILE).exists().then(|| Self::read_folder(folder)).transpose()
    }

    /// Returns the path and the contents of the log that [`LedgerWriter::import_log`] stored, if there is one.
    pub fn imported_log(&self) -> Result<Option<(PathBuf, Vec<u8>)>> {
        let path = self.folder.join(IMPORTED_LOG);
        Ok(read_if_there(&path)?.map(|bytes| (path, bytes)))
    }

    /// Returns whether an exported history was imported more recently than any other tool's log.
    pub fn imported_an_export_last(&self) -> bool {
        let changed = |path: PathBuf| path.metadata().and_then(|file| file.modified()).ok();
        changed(self.folder.join(IMPORTED).join(file::FILE)) > changed(self.folder.join(IMPORTED_LOG))
    }

    /// Returns whether a file starts with zstd's magic number, as every export does.
    pub fn is_export(file: &Path) -> bool {
        let mut start = [0; 4];
        let is_read = file.is_file() && fs::File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok();
        is_read && u32::from_le_bytes(start) == zstd::zstd_safe::MAGICNUMBER
    }

    /// Returns the latest attempt of each ref. The ref's other attempts are ancestors of that one.
    fn attempts(&self) -> Result<Vec<ObjectId>> {
        let mut tips = BTreeMap::new();
        self.replay(|record| {
            if let Record::Experiment(experiment) = record {
                tips.insert(experiment.attempt_ref, experiment.attempt);
            }
            Ok(())
        })?;
        Ok(tips.into_values().collect())
    }
}

impl LedgerWriter {
    /// Stores another tool's log, replacing any that was stored before.
    pub fn import_log(&self, log: &[u8]) -> Result<()> {
        write_record(&self.history.folder.join(IMPORTED_LOG), log)
    }

    /// Imports the export in `file`, replacing any earlier import. Returns its number of experiments.
    pub fn import(&self, repo: &Repo, mission: &str, file: &Path) -> Result<u64> {
        let mut entries = archive::read(file, FORMAT, "wasmeval export")?;
        let refusal = |why: String| usage!("{} cannot be imported: {why}; ask for a new export", file.display());
        let mut entry = |name: &str| entries.remove(name).ok_or_else(|| refusal(format!("it has no {name}")));
        let (ledger, pack) = (entry(file::FILE)?, entry(PACK)?);

        let temp = tempfile::tempdir_in(&self.history.folder)?;
        fs::write(temp.path().join(file::FILE), ledger)?;
        let imported = History::read_folder(temp.path().to_owned()).map_err(|error| {
            match error.downcast_ref::<LedgerDamage>() {
                Some(damage) => refusal(format!("its ledger is damaged at line {}", damage.line)),
                None => error,
            }
        })?;
        let attempts = imported.attempts()?;
        let root_commit = repo.unpack(&pack).and_then(|()| {
            repo.commit_tree(repo.store(&Default::default())?, &attempts, "The attempts of an imported history\n")
        });
        let root_commit = root_commit.map_err(|error| refusal(format!("its attempts are damaged ({error})")))?;
        repo.keep_alive(&format!("refs/wasmeval/{mission}/{IMPORTED}"), root_commit)?;

        let folder = self.history.folder.join(IMPORTED);
        fs::create_dir_all(&folder)?;
        fs::rename(temp.path().join(file::FILE), folder.join(file::FILE))?;
        Ok(imported.state.experiments)
    }
}
