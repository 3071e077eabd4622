//! The `proposing` interface, and the call of a mutator's `propose`.

use wasmtime::component::{ComponentType, Lift, LinkerInstance, Lower, Resource, ResourceType};

use super::{define, give, halves};
use crate::sandbox::{Instance, Meter, Peer, State, Stop};
use crate::tree::Tree;

/// What a mutator is told. `wit/proposing.wit` describes each field.
pub struct Context {
    pub seed: u128,
    pub params: String,
    pub goal: String,
    pub direction: &'static str,
    pub iteration: u64,
    pub files: Tree,
    pub parent: String,
    pub history: String,
}

impl Peer for Context {
    fn exchange(&mut self, _line: &[u8], _meter: &mut Meter) -> Result<Vec<u8>, Stop> {
        Ok(br#"{"error":"invalid_guest","message":"a mutator cannot call the candidate"}"#.to_vec())
    }
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct File {
    path: String,
    contents: Vec<u8>,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct Change {
    pub path: String,
    /// None deletes the file.
    pub contents: Option<Vec<u8>>,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct Proposal {
    pub description: String,
    pub changes: Vec<Change>,
    #[component(name = "extra")]
    _extra: Option<String>,
}

impl Proposal {
    pub fn new(description: String, changes: Vec<Change>) -> Self {
        Self { description, changes, _extra: None }
    }
}

type This = (Resource<Context>,);

pub fn link(interface: &mut LinkerInstance<'_, State>) -> wasmtime::Result<()> {
    interface.resource("context", ResourceType::host::<Context>(), |_, _| Ok(()))?;
    define(interface, "[method]context.seed", |context: &mut Context, _, _: This| Ok((halves(context.seed),)))?;
    define(interface, "[method]context.iteration", |context: &mut Context, _, _: This| Ok((context.iteration,)))?;
    define(interface, "[method]context.params", |context: &mut Context, meter, _: This| give(meter, &context.params))?;
    define(interface, "[method]context.goal", |context: &mut Context, meter, _: This| give(meter, &context.goal))?;
    define(interface, "[method]context.direction", |context: &mut Context, meter, _: This| {
        give(meter, context.direction)
    })?;
    define(interface, "[method]context.parent", |context: &mut Context, meter, _: This| give(meter, &context.parent))?;
    define(interface, "[method]context.history", |context: &mut Context, meter, _: This| {
        give(meter, &context.history)
    })?;
    define(interface, "[method]context.files", |context: &mut Context, meter, _: This| {
        let files =
            context.files.files().into_iter().map(|(path, blob)| File { path, contents: blob.bytes().to_vec() });
        let files: Vec<File> = files.collect();
        meter.charge_bytes(files.iter().map(|file| file.path.len() + file.contents.len()).sum());
        Ok((files,))
    })
}

pub fn propose(mutator: &mut Instance) -> Result<Proposal, Stop> {
    let function = mutator.function::<This, (Result<Proposal, String>,)>("propose")?;
    let (proposal,) = mutator.call(function, (Resource::new_own(0),))?;
    proposal.map_err(|message| mutator.fail(message).into())
}
