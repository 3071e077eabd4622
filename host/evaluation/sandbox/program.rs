//! Loads compiled code and links it to the host's imports, so that instances can start quickly.

use std::sync::{Arc, OnceLock};

use wasmtime::component::{self, Component, ComponentExportIndex};
use wasmtime::{Engine, Module, Precompiled};

use super::cache::CompiledCode;
use super::engine::{Engines, Linkers, PoolSlot};
use super::profiler::Profiler;
use super::{GuestStop, Outcome, StoreData};

/// How a program is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgramKind {
    /// A WASI preview 1 or preview 2 command, which runs once from start to end.
    Command,
    /// A component with functions to call.
    Component,
    /// A core module with functions to call.
    Module,
}

/// A compiled and linked guest, from which any number of instances can be made.
pub struct Program {
    pub kind: ProgramKind,
    engines: Arc<Engines>,
    code: CompiledCode,
    pooled: Option<LinkedProgram>,
    on_demand: OnceLock<Result<LinkedProgram, GuestStop>>,
}

/// A program that is linked for one engine and ready to instantiate.
#[derive(Clone)]
pub(super) enum LinkedProgram {
    Component(component::InstancePre<StoreData>),
    Module(wasmtime::InstancePre<StoreData>),
}

impl Program {
    pub(super) fn load(engines: &Arc<Engines>, code: CompiledCode) -> Result<Self, GuestStop> {
        // An error from the pooled engine is ignored. The on-demand engine then decides whether the program is valid.
        let pooled = engines.pooled.as_ref().and_then(|linkers| LinkedProgram::new(linkers, &code).ok());
        let pooled = pooled.filter(LinkedProgram::fits_slot);
        let mut program =
            Self { kind: ProgramKind::Command, engines: engines.clone(), code, pooled, on_demand: OnceLock::new() };
        program.kind = match program.any_linked()? {
            LinkedProgram::Component(linked) if run_export(linked.component()).is_none() => ProgramKind::Component,
            LinkedProgram::Module(linked) if linked.module().get_export("_start").is_none() => ProgramKind::Module,
            _ => ProgramKind::Command,
        };
        Ok(program)
    }

    /// Returns whether the program is a component that exports `name`.
    pub fn exports(&self, name: &str) -> bool {
        let Ok(LinkedProgram::Component(linked)) = self.any_linked() else { return false };
        linked.component().get_export_index(None, name).is_some()
    }

    /// Returns the linked code for a new instance, with a pool slot if one is free. Otherwise the instance is
    /// allocated on demand, and behaves the same.
    pub(super) fn reserve_instance(&self) -> Result<(LinkedProgram, Option<PoolSlot>), GuestStop> {
        if let Some(pooled) = &self.pooled
            && let Some(slot) = self.engines.take_slot()
        {
            return Ok((pooled.clone(), Some(slot)));
        }
        Ok((self.on_demand()?.clone(), None))
    }

    pub(super) fn profiler(&self) -> Option<Arc<Profiler>> {
        self.engines.profiler.clone()
    }

    fn any_linked(&self) -> Result<&LinkedProgram, GuestStop> {
        self.pooled.as_ref().map_or_else(|| self.on_demand(), Ok)
    }

    fn on_demand(&self) -> Result<&LinkedProgram, GuestStop> {
        let linked = self.on_demand.get_or_init(|| LinkedProgram::new(&self.engines.on_demand, &self.code));
        linked.as_ref().map_err(GuestStop::clone)
    }
}

impl LinkedProgram {
    fn new(linkers: &Linkers, code: &CompiledCode) -> Result<Self, GuestStop> {
        let path = code.path();
        let damaged = |error| GuestStop::Fault(format!("cannot load compiled code: {error:#}; try deleting the cache"));
        let unlinkable = |error| {
            GuestStop::from(Outcome::InvalidGuest.because(format!("needs an import that the sandbox lacks: {error:#}")))
        };
        if matches!(Engine::detect_precompiled_file(&path).map_err(damaged)?, Some(Precompiled::Component)) {
            // SAFETY: The file is our own compiler's output. It is in a private folder and is never modified.
            let component = unsafe { Component::deserialize_file(&linkers.engine, &path) }.map_err(damaged)?;
            Ok(Self::Component(linkers.components()?.instantiate_pre(&component).map_err(unlinkable)?))
        } else {
            // SAFETY: The file is our own compiler's output. It is in a private folder and is never modified.
            let module = unsafe { Module::deserialize_file(&linkers.engine, &path) }.map_err(damaged)?;
            Ok(Self::Module(linkers.modules()?.instantiate_pre(&module).map_err(unlinkable)?))
        }
    }

    pub fn engine(&self) -> &Engine {
        match self {
            Self::Component(linked) => linked.engine(),
            Self::Module(linked) => linked.module().engine(),
        }
    }

    fn fits_slot(&self) -> bool {
        match self {
            Self::Component(linked) => {
                linked.component().resources_required().is_some_and(|needs| PoolSlot::fits(&needs))
            }
            Self::Module(linked) => PoolSlot::fits(&linked.module().resources_required()),
        }
    }
}

/// Finds the entry point of a preview 2 command. Wasmtime matches any 0.2 release to this name.
pub(super) fn run_export(component: &Component) -> Option<ComponentExportIndex> {
    let interface = component.get_export_index(None, "wasi:cli/run@0.2.0")?;
    component.get_export_index(Some(&interface), "run")
}
