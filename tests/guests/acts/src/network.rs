//! Tries the network through WASI itself: `std::net` does not link against Debian's wasi-libc.

use std::io;
use std::net::SocketAddrV4;

use wasip2::sockets::instance_network::instance_network;
use wasip2::sockets::network::{ErrorCode, IpAddressFamily, IpSocketAddress, Ipv4SocketAddress};
use wasip2::sockets::tcp_create_socket::create_tcp_socket;
use wasip2::sockets::udp::OutgoingDatagram;
use wasip2::sockets::udp_create_socket::create_udp_socket;

pub fn connect(peer: &str) -> io::Result<()> {
    let socket = create_tcp_socket(IpAddressFamily::Ipv4).map_err(to_io)?;
    socket.start_connect(&instance_network(), address(peer)).map_err(to_io)?;
    socket.subscribe().block();
    socket.finish_connect().map(drop).map_err(to_io)
}

pub fn send(peer: &str) -> io::Result<u64> {
    let socket = create_udp_socket(IpAddressFamily::Ipv4).map_err(to_io)?;
    socket.start_bind(&instance_network(), address("127.0.0.1:0")).map_err(to_io)?;
    socket.subscribe().block();
    socket.finish_bind().map_err(to_io)?;
    let (_, outgoing) = socket.stream(Some(address(peer))).map_err(to_io)?;
    outgoing.subscribe().block();
    outgoing.check_send().map_err(to_io)?;
    outgoing.send(&[OutgoingDatagram { data: b"x".to_vec(), remote_address: None }]).map_err(to_io)
}

fn address(text: &str) -> IpSocketAddress {
    let parsed: SocketAddrV4 = text.parse().expect("an IPv4 address and a port");
    IpSocketAddress::Ipv4(Ipv4SocketAddress { address: parsed.ip().octets().into(), port: parsed.port() })
}

fn to_io(code: ErrorCode) -> io::Error {
    match code {
        ErrorCode::AccessDenied => io::ErrorKind::PermissionDenied.into(),
        other => io::Error::other(other),
    }
}
