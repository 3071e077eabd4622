//! Locks between threads.

use std::sync::mpsc::{Receiver, TryRecvError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// No update under our locks can be left half done, so a poisoned one is still sound.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// To wake a thread can take as long as a fast evaluation, so one stays awake for about that long.
const STAY_AWAKE: Duration = Duration::from_micros(500);

/// The next message. None if the senders are gone, or `deadline` comes first.
pub fn receive<T>(channel: &Receiver<T>, deadline: Option<Instant>) -> Option<T> {
    let started = Instant::now();
    while started.elapsed() < STAY_AWAKE {
        match channel.try_recv() {
            Err(TryRecvError::Empty) => std::thread::yield_now(),
            received => return received.ok(),
        }
    }
    match deadline {
        Some(deadline) => channel.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok(),
        None => channel.recv().ok(),
    }
}
