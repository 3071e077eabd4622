//! The smallest possible host that runs an evaluator and its candidate in fresh stores.
//!
//! It has fuel, epochs, canonical NaNs, and a pool that stays resident. It has no WASI, no limits on memory, no
//! separate stacks for guests, and no check on what they send.

use anyhow::{Context, Result};
use wasmtime::component::{
    Component, ComponentType, InstancePre, Lift, Linker, Lower, Resource, ResourceType, TypedFunc,
};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Store, StoreContextMut};

type Call = TypedFunc<(String, Vec<u8>), (Result<Vec<u8>, String>,)>;

struct Request;
struct Candidate;

#[derive(Default)]
struct State {
    seed: u64,
    candidate: Option<(Box<Store<State>>, Call)>,
}

#[derive(ComponentType, Lift)]
#[component(record)]
#[expect(dead_code, reason = "the interface has these fields")]
struct Limits {
    fuel: Option<u64>,
    memory: Option<u64>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Failure {
    kind: String,
    message: String,
}

#[derive(ComponentType, Lift)]
#[component(record)]
#[expect(dead_code, reason = "the interface has these fields")]
struct Verdict {
    pass: bool,
    score: Option<f64>,
    metrics: Vec<(String, f64)>,
    feedback: String,
    extra: Option<String>,
}

pub struct Bare(InstancePre<State>);

impl Bare {
    pub fn new(evaluator: &str, candidate: &str) -> Result<Self> {
        let mut pool = PoolingAllocationConfig::new();
        pool.total_memories(8).total_tables(16).total_stacks(0).total_gc_heaps(0);
        let resident = if PoolingAllocationConfig::is_pagemap_scan_available() { 4 << 20 } else { 64 << 10 };
        pool.linear_memory_keep_resident(resident).table_keep_resident(resident).pagemap_scan(Enabled::Auto);
        let mut config = Config::new();
        config
            .consume_fuel(true)
            .epoch_interruption(true)
            .cranelift_nan_canonicalization(true)
            .allocation_strategy(pool);
        let engine = Engine::new(&config)?;
        let candidate = link(&engine, candidate, |_| Ok(()))?;
        link(&engine, evaluator, |linker| define_imports(linker, candidate)).map(Self)
    }

    pub fn evaluate(&self, seed: u64) -> Result<bool> {
        let mut store = store(self.0.engine(), seed)?;
        let instance = self.0.instantiate(&mut store)?;
        let evaluate =
            instance.get_typed_func::<(Resource<Request>,), (Result<Verdict, String>,)>(&mut store, "evaluate")?;
        Ok(evaluate.call(&mut store, (Resource::new_own(0),))?.0.is_ok_and(|verdict| verdict.pass))
    }
}

fn store(engine: &Engine, seed: u64) -> wasmtime::Result<Store<State>> {
    let mut store = Store::new(engine, State { seed, candidate: None });
    store.set_epoch_deadline(1);
    store.set_fuel(u64::MAX).map(|()| store)
}

/// Links a guest to the imports that `define` adds. Every other import traps.
fn link(
    engine: &Engine,
    file: &str,
    define: impl FnOnce(&mut Linker<State>) -> wasmtime::Result<()>,
) -> Result<InstancePre<State>> {
    let component = Component::new(engine, std::fs::read(file).with_context(|| format!("cannot read {file}"))?)?;
    let mut linker = Linker::new(engine);
    define(&mut linker)?;
    linker.define_unknown_imports_as_traps(&component)?;
    Ok(linker.instantiate_pre(&component)?)
}

fn define_imports(linker: &mut Linker<State>, candidate: InstancePre<State>) -> wasmtime::Result<()> {
    type Context<'a> = StoreContextMut<'a, State>;
    linker.root().resource("request", ResourceType::host::<Request>(), |_, _| Ok(()))?;
    let mut judging = linker.instance("wasmeval:guest/judging@0.1.0")?;
    judging.resource("request", ResourceType::host::<Request>(), |_, _| Ok(()))?;
    judging
        .func_wrap("[method]request.seed", |it: Context<'_>, _: (Resource<Request>,)| Ok(((0u64, it.data().seed),)))?;
    for (getter, text) in [("[method]request.params", "{}"), ("[method]request.split", "search")] {
        judging.func_wrap(getter, move |_: Context<'_>, _: (Resource<Request>,)| Ok((text,)))?;
    }

    let mut candidates = linker.instance("wasmeval:guest/candidates@0.1.0")?;
    candidates.resource("instance", ResourceType::host::<Candidate>(), |_, _| Ok(()))?;
    candidates.func_wrap("[constructor]instance", move |mut it: Context<'_>, _: (Limits,)| {
        let mut store = store(candidate.engine(), 0)?;
        let call = candidate.instantiate(&mut store)?.get_typed_func(&mut store, "call")?;
        it.data_mut().candidate = Some((Box::new(store), call));
        Ok((Resource::<Candidate>::new_own(0),))
    })?;
    candidates.func_wrap(
        "[method]instance.call",
        |mut it: Context<'_>, (_, function, input): (Resource<Candidate>, String, Vec<u8>)| {
            let (store, call) = it.data_mut().candidate.as_mut().ok_or_else(|| wasmtime::Error::msg("no candidate"))?;
            let (reply,) = call.call(&mut **store, (function, input))?;
            Ok((reply.map_err(|message| Failure { kind: "error".into(), message }),))
        },
    )
}
