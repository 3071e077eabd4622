//! WASI, implemented over [`super::system`].
//!
//! `wasmtime-wasi` has no virtual file system, sleeps on real timers and charges no fuel, and its
//! preview 1 cannot be redirected at all. The adapter from preview 1 to 2 loses exit codes and
//! spends the guest's fuel and memory. So both previews are thin layers of our own.

pub mod preview1;
pub mod preview2;
