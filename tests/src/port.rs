//! Loopback ports at which no connection can be made.

use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use crate::{Receiver, Script};

/// A port that refuses connections. It is bound, so nothing else can take it.
pub struct ClosedPort(Socket);

impl Default for ClosedPort {
    fn default() -> Self {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).expect("a socket");
        let address = SocketAddr::from(([127, 0, 0, 1], 0));
        socket.bind(&address.into()).expect("a free loopback port");
        Self(socket)
    }
}

impl ClosedPort {
    fn address(&self) -> SocketAddr {
        let address = self.0.local_addr().expect("a bound socket");
        address.as_socket().expect("an IP address")
    }

    pub fn url(&self) -> String {
        format!("http://{}/in", self.address())
    }

    /// Brings a receiver up at the same URL.
    pub fn open(self, script: impl Into<Script>) -> Receiver {
        self.0.listen(128).expect("the port listens");
        Receiver::on(self.0.into(), script.into())
    }
}

/// A listener whose backlog is full, so that a connection is neither made nor refused.
pub struct FullBacklog {
    port: ClosedPort,
    _queued: Vec<TcpStream>,
}

impl Default for FullBacklog {
    fn default() -> Self {
        let port = ClosedPort::default();
        port.0.listen(1).expect("the port listens");
        let connect =
            |_| TcpStream::connect_timeout(&port.address(), Duration::from_millis(500)).ok();
        let _queued = (0..16).map_while(connect).collect();
        Self { port, _queued }
    }
}

impl FullBacklog {
    pub fn url(&self) -> String {
        self.port.url()
    }
}
