//! A request to stop, which running guests notice within milliseconds.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Stops the work that holds a clone of it.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Asks the work to stop. This cannot be undone.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`Cancel::cancel`] was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// The flag itself, for a signal handler to set.
    #[doc(hidden)]
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.0.clone()
    }
}
