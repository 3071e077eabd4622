//! The mission's lock. The kernel releases it when its process dies, so it is never stale.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use evaluation::control::error::ErrorKind;
use evaluation::values::text;

/// How long to wait for the lock. This outlasts a `status` command, which takes the lock briefly to test it.
const LOCK_TIMEOUT: Duration = Duration::from_millis(200);

/// The exclusive right to change a mission, held until this value is dropped.
pub struct MissionLock(File);

impl MissionLock {
    pub fn take(folder: &Path, mission: &str, purpose: &str) -> Result<Self> {
        let path = folder.join("lock");
        let cannot_lock = || format!("cannot lock {}", path.display());
        let mut file =
            File::options().create(true).write(true).truncate(false).open(&path).with_context(cannot_lock)?;
        let started = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(error).with_context(cannot_lock),
                Err(TryLockError::WouldBlock) if started.elapsed() < LOCK_TIMEOUT => {
                    std::thread::sleep(Duration::from_millis(5));
                }
                Err(TryLockError::WouldBlock) => {
                    let holder = text::one_line(&fs::read_to_string(&path).unwrap_or_default(), 80);
                    let message = format!(
                        "the mission {mission} is busy with {holder}; wait, or stop a run with `wasmeval cancel`"
                    );
                    return Err(ErrorKind::Busy.error(message));
                }
            }
        }
        // The note only tells others who holds the lock, so failing to write it, as on a full disk, is no error.
        let _ = file.set_len(0).and_then(|()| write!(file, "{purpose} (process {})", std::process::id()));
        Ok(Self(file))
    }

    pub fn is_held(folder: &Path) -> bool {
        File::open(folder.join("lock"))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

impl Drop for MissionLock {
    fn drop(&mut self) {
        // Closing the file would not release the lock while a child that is being started shares the descriptor.
        let _ = self.0.unlock();
    }
}
