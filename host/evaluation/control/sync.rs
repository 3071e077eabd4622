//! Locks between threads.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No update under our locks can be left half done, so a poisoned one is still sound.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
