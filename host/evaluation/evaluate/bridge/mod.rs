//! The host's side of the WIT worlds: what evaluators and mutators import, and how they are called.

mod candidates;
mod device;
mod imports;
mod judging;
mod proposing;
pub mod source;

pub use candidates::CandidateInstances;
pub use judging::{EvaluationRequest, evaluate};
pub use proposing::{GuestProposal, MutatorContext, propose};
use wasmtime::component::{ComponentNamedList, Lift, Linker, LinkerInstance, Lower};

use crate::sandbox::{Attachment, FuelMeter, GuestStop, Outcome, StoreData, metered};

/// What an evaluator is connected to.
pub struct Bridge {
    request: EvaluationRequest,
    pub candidates: CandidateInstances,
    /// The instance that every handle of `/dev/candidate` shares.
    device_instance: Option<u32>,
}

impl Bridge {
    pub fn new(request: EvaluationRequest, candidates: CandidateInstances) -> Self {
        Self { request, candidates, device_instance: None }
    }
}

impl Attachment for Bridge {
    fn exchange(&mut self, line: &[u8], meter: &mut FuelMeter) -> Result<Vec<u8>, GuestStop> {
        device::exchange(self, line, meter)
    }
}

pub fn link(linker: &mut Linker<StoreData>) -> wasmtime::Result<()> {
    judging::link(&mut linker.instance("wasmeval:guest/judging@0.1.0")?)?;
    imports::link(&mut linker.instance("wasmeval:guest/candidates@0.1.0")?)?;
    proposing::link(&mut linker.instance("wasmeval:guest/proposing@0.1.0")?)
}

/// Defines an import that only a guest whose peer is a `Role` may call.
fn define<Role: Attachment, P, R>(
    interface: &mut LinkerInstance<'_, StoreData>,
    name: &'static str,
    body: fn(&mut Role, &mut FuelMeter, P) -> Result<R, GuestStop>,
) -> wasmtime::Result<()>
where
    P: ComponentNamedList + Lift + 'static,
    R: ComponentNamedList + Lower + 'static,
{
    interface.func_wrap(name, move |store, parameters: P| {
        metered(store, |store| {
            let wrong_role =
                || GuestStop::from(Outcome::Trap.because(format!("called `{name}`, which its role lacks")));
            let (role, meter) = store.data_mut().peer().ok_or_else(wrong_role)?;
            Ok(body(role, meter, parameters)?)
        })
    })
}

/// Hands text to a guest, at the price of its bytes.
fn give(meter: &mut FuelMeter, text: &str) -> Result<(String,), GuestStop> {
    meter.charge_bytes(text.len());
    Ok((text.to_owned(),))
}

fn halves(seed: u128) -> (u64, u64) {
    ((seed >> 64) as u64, seed as u64)
}
