//! Finds out whose socket is at the other end of a TCP connection.

use std::fs;
use std::net::{IpAddr, SocketAddr, TcpStream, UdpSocket};

/// The kernel lists its sockets a page at a time, and can skip one while others come and go.
const ATTEMPTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Peer {
    /// A process on this machine, with the id of the user who made its socket.
    Local(u32),
    /// A process that seems to be on this machine, but has no open socket that the kernel shows us.
    Unknown,
    /// Another machine, or another network namespace.
    Remote,
}

impl Peer {
    pub(super) fn of(socket: &TcpStream) -> Self {
        let (Ok(ours), Ok(theirs)) = (socket.local_addr(), socket.peer_addr()) else {
            return Self::Unknown;
        };
        // Only an address of this machine can be bound.
        let is_bound = UdpSocket::bind((theirs.ip().to_canonical(), 0));
        let is_elsewhere = is_bound.is_err_and(|it| it.raw_os_error() == Some(libc::EADDRNOTAVAIL));
        if is_elsewhere && !ours.ip().to_canonical().is_loopback() {
            return Self::Remote;
        }
        let tables = [["/proc/thread-self/net/tcp", "/proc/thread-self/net/tcp6"]; ATTEMPTS];
        let mut tables = tables.as_flattened().iter().flat_map(fs::read_to_string);
        let user = tables.find_map(|table| owner(&table, theirs, ours));
        user.map_or(Self::Unknown, Self::Local)
    }
}

/// The user of the socket from `from` to `to`, in the text of `/proc/net/tcp` or `tcp6`.
fn owner(table: &str, from: SocketAddr, to: SocketAddr) -> Option<u32> {
    let is = |text, wanted: SocketAddr| {
        address(text) == Some((wanted.ip().to_canonical(), wanted.port()))
    };
    table.lines().find_map(|line| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let [_, local, remote, _, _, _, _, user, _, inode, ..] = fields[..] else {
            return None;
        };
        // A socket that its process has closed has no inode, and is listed as root's.
        (is(local, from) && is(remote, to) && inode != "0").then(|| user.parse().ok())?
    })
}

/// The kernel writes an address as 32-bit words in this machine's byte order, a colon and the port.
fn address(text: &str) -> Option<(IpAddr, u16)> {
    let (ip, port) = text.split_once(':')?;
    let words = (0..ip.len()).step_by(8);
    let words = words.map(|at| u32::from_str_radix(ip.get(at..at + 8)?, 16).ok());
    let words: Vec<_> = words
        .map(|it| it.map(u32::to_ne_bytes))
        .collect::<Option<_>>()?;
    let bytes = words.as_flattened();
    let ip = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    let ip = ip.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from));
    Some((ip.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn an_open_socket_has_its_user_and_a_closed_one_is_not_taken_for_roots() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let viewer = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (accepted, _) = listener.accept().unwrap();
        let user = rustix::process::geteuid().as_raw();
        assert_eq!(Peer::of(&accepted), Peer::Local(user));
        drop(viewer);
        assert_eq!(Peer::of(&accepted), Peer::Unknown);
    }

    #[test]
    fn an_ipv6_socket_is_found_by_the_ipv4_address_that_it_maps() {
        let table = "  0: 0000000000000000FFFF00000100007F:9C40 0000000000000000FFFF00000100007F:1F96 \
                     01 00000000:00000000 00:00000000 00000000  1001        0 4711 1";
        let [viewer, tracy] = [40_000, 8086].map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
        assert_eq!(owner(table, viewer, tracy), Some(1001));
        assert_eq!(owner(table, tracy, viewer), None);
    }
}
