//! Runs WebAssembly under limits, on a private and repeatable imitation of a machine.
//!
//! The sandbox knows nothing of evaluators or candidates. It turns bytes into a [`Program`], and a
//! program into an [`Instance`] that can be called.

mod account;
mod cache;
pub mod compiler;
pub mod embedding;
mod engine;
mod fuel;
pub mod fuzzing;
mod instance;
mod limits;
mod memory;
mod profiler;
mod program;
mod snapshot;
mod stop;
mod store_data;
mod system;
mod typed;
mod wasi;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub use account::UsageAccount;
use anyhow::Context;
pub use engine::{AddImports, identity};
pub use instance::{Instance, InstanceSetup, InstanceUsage};
pub use limits::{Limits, MAX_MESSAGE};
pub use profiler::{MAX_FRAMES, ProfileData};
pub use program::{Program, ProgramKind};
pub use stop::{GuestFailure, GuestStop, Outcome};
pub use store_data::{Attachment, FuelMeter, StoreData, metered};
pub use system::{CapturedOutput, RandomKey};

use crate::control::cancel::Cancel;
use crate::control::sync::lock;
use crate::files::tree::Blob;
use crate::values::digest::Digest;

/// How many linked programs stay in memory. Each holds a mapping and an open file.
const LOADED_PROGRAMS: usize = 64;

type ProgramCell = Arc<Mutex<Option<Arc<Program>>>>;

pub struct Sandbox {
    engines: Arc<engine::Engines>,
    cache: cache::CompileCache,
    loaded: Mutex<HashMap<Digest, ProgramCell>>,
}

pub struct SandboxOptions {
    /// Where compiled code is kept.
    pub cache: PathBuf,
    /// The `wasmeval` program, which compiles in a process of its own.
    pub compiler: PathBuf,
    /// How many evaluations the pool of instances is sized for. Further ones are only slower.
    pub jobs: usize,
    pub extension: AddImports,
}

impl Sandbox {
    pub fn new(options: SandboxOptions) -> anyhow::Result<Self> {
        let engines = Arc::new(engine::Engines::new(options.jobs, options.extension)?);
        let compiler = compiler::Compiler { program: options.compiler, layout: engines.layout };
        let cache = cache::CompileCache::new(options.cache, engines.compatibility(), compiler);
        Ok(Self { engines, cache, loaded: Mutex::default() })
    }

    /// Lends `work` a sandbox that notes where its guests burn fuel. Their code is not kept.
    pub fn profiling<T>(&self, work: impl FnOnce(&Self) -> T) -> anyhow::Result<(T, ProfileData)> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let profiler = Arc::new(profiler::Profiler::new());
        let engines = Arc::new(self.engines.probed(profiler.clone())?);
        let cache = self.cache.for_engines(folder.path().into(), &engines);
        let result = work(&Self { engines, cache, loaded: Mutex::default() });
        Ok((result, profiler.findings()))
    }

    /// The program that was compiled from WebAssembly with this digest, if the cache still has it.
    pub fn load_cached(&self, wasm: Digest) -> Result<Option<Arc<Program>>, GuestStop> {
        self.cache.lookup(wasm)?.map(|artifact| Program::load(&self.engines, artifact).map(Arc::new)).transpose()
    }

    /// Compiles and links `wasm`, binary or text, unless that was done before.
    pub fn load(&self, wasm: &Blob, limits: &Limits, cancel: &Cancel) -> Result<Arc<Program>, GuestStop> {
        let cell = {
            let mut loaded = lock(&self.loaded);
            if loaded.len() >= LOADED_PROGRAMS && !loaded.contains_key(&wasm.digest()) {
                loaded.clear();
            }
            loaded.entry(wasm.digest()).or_default().clone()
        };
        // Held while compiling, so that workers who want the same program wait for one compiler.
        let mut cell = lock(&cell);
        if let Some(program) = &*cell {
            return Ok(program.clone());
        }
        let artifact = self.cache.artifact(wasm, limits.compile_timeout, cancel)?;
        let program = Program::load(&self.engines, artifact)?;
        Ok(cell.insert(Arc::new(program)).clone())
    }
}
