//! Holds an instance's memories, tables and GC heap under one limit.
//!
//! Wasmtime's own limiter caps each memory apart, and no table.

use std::sync::Arc;

use wasmtime::ResourceLimiter;

use super::limits::MAX_TABLE_ELEMENTS;
use super::{GuestStop, UsageAccount};

/// The same on every platform, so that costs are.
const BYTES_PER_TABLE_ELEMENT: u64 = 8;

pub struct MemoryLimiter {
    account: Arc<UsageAccount>,
    pub limit: u64,
    pub held: u64,
    /// A guest that is refused memory tends to die of something that looks unrelated.
    pub refused: bool,
}

impl MemoryLimiter {
    pub fn new(account: Arc<UsageAccount>, limit: u64) -> Self {
        Self { account, limit, held: 0, refused: false }
    }

    fn grow(&mut self, bytes: u64, within_maximum: bool) -> bool {
        let granted = within_maximum && bytes <= self.limit - self.held && self.account.take_memory(bytes);
        if granted {
            self.held += bytes;
        } else {
            self.refused = true;
        }
        granted
    }

    fn grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        if is_from_the_system(&error) {
            return Err(GuestStop::fault(error.context("the machine has no memory for the guest")).into());
        }
        self.refused = true;
        Ok(())
    }
}

/// Whether the operating system refused, which is no fault of the guest.
pub fn is_from_the_system(error: &wasmtime::Error) -> bool {
    error.is::<wasmtime::OutOfMemory>()
        || error.chain().any(|cause| cause.is::<std::io::Error>() || cause.is::<rustix::io::Errno>())
}

impl ResourceLimiter for MemoryLimiter {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        let within_maximum = maximum.is_none_or(|maximum| desired <= maximum);
        Ok(self.grow(desired.saturating_sub(current) as u64, within_maximum))
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        let within_maximum = desired <= maximum.unwrap_or(usize::MAX).min(MAX_TABLE_ELEMENTS);
        let bytes = (desired.saturating_sub(current) as u64).saturating_mul(BYTES_PER_TABLE_ELEMENT);
        Ok(self.grow(bytes, within_maximum))
    }

    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        self.grow_failed(error)
    }

    fn table_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        self.grow_failed(error)
    }

    // Even empty, each of these takes host memory or gigabytes of address space.
    fn instances(&self) -> usize {
        200
    }

    fn tables(&self) -> usize {
        200
    }

    fn memories(&self) -> usize {
        32
    }
}

impl Drop for MemoryLimiter {
    fn drop(&mut self) {
        self.account.return_memory(self.held);
    }
}
