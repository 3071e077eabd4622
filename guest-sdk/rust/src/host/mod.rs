//! The host's services: the real imports in WebAssembly, and an imitation in native tests.

#[cfg(target_family = "wasm")]
pub mod bindings;
#[cfg(target_family = "wasm")]
pub mod exports;
#[cfg(target_family = "wasm")]
mod imports;
#[cfg(not(target_family = "wasm"))]
mod native;

#[cfg(target_family = "wasm")]
pub use imports::*;
#[cfg(not(target_family = "wasm"))]
pub use native::*;
