//! Both WASI previews, as thin layers over the in-memory [`super::system`].
//!
//! `wasmtime-wasi` is not used, because it has no virtual file system, sleeps on real timers and charges no fuel,
//! and its preview 1 cannot be redirected at all. The adapter from preview 1 to 2 is not used here either, because
//! it loses exit codes and spends the guest's fuel and memory.
//!
//! Our layers never block, so they need no async runtime. They also have no code that could reach a real file or
//! socket.

pub mod preview1;
pub mod preview2;
