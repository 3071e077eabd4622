//! Takes snapshots: runs a component's initialisation once, and saves the resulting state as a new component.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use anyhow::{Result, bail};
use wasmtime::component::{Lift, WasmList};
use wasmtime_wizer::{ComponentInstanceState, Wizer};

use super::instance::InstanceExports;
use super::{GuestStop, Instance, InstanceSetup, Sandbox};
use crate::control::cancel::Cancel;
use crate::files::tree::Blob;

impl Sandbox {
    /// Runs `initialize` on an instance of `component`, and returns a component that starts in the resulting state.
    /// The sandbox is deterministic, so the same input gives the same bytes on any machine.
    pub fn snapshot(
        &self,
        component: &[u8],
        setup: InstanceSetup,
        cancel: &Cancel,
        initialize: impl FnOnce(&mut Instance) -> Result<()>,
    ) -> Result<Vec<u8>> {
        let wizer = Wizer::new();
        let (parsed, instrumented) = wizer.instrument_component(component)?;
        let program =
            self.load(&Blob::new(instrumented), &setup.account.limits, cancel).map_err(GuestStop::into_error)?;
        let mut instance = Instance::new(&program, setup).map_err(GuestStop::into_error)?;
        initialize(&mut instance)?;

        // One call returns the whole memory, so the usual limit on message size is lifted.
        instance.store.set_hostcall_fuel(usize::MAX);
        let mut reader = InstanceStateReader { instance, failure: None };
        // The future never waits, so it finishes on the first poll.
        let snapshot =
            pin!(wizer.snapshot_component(&parsed, &mut reader)).poll(&mut Context::from_waker(Waker::noop()));
        match (reader.failure, snapshot) {
            (Some(stop), _) => Err(stop.into_error()),
            (None, Poll::Ready(snapshot)) => Ok(snapshot?),
            (None, Poll::Pending) => bail!("the snapshot did not finish"),
        }
    }
}

/// Reads an instance's state through the accessors that Wizer adds. Wizer's trait cannot return errors, so they are
/// kept in `failure`.
struct InstanceStateReader {
    instance: Instance,
    failure: Option<GuestStop>,
}

impl InstanceStateReader {
    fn read<T: Lift + Send + Sync + 'static>(&mut self, interface: &str, name: &str) -> Option<T> {
        let instance = &mut self.instance;
        let value = instance.exports().and_then(|exports| {
            let InstanceExports::Component(exports) = exports else {
                return Err(GuestStop::fault("it is not a component"));
            };
            let interface = exports.get_export_index(&mut instance.store, None, interface);
            let export = exports.get_export_index(&mut instance.store, interface.as_ref(), name);
            let export = export.ok_or_else(|| GuestStop::fault(format!("there is no accessor {name}")))?;
            let function =
                exports.get_typed_func::<(), (T,)>(&mut instance.store, &export).map_err(GuestStop::fault)?;
            instance.call(function, ())
        });
        value.map(|(value,)| value).map_err(|stop| self.failure = Some(stop)).ok()
    }
}

impl ComponentInstanceState for InstanceStateReader {
    async fn call_func_ret_list_u8(&mut self, interface: &str, name: &str, contents: impl FnOnce(&[u8]) + Send) {
        let list = self.read::<WasmList<u8>>(interface, name);
        contents(list.as_ref().map_or(&[], |list| list.as_le_slice(&self.instance.store)));
    }

    async fn call_func_ret_s32(&mut self, interface: &str, name: &str) -> i32 {
        self.read(interface, name).unwrap_or_default()
    }

    async fn call_func_ret_s64(&mut self, interface: &str, name: &str) -> i64 {
        self.read(interface, name).unwrap_or_default()
    }

    async fn call_func_ret_f32(&mut self, interface: &str, name: &str) -> u32 {
        self.read(interface, name).map_or(0, f32::to_bits)
    }

    async fn call_func_ret_f64(&mut self, interface: &str, name: &str) -> u64 {
        self.read(interface, name).map_or(0, f64::to_bits)
    }
}
