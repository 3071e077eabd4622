//! Stubs out `wasi:sockets`, which language runtimes import even if they never use it. Every request is refused.

use wasmtime::component::{Linker, Resource, ResourceType, Val};

use super::Interface;
use crate::sandbox::{StoreData, metered};

/// The marker type of the `network` resource.
struct Network;

/// The only functions that could create a socket or a name lookup. They always return `access-denied`.
const REFUSED: [(&str, &str); 3] = [
    ("tcp-create-socket", "create-tcp-socket"),
    ("udp-create-socket", "create-udp-socket"),
    ("ip-name-lookup", "resolve-addresses"),
];

const TCP_METHODS: &str = "start-bind finish-bind start-connect finish-connect start-listen finish-listen \
    accept local-address remote-address is-listening address-family set-listen-backlog-size \
    keep-alive-enabled set-keep-alive-enabled keep-alive-idle-time set-keep-alive-idle-time \
    keep-alive-interval set-keep-alive-interval keep-alive-count set-keep-alive-count hop-limit set-hop-limit \
    receive-buffer-size set-receive-buffer-size send-buffer-size set-send-buffer-size subscribe shutdown";

const UDP_METHODS: &str = "start-bind finish-bind stream local-address remote-address address-family \
    unicast-hop-limit set-unicast-hop-limit receive-buffer-size set-receive-buffer-size send-buffer-size \
    set-send-buffer-size subscribe";

pub fn link(linker: &mut Linker<StoreData>) -> wasmtime::Result<()> {
    Interface::new(linker, "sockets/network")?.0.resource("network", ResourceType::host::<Network>(), |_, _| Ok(()))?;
    Interface::new(linker, "sockets/instance-network")?
        .function("instance-network", |_, ()| Resource::<Network>::new_own(0))?;

    unobtainable::<0>(linker, "tcp", "tcp-socket", TCP_METHODS)?;
    unobtainable::<1>(linker, "udp", "udp-socket", UDP_METHODS)?;
    unobtainable::<2>(linker, "udp", "incoming-datagram-stream", "receive subscribe")?;
    unobtainable::<3>(linker, "udp", "outgoing-datagram-stream", "check-send send subscribe")?;
    unobtainable::<4>(linker, "ip-name-lookup", "resolve-address-stream", "resolve-next-address subscribe")?;

    for (interface, function) in REFUSED {
        Interface::new(linker, &format!("sockets/{interface}"))?.0.func_new(
            function,
            |store, _, parameters, results| {
                metered(store, |store| {
                    for parameter in parameters {
                        if let Val::Resource(network) = parameter {
                            network.try_into_resource::<Network>(&mut *store)?;
                        }
                    }
                    results.fill(Val::Result(Err(Some(Box::new(Val::Enum("access-denied".into()))))));
                    Ok(())
                })
            },
        )?;
    }
    Ok(())
}

/// Defines a resource that no guest can hold, so its methods only have to exist. `N` tells the
/// resource types apart.
fn unobtainable<const N: usize>(
    linker: &mut Linker<StoreData>,
    interface: &str,
    resource: &str,
    methods: &str,
) -> wasmtime::Result<()> {
    let mut interface = Interface::new(linker, &format!("sockets/{interface}"))?;
    interface.resource::<[Network; N]>(resource)?;
    for method in methods.split_whitespace() {
        let name = format!("[method]{resource}.{method}");
        interface.0.func_new(&name, |_, _, _, _| wasmtime::bail!("used a socket, which the sandbox does not have"))?;
    }
    Ok(())
}
