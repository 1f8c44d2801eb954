//! A bare socket, which shows what `fetch` does not: whether a connection can be made at all.

use redial_engine::Millis;
use redial_engine::address::Destination;
use wasm_bindgen::JsValue;
use worker::worker_sys::{self, Socket};

use crate::platform::object::Connection;
use crate::platform::{clock, js};

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Connected,
    /// Refused, or the runtime will not open a socket to that address.
    Failed,
    TimedOut,
}

/// Closes the socket even where the probe is given up half way.
struct Open(Socket);

impl Drop for Open {
    fn drop(&mut self) {
        // A failed socket rejects both promises, and a rejection that nobody takes is logged.
        for promise in [self.0.closed(), self.0.close()] {
            worker::wasm_bindgen_futures::spawn_local(async { drop(js::settled(promise).await) });
        }
    }
}

pub async fn probe(
    connection: &Connection<'_>,
    destination: &Destination,
    deadline: Millis,
) -> Reach {
    connection.count_request();
    let address = format!("{}:{}", destination.host(), destination.port());
    let Ok(socket) = worker_sys::connect(address.into(), JsValue::UNDEFINED).map(Open) else {
        return Reach::Failed;
    };
    match clock::until(deadline, js::settled(socket.0.opened())).await {
        Some(Ok(_)) => Reach::Connected,
        Some(Err(_)) => Reach::Failed,
        None => Reach::TimedOut,
    }
}
