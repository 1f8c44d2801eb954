//! An HTTP server on a raw socket, which records requests and follows a [`Script`].

use std::io::{self, BufRead, BufReader, Read};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Instant;

use serde_json::Value;
use ureq::http::{HeaderMap, HeaderName, HeaderValue};

use crate::{Script, pause, wait_until};

#[derive(Clone)]
pub struct Request {
    pub at: Instant,
    pub method: String,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Request {
    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        match self.headers.get(name) {
            Some(value) => value.to_str().expect("an ASCII header"),
            None => panic!("no `{name}` in {:?}", self.headers),
        }
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).expect("a body in UTF-8")
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).expect("a JSON body")
    }

    /// The event's id, from whichever header the profile puts it in.
    pub fn event_id(&self) -> String {
        let name = ["webhook-id", "shortcut-event-id", "x-casexchange-event-id"]
            .into_iter()
            .find(|name| self.headers.contains_key(*name));
        self.header(name.expect("an event id header")).to_owned()
    }

    pub fn seconds_after(&self, earlier: &Self) -> f64 {
        self.at.duration_since(earlier.at).as_secs_f64()
    }

    fn read(reader: &mut impl BufRead) -> io::Result<Self> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            // Anything but text, such as a TLS greeting, ends the connection.
            if !reader
                .fill_buf()?
                .first()
                .is_some_and(|byte| byte.is_ascii_graphic() || *byte == b'\r')
            {
                return Err(io::ErrorKind::InvalidData.into());
            }
            reader.read_until(b'\n', &mut head)?;
        }
        let at = Instant::now();
        let mut fields = [httparse::EMPTY_HEADER; 128];
        let mut parsed = httparse::Request::new(&mut fields);
        parsed.parse(&head).map_err(io::Error::other)?;
        let mut headers = HeaderMap::new();
        for field in parsed.headers.iter() {
            headers.append(
                HeaderName::try_from(field.name).map_err(io::Error::other)?,
                HeaderValue::try_from(field.value).map_err(io::Error::other)?,
            );
        }
        let length = headers.get("content-length");
        let length = length.and_then(|value| value.to_str().ok()?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body)?;
        Ok(Self {
            at,
            method: parsed.method.unwrap_or_default().to_owned(),
            path: parsed.path.unwrap_or_default().to_owned(),
            headers,
            body,
        })
    }
}

struct State {
    address: SocketAddr,
    script: Script,
    requests: Vec<Request>,
    connections: Vec<Weak<TcpStream>>,
    in_flight: usize,
    peak_in_flight: usize,
    hang_ups: usize,
}

impl Drop for State {
    fn drop(&mut self) {
        for connection in self.connections.iter().filter_map(Weak::upgrade) {
            let _ = connection.shutdown(Shutdown::Both);
        }
        // Wakes the accepting thread, which then finds the receiver gone.
        let _ = TcpStream::connect(self.address);
    }
}

/// Plays a webhook's endpoint, a record source or a resolver. It stops with its last clone.
#[derive(Clone)]
pub struct Receiver(Arc<Mutex<State>>);

impl Receiver {
    pub fn new(script: impl Into<Script>) -> Self {
        Self::at("127.0.0.1", script)
    }

    /// A receiver on another loopback address, such as one that Redial must not reach.
    pub fn at(address: &str, script: impl Into<Script>) -> Self {
        let listener = TcpListener::bind((address, 0)).expect("a free loopback port");
        Self::on(listener, script.into())
    }

    pub(crate) fn on(listener: TcpListener, script: Script) -> Self {
        let state = Arc::new(Mutex::new(State {
            address: listener.local_addr().expect("a bound listener"),
            script,
            requests: Vec::new(),
            connections: Vec::new(),
            in_flight: 0,
            peak_in_flight: 0,
            hang_ups: 0,
        }));
        let weak = Arc::downgrade(&state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().map(Arc::new) {
                if update(&weak, |state| {
                    state.connections.push(Arc::downgrade(&stream))
                })
                .is_err()
                {
                    return;
                }
                let weak = weak.clone();
                std::thread::spawn(move || serve(&stream, &weak));
            }
        });
        Self(state)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no script has panicked")
    }

    pub fn port(&self) -> u16 {
        self.state().address.port()
    }

    pub fn url(&self) -> String {
        format!("http://{}/in", self.state().address)
    }

    /// Follows another script from now on.
    pub fn answer(&self, script: impl Into<Script>) {
        self.state().script = script.into();
    }

    pub fn count(&self) -> usize {
        self.state().requests.len()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state().requests.clone()
    }

    /// The event of each request, in order of arrival.
    pub fn event_ids(&self) -> Vec<String> {
        self.state()
            .requests
            .iter()
            .map(Request::event_id)
            .collect()
    }

    /// The most requests that were waiting for their answer at one time.
    pub fn peak_in_flight(&self) -> usize {
        self.state().peak_in_flight
    }

    /// How often the sender closed the connection before the answer was whole.
    pub fn hang_ups(&self) -> usize {
        self.state().hang_ups
    }

    /// Waits for at least `count` requests, and returns all so far.
    #[track_caller]
    pub fn wait_for(&self, count: usize) -> Vec<Request> {
        wait_until(|| self.count(), |seen| *seen >= count);
        self.requests()
    }

    /// Waits for the request with this number, counted from 1.
    #[track_caller]
    pub fn request(&self, number: usize) -> Request {
        self.wait_for(number).swap_remove(number - 1)
    }

    /// Waits for `count` requests, and asserts that no other follows within a second.
    #[track_caller]
    pub fn settles_at(&self, count: usize) {
        self.wait_for(count);
        pause(1.0);
        assert_eq!(self.count(), count, "requests received");
    }
}

/// Fails once the receiver has been dropped.
fn update<T>(state: &Weak<Mutex<State>>, change: impl FnOnce(&mut State) -> T) -> io::Result<T> {
    let state = state.upgrade().ok_or(io::ErrorKind::NotConnected)?;
    let mut state = state.lock().expect("no script has panicked");
    Ok(change(&mut state))
}

fn serve(stream: &TcpStream, state: &Weak<Mutex<State>>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    loop {
        let request = Request::read(reader.by_ref())?;
        let reply = update(state, |state| {
            state.in_flight += 1;
            state.peak_in_flight = state.peak_in_flight.max(state.in_flight);
            let reply = (state.script.0)(&request);
            state.requests.push(request);
            reply
        })?;
        let held = reply.hold(stream);
        // Before the answer goes out, or the sender's next request could be counted with this one.
        update(state, |state| state.in_flight -= 1)?;
        match held.and_then(|()| reply.write(stream)) {
            Ok(true) => {}
            Ok(false) => return Ok(()),
            Err(_) => return update(state, |state| state.hang_ups += 1),
        }
    }
}
