//! A small webhook sender with three profiles, and faults that can be switched on one at a time.

mod api;
mod attempt;
mod schedule;

use crate::faults::Fault;
use serde_json::Value;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use tokio::runtime::Runtime;
use wiremock::{Mock, MockServer, matchers};

const TOTAL_TIMEOUT: u64 = 12;
const IDLE_TIMEOUT: u64 = 6;
const THRESHOLD: usize = 10;
const PACE_SECONDS: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Profile {
    Standard,
    Shortcut,
    CaseXchange,
}

struct Workspace {
    name: String,
    timings: Value,
    notifications: Vec<String>,
}

#[derive(Default)]
struct Webhook {
    workspace: usize,
    url: String,
    /// The newest is last.
    secrets: Vec<String>,
    status: String,
    failures: usize,
    disabled_at: Option<f64>,
    /// While the circuit is open: the probes that have failed, and when the next is due.
    circuit: Option<(usize, f64)>,
    not_before: f64,
    is_slowed: bool,
}

#[derive(Clone, Default)]
struct Delivery {
    id: String,
    webhook: usize,
    event_id: String,
    body: String,
    is_test: bool,
    created_at: f64,
    first_secret: String,
    attempts: usize,
    rung: usize,
    in_flight: bool,
    due: f64,
    /// When it reached a final status.
    ended_at: Option<f64>,
    succeeded: bool,
    error: Option<String>,
    response_status: Option<u16>,
    excerpt: Option<String>,
}

struct State {
    profile: Profile,
    fault: Option<Fault>,
    workspaces: Vec<Workspace>,
    webhooks: Vec<Webhook>,
    deliveries: Vec<Delivery>,
}

impl State {
    fn has(&self, fault: Fault) -> bool {
        self.fault == Some(fault)
    }

    fn timing(&self, webhook: usize, name: &str) -> &Value {
        &self.workspaces[self.webhooks[webhook].workspace].timings[name]
    }

    fn waiting(&mut self, webhook: usize) -> impl Iterator<Item = &mut Delivery> {
        let deliveries = self.deliveries.iter_mut();
        deliveries.filter(move |it| it.webhook == webhook && it.ended_at.is_none() && !it.in_flight)
    }
}

impl Delivery {
    fn end(&mut self, error: &str) {
        self.ended_at = Some(now());
        self.error = Some(error.to_owned());
    }
}

fn now() -> f64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs_f64()
}

pub struct Sender {
    profile: Profile,
    server: MockServer,
    _runtime: Runtime,
}

impl Sender {
    pub fn start(profile: Profile, fault: Option<Fault>) -> Self {
        let (workspaces, webhooks, deliveries) = Default::default();
        let state = Arc::new(Mutex::new(State {
            profile,
            fault,
            workspaces,
            webhooks,
            deliveries,
        }));
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let server = runtime.block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let server = MockServer::builder()
                .listener(listener)
                .disable_request_recording()
                .start()
                .await;
            Mock::given(matchers::any())
                .respond_with(api::Api(state.clone()))
                .mount(&server)
                .await;
            server
        });
        runtime.spawn(dispatch(state));
        Self {
            profile,
            server,
            _runtime: runtime,
        }
    }

    /// The text of a target file for this sender.
    pub fn target(&self) -> String {
        let (contract, timings) = match self.profile {
            Profile::Standard => (
                "redial",
                format!("retry_seconds = [1, 2, 1]\nshortest_timeout_seconds = {TOTAL_TIMEOUT}"),
            ),
            Profile::Shortcut => (
                "shortcut",
                format!(
                    "retry_seconds = [1, 2, 1, 1, 1]\nheld_per_minute = {}",
                    60.0 / PACE_SECONDS
                ),
            ),
            Profile::CaseXchange => (
                "casexchange",
                format!("retry_seconds = [1, 2, 1, 1]\nidle_timeout_seconds = {IDLE_TIMEOUT}"),
            ),
        };
        format!(
            "contract = '{contract}'\n\
             [receivers]\nforbidden_address = '127.0.0.2'\n\
             [timings]\nstart_seconds = 10\ntotal_timeout_seconds = {TOTAL_TIMEOUT}\nbreaker_threshold = {THRESHOLD}\n{timings}\n\
             [http]\nurl = '{}'\nerror_code = '/code'\n{}",
            self.server.uri(),
            api::operations()
        )
    }
}

async fn dispatch(state: Arc<Mutex<State>>) {
    let connect_limit = if state.lock().unwrap().has(Fault::HasNoConnectLimit) {
        60
    } else {
        5
    };
    let client = reqwest::Client::builder()
        .connect_timeout(Duration::from_secs(connect_limit))
        .redirect(reqwest::redirect::Policy::none())
        .tls_built_in_root_certs(false)
        .pool_max_idle_per_host(0)
        .build()
        .unwrap();
    loop {
        tokio::time::sleep(Duration::from_millis(30)).await;
        let mut guard = state.lock().unwrap();
        guard.expire();
        let has_retried = guard
            .deliveries
            .iter()
            .any(|delivery| delivery.attempts > 1);
        if guard
            .fault
            .take_if(|fault| *fault == Fault::FreezesOnce && has_retried)
            .is_some()
        {
            std::thread::sleep(Duration::from_secs(8));
        }
        while let Some(index) = guard.next_due() {
            guard.deliveries[index].in_flight = true;
            let (attempt, client, state) = (guard.prepare(index), client.clone(), state.clone());
            tokio::spawn(async move {
                let outcome = attempt.send(&client).await;
                state.lock().unwrap().settle(index, outcome);
            });
        }
    }
}
