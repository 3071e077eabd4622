//! The `candidates` interface, through which a component reaches [`Candidates`](super::Candidates).

use wasmtime::component::{ComponentType, Lift, LinkerInstance, Lower, Resource, ResourceType};

use super::candidates::Tighter;
use super::{Bridge, define};
use crate::sandbox::{Failure, Outcome, State, Usage, metered};

struct Instance;

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
struct WitFailure {
    kind: String,
    message: String,
}

impl From<Failure> for WitFailure {
    fn from(failure: Failure) -> Self {
        Self { kind: failure.kind.name().to_owned(), message: failure.message }
    }
}

impl From<WitFailure> for Failure {
    fn from(failure: WitFailure) -> Self {
        let kinds = [Outcome::Trap, Outcome::OutOfFuel, Outcome::OutOfMemory, Outcome::InvalidGuest];
        kinds.into_iter().find(|kind| kind.name() == failure.kind).unwrap_or(Outcome::Error).because(failure.message)
    }
}

#[derive(ComponentType, Lift)]
#[component(record)]
struct Limits {
    fuel: Option<u64>,
    memory: Option<u64>,
}

impl From<Limits> for Tighter {
    fn from(Limits { fuel, memory }: Limits) -> Self {
        Self { fuel, memory }
    }
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Cost {
    fuel: u64,
    memory: u64,
}

impl From<Usage> for Cost {
    fn from(usage: Usage) -> Self {
        Self { fuel: usage.fuel, memory: usage.memory }
    }
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Printed {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Exit {
    code: u32,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    cost: Cost,
}

type Handle = Resource<Instance>;

pub fn link(interface: &mut LinkerInstance<'_, State>) -> wasmtime::Result<()> {
    interface.resource("instance", ResourceType::host::<Instance>(), |store, handle| {
        metered(store, |store| {
            if let Some((bridge, meter)) = store.data_mut().peer::<Bridge>() {
                bridge.candidates.end(handle, meter);
            }
            Ok(())
        })
    })?;
    define(interface, "[constructor]instance", |bridge: &mut Bridge, meter, (limits,): (Limits,)| {
        Ok((Handle::new_own(bridge.candidates.start(limits.into(), meter)?),))
    })?;
    define(
        interface,
        "[method]instance.call",
        |bridge: &mut Bridge, meter, (handle, function, input): (Handle, String, Vec<u8>)| {
            Ok((bridge.candidates.call(handle.rep(), function, input, meter)?.map_err(WitFailure::from),))
        },
    )?;
    define(interface, "[method]instance.cost", |bridge: &mut Bridge, _, (handle,): (Handle,)| {
        Ok((Cost::from(bridge.candidates.usage(handle.rep())?),))
    })?;
    define(interface, "[method]instance.printed", |bridge: &mut Bridge, meter, (handle,): (Handle,)| {
        let (stdout, stderr) = bridge.candidates.printed(handle.rep())?;
        meter.charge_bytes(stdout.len() + stderr.len());
        Ok((Printed { stdout, stderr },))
    })?;
    define(
        interface,
        "run",
        |bridge: &mut Bridge, meter, (arguments, stdin, limits): (Vec<String>, Vec<u8>, Limits)| {
            let exit = bridge.candidates.run(arguments, stdin, limits.into(), meter)?;
            let exit = exit.map(|exit| Exit {
                code: exit.code,
                stdout: exit.stdout,
                stderr: exit.stderr,
                cost: exit.usage.into(),
            });
            Ok((exit.map_err(WitFailure::from),))
        },
    )?;
    define(interface, "form", |bridge: &mut Bridge, _, ()| Ok((bridge.candidates.form(),)))?;
    define(interface, "accept", |bridge: &mut Bridge, _, ()| {
        bridge.candidates.accept();
        Ok(())
    })?;
    define(interface, "blame", |bridge: &mut Bridge, meter, (failure,): (WitFailure,)| {
        meter.charge_bytes(failure.kind.len() + failure.message.len());
        bridge.candidates.blame(failure.into());
        Ok(())
    })
}
