//! Spreads work over threads, and hands the results back in order.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError};

use anyhow::Result;

use crate::control::sync::lock;

/// How far each worker may run ahead of a slow item. This bounds the results held in memory.
const LEAD_PER_JOB: usize = 64;

/// The state that workers share in order to deliver their results in order.
struct OrderedDelivery<O, D> {
    deliver: D,
    next: usize,
    /// The results that are finished, but wait for an earlier one.
    waiting: BTreeMap<usize, O>,
    error: Option<anyhow::Error>,
    ended: bool,
}

/// Runs `work` on each item, using `jobs` threads. `deliver` receives the results in the order of the items, as
/// soon as they are ready. The first error from `deliver` ends the work.
///
/// Each worker fetches its own items and delivers results itself, so no thread has to be woken for each item.
pub fn in_order<I, O: Send>(
    jobs: usize,
    items: impl Iterator<Item = I> + Send,
    work: impl Fn(I) -> O + Sync,
    deliver: impl FnMut(O) -> Result<()> + Send,
) -> Result<()> {
    let items = Mutex::new(items.fuse().enumerate());
    let delivery =
        Mutex::new(OrderedDelivery { deliver, next: 0, waiting: BTreeMap::new(), error: None, ended: false });
    let moved_on = Condvar::new();
    let worker = || {
        // If this worker panics, the other workers must not wait for its result.
        let _guard = OnPanic(|| {
            lock(&delivery).ended = true;
            moved_on.notify_all();
        });
        loop {
            let Some((index, item)) = lock(&items).next() else { return };
            let output = work(item);
            let mut state = lock(&delivery);
            let was_full = state.waiting.len() >= jobs * LEAD_PER_JOB;
            state.waiting.insert(index, output);
            state.deliver_ready();
            if was_full || state.ended {
                moved_on.notify_all();
            }
            let is_full =
                |state: &mut OrderedDelivery<O, _>| !state.ended && state.waiting.len() >= jobs * LEAD_PER_JOB;
            if moved_on.wait_while(state, is_full).unwrap_or_else(PoisonError::into_inner).ended {
                return;
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..jobs {
            scope.spawn(worker);
        }
        worker();
    });
    lock(&delivery).error.take().map_or(Ok(()), Err)
}

impl<O, D: FnMut(O) -> Result<()>> OrderedDelivery<O, D> {
    fn deliver_ready(&mut self) {
        while !self.ended
            && let Some(output) = self.waiting.remove(&self.next)
        {
            self.next += 1;
            self.error = (self.deliver)(output).err();
            self.ended = self.error.is_some();
        }
    }
}

/// A guard that calls its function if it is dropped during a panic.
struct OnPanic<F: Fn()>(F);

impl<F: Fn()> Drop for OnPanic<F> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            (self.0)();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_item_keeps_its_place() {
        let mut delivered = Vec::new();
        let work = |item: u64| {
            std::thread::sleep(std::time::Duration::from_millis(if item.is_multiple_of(700) { 30 } else { 0 }));
            item
        };
        in_order(4, 0..2000, work, |item| {
            delivered.push(item);
            Ok(())
        })
        .unwrap();
        assert_eq!(delivered, (0..2000).collect::<Vec<_>>());
    }

    #[test]
    fn an_error_ends_endless_work() {
        let result =
            in_order(3, 0.., |item: u64| item, |item| if item < 10 { Ok(()) } else { anyhow::bail!("at {item}") });
        assert_eq!(result.unwrap_err().to_string(), "at 10");
    }
}
