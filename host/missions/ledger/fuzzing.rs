//! The fuzz target for reading a ledger.

use super::{History, file};

/// A valid ledger without its checksums, as a starting input for the fuzzer.
pub const SEED: &str = concat!(
    r#"{"type":"ledger","version":1,"mission":""}"#,
    "\n",
    r#"{"type":"segment","number":0,"time":"2026-01-01T00:00:00.000Z","branch":"b","folder":"f","reason":"","direction":"lower","inputs":{}}"#,
    "\n",
    r#"{"type":"experiment","number":0,"segment":0,"run":"f","iteration":0,"time":"2026-01-01T00:00:00.000Z","description":"","#,
    r#""tree":"4b825dc642cb6eb9a060e54bf8d69288fbee4904","attempt":"4b825dc642cb6eb9a060e54bf8d69288fbee4904","#,
    r#""attempt_ref":"r","decision":"baseline","reason":"","effect":{}}"#,
    "\n",
    r#"{"type":"done"}"#,
);

/// Reads `bytes` as a ledger twice: as they are, and with correct checksums added, as a forger would add them. Checks
/// that a ledger which loads can be replayed, and that cutting off its end loses only the last line.
pub fn ledger(bytes: &[u8]) {
    let mut sum = String::new();
    let summed = String::from_utf8_lossy(bytes)
        .lines()
        .map(|line| file::finish_line(line.strip_suffix('}').unwrap_or(line), &mut sum))
        .collect::<String>();
    let folder = tempfile::tempdir().expect("a temporary folder");
    let read = |contents: &[u8]| {
        std::fs::write(folder.path().join(file::FILE), contents).expect("a temporary file");
        History::read_folder(folder.path().to_owned())
    };
    drop(read(bytes));
    if let Ok(whole) = read(summed.as_bytes()) {
        whole.replay(|record| Ok(serde_json::to_string(&record).map(drop)?)).expect("what was read can be read again");
        let cut = read(&summed.as_bytes()[..summed.len().saturating_sub(2)]).expect("a torn line is no damage");
        assert!(whole.state.experiments - cut.state.experiments <= 1);
    } else {
        assert_ne!(bytes, SEED.as_bytes());
    }
}
