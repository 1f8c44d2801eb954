//! The receiver, where deliveries are counted. Each webhook has a path of its own, `/<number>`.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::sleep;

use crate::load;

/// With no new delivery for this long, the rest count as missing.
const PATIENCE: Duration = Duration::from_secs(60);
const LISTEN_BACKLOG: u32 = 4096;

#[derive(Clone, Copy, Default)]
pub enum Behavior {
    #[default]
    Accept,
    AcceptAfter(Duration),
    /// Answers 500 to the first attempt of one event in this many.
    FailOnceEvery(u64),
    Fail,
    Hang,
}

/// A webhook's number and an event's.
type Delivery = (u32, u64);

#[derive(Default)]
struct State {
    behavior: Behavior,
    expected: Range<u64>,
    failed: HashSet<Delivery>,
    arrivals: Arrivals,
}

#[derive(Default)]
pub struct Arrivals {
    /// When each expected delivery was first accepted.
    pub times: HashMap<Delivery, Instant>,
    pub duplicates: u64,
}

impl Arrivals {
    pub fn per_second_since(&self, start: Instant) -> f64 {
        let last = self.times.values().max().unwrap_or(&start);
        self.times.len() as f64 / last.duration_since(start).as_secs_f64()
    }
}

pub struct Receiver {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    webhooks: AtomicU32,
    listening: JoinHandle<()>,
}

impl Receiver {
    pub fn start(behavior: Behavior) -> Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_nodelay(true)?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        let listener = socket.listen(LISTEN_BACKLOG)?;
        let state = Arc::new(Mutex::new(State {
            behavior,
            ..State::default()
        }));
        Ok(Self {
            address: listener.local_addr()?,
            webhooks: AtomicU32::new(0),
            listening: tokio::spawn(listen(listener, Arc::clone(&state))),
            state,
        })
    }

    /// A URL that no other webhook has.
    pub fn new_url(&self) -> String {
        format!(
            "http://{}/{}",
            self.address,
            self.webhooks.fetch_add(1, Ordering::Relaxed)
        )
    }

    pub fn behave(&self, behavior: Behavior) {
        lock(&self.state).behavior = behavior;
    }

    /// From now on, counts these events alone.
    pub fn expect(&self, events: Range<u64>) {
        let mut state = lock(&self.state);
        state.expected = events;
        state.arrivals = Arrivals::default();
    }

    /// Waits for this many distinct deliveries of the expected events.
    pub async fn wait_for(&self, deliveries: u64) -> Result<Arrivals> {
        let (mut seen, mut progressed) = (0, tokio::time::Instant::now());
        loop {
            let count = lock(&self.state).arrivals.times.len() as u64;
            if count >= deliveries {
                return Ok(std::mem::take(&mut lock(&self.state).arrivals));
            }
            if count > seen {
                (seen, progressed) = (count, tokio::time::Instant::now());
            }
            ensure!(
                progressed.elapsed() < PATIENCE,
                "{} of {deliveries} deliveries never arrived",
                deliveries - count
            );
            sleep(Duration::from_millis(20)).await;
        }
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().expect("nothing panics with the lock held")
}

async fn listen(listener: TcpListener, state: Arc<Mutex<State>>) {
    let mut connections = JoinSet::new();
    loop {
        let (stream, _) = listener
            .accept()
            .await
            .expect("the receiver accepts (is `ulimit -n` too low?)");
        let state = Arc::clone(&state);
        let service = service_fn(move |request| answer(request, Arc::clone(&state)));
        connections.spawn(
            http1::Builder::new()
                .auto_date_header(false)
                .serve_connection(TokioIo::new(stream), service),
        );
        while connections.try_join_next().is_some() {}
    }
}

async fn answer(request: Request<Incoming>, state: Arc<Mutex<State>>) -> Result<Response<String>> {
    let webhook = request.uri().path()[1..].parse()?;
    let signed = request
        .headers()
        .keys()
        .any(|name| name.as_str().ends_with("-signature"));
    ensure!(signed, "an unsigned request is no delivery");
    let body = request.into_body().collect().await?.to_bytes();
    let event = load::event_number(&body).context("not a whole event")?;
    let delivery = (webhook, event);

    let behavior = lock(&state).behavior;
    let accepted = match behavior {
        Behavior::Accept => true,
        Behavior::AcceptAfter(delay) => {
            sleep(delay).await;
            true
        }
        Behavior::FailOnceEvery(period) => {
            event % period != 0 || !lock(&state).failed.insert(delivery)
        }
        Behavior::Fail => false,
        Behavior::Hang => std::future::pending().await,
    };
    let mut state = lock(&state);
    if accepted && state.expected.contains(&event) {
        if state.arrivals.times.contains_key(&delivery) {
            state.arrivals.duplicates += 1;
        }
        state
            .arrivals
            .times
            .entry(delivery)
            .or_insert_with(Instant::now);
    }
    let status = if accepted {
        StatusCode::OK
    } else {
        StatusCode::INTERNAL_SERVER_ERROR
    };
    Ok(Response::builder().status(status).body(String::new())?)
}

#[cfg(test)]
mod tests {
    use hyper::Method;

    use super::*;
    use crate::client::Client;

    #[tokio::test(start_paused = true)]
    async fn a_missing_delivery_fails_the_run() {
        let receiver = Receiver::start(Behavior::Accept).unwrap();
        receiver.expect(0..1);
        let error = receiver.wait_for(1).await.err().unwrap();
        assert_eq!(error.to_string(), "1 of 1 deliveries never arrived");
    }

    #[tokio::test]
    async fn an_unsigned_request_is_not_counted() {
        let receiver = Receiver::start(Behavior::Accept).unwrap();
        receiver.expect(0..1);
        let client = Client::new(&receiver.new_url(), "token").unwrap();
        client
            .send(Method::POST, "", load::Payload::new(100).numbered(0))
            .await
            .unwrap_err();
        assert!(lock(&receiver.state).arrivals.times.is_empty());
    }
}
