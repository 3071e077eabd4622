//! Implements the WIT interface `proposing`, and calls the `propose` export of a mutator that is a component.

use wasmtime::component::{ComponentType, Lift, LinkerInstance, Lower, Resource, ResourceType};

use super::{define, return_text, split_seed};
use crate::files::tree::Tree;
use crate::sandbox::{Attachment, FuelMeter, GuestStop, Instance, StoreData};

/// The inputs that a mutator is given. `wit/proposing.wit` describes each field.
pub struct MutatorContext {
    pub seed: u128,
    pub params: String,
    pub goal: String,
    pub direction: &'static str,
    pub iteration: u64,
    pub files: Tree,
    pub parent: String,
    pub history: String,
}

impl Attachment for MutatorContext {
    fn exchange(&mut self, _line: &[u8], _meter: &mut FuelMeter) -> Result<Vec<u8>, GuestStop> {
        Ok(br#"{"error":"invalid_guest","message":"a mutator cannot call the candidate"}"#.to_vec())
    }
}

/// One file of the candidate, as a mutator receives it.
#[derive(ComponentType, Lower)]
#[component(record)]
struct WitFile {
    path: String,
    contents: Vec<u8>,
}

/// A mutator's change to one file.
#[derive(ComponentType, Lift)]
#[component(record)]
pub struct FileChange {
    pub path: String,
    /// The new contents, or `None` to delete the file.
    pub contents: Option<Vec<u8>>,
}

/// The changes that a mutator proposes for the next candidate, with their description.
#[derive(ComponentType, Lift)]
#[component(record)]
pub struct GuestProposal {
    pub description: String,
    pub changes: Vec<FileChange>,
    #[component(name = "extra")]
    _extra: Option<String>,
}

impl GuestProposal {
    pub fn new(description: String, changes: Vec<FileChange>) -> Self {
        Self { description, changes, _extra: None }
    }
}

type ContextArgument = (Resource<MutatorContext>,);

pub fn link(interface: &mut LinkerInstance<'_, StoreData>) -> wasmtime::Result<()> {
    interface.resource("context", ResourceType::host::<MutatorContext>(), |_, _| Ok(()))?;
    define(interface, "[method]context.seed", |context: &mut MutatorContext, _, _: ContextArgument| {
        Ok((split_seed(context.seed),))
    })?;
    define(interface, "[method]context.iteration", |context: &mut MutatorContext, _, _: ContextArgument| {
        Ok((context.iteration,))
    })?;
    define(interface, "[method]context.params", |context: &mut MutatorContext, meter, _: ContextArgument| {
        return_text(meter, &context.params)
    })?;
    define(interface, "[method]context.goal", |context: &mut MutatorContext, meter, _: ContextArgument| {
        return_text(meter, &context.goal)
    })?;
    define(interface, "[method]context.direction", |context: &mut MutatorContext, meter, _: ContextArgument| {
        return_text(meter, context.direction)
    })?;
    define(interface, "[method]context.parent", |context: &mut MutatorContext, meter, _: ContextArgument| {
        return_text(meter, &context.parent)
    })?;
    define(interface, "[method]context.history", |context: &mut MutatorContext, meter, _: ContextArgument| {
        return_text(meter, &context.history)
    })?;
    define(interface, "[method]context.files", |context: &mut MutatorContext, meter, _: ContextArgument| {
        let files =
            context.files.files().into_iter().map(|(path, blob)| WitFile { path, contents: blob.bytes().to_vec() });
        let files: Vec<WitFile> = files.collect();
        meter.charge_bytes(files.iter().map(|file| file.path.len() + file.contents.len()).sum());
        Ok((files,))
    })
}

pub fn propose(mutator: &mut Instance) -> Result<GuestProposal, GuestStop> {
    let function = mutator.function::<ContextArgument, (Result<GuestProposal, String>,)>("propose")?;
    let (proposal,) = mutator.call(function, (Resource::new_own(0),))?;
    proposal.map_err(|message| mutator.fail(message).into())
}
