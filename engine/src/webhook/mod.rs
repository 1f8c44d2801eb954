//! One webhook: its deliveries, breaker and requests in flight.
//!
//! A host drives it like this, and calls [`Webhook::poll`] after every step:
//!
//! 1. [`Webhook::accept`] takes a hand-over into memory.
//! 2. `poll` names the attempts to start. The host looks up the address and reads the record.
//! 3. [`Webhook::launch`] signs the request, and the host sends it.
//! 4. [`Webhook::finish`] takes the outcome. Outcomes are written in groups.
//!
//! After an error for which [`crate::Error::is_storage_failure`] holds, the host must drop the
//! value, let its requests end, and open it again.

mod breaker;
mod chores;
mod commands;
mod credentials;
mod dispatch;
mod echo;
mod intake;
mod leases;
mod ledger;
mod log;
mod request;
mod schedule;
mod settle;
mod state;
mod stats;
mod store;

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

pub use commands::{Command, Reply};
pub use echo::{CAPTURE_LIMIT, Capture};
pub use log::{DeliveryPage, DeliveryRecord, LogQuery};
pub use request::{RECORD_TIMEOUT, RecordRead, Request, Start, TimeLimits};
pub use schedule::Effects;
pub use settle::AttemptLog;
pub use stats::{Counts, HourView, Stats};
pub use store::{Order, Select, WebhookStore};

use self::credentials::Credentials;
use self::leases::{Lease, Leases};
use self::ledger::Fronts;
use self::schedule::Schedule;
use self::state::State;
use crate::delivery::Delivery;
use crate::event::{Origin, Payload};
use crate::handover::{Config, Notice, Status};
use crate::profile::Profile;
use crate::settings::Settings;
use crate::storage::Shelf;
use crate::{Millis, Result, Seq};

pub struct Webhook<S> {
    store: S,
    settings: Rc<Settings>,
    config: Config,
    profile: &'static Profile,
    credentials: Credentials,
    state: State,
    /// The last event taken. Those after `state.stored` are "fresh": in memory only.
    received: Seq,
    /// The deliveries in memory: the fresh ones, and rows that are being worked on.
    live: BTreeMap<Seq, Live>,
    /// Fresh deliveries that are ready to start, and the weight of all fresh payloads.
    fresh: VecDeque<Seq>,
    fresh_bytes: usize,
    /// Rows that were read to be started.
    loaded: VecDeque<Seq>,
    /// Fresh deliveries and rows take turns, so that neither waits behind the other.
    rows_turn: bool,
    flights: BTreeMap<Seq, Flight>,
    fronts: Fronts,
    unwritten_notices: Vec<Notice>,
    state_changed: bool,
    flush_at: Option<Millis>,
    stored_bytes: u64,
    leases: Leases,
    schedule: Schedule,
}

struct Live {
    delivery: Delivery,
    payload: Option<Payload>,
    /// The lane of its row, if it has one.
    filed: Option<crate::delivery::Lane>,
    changed: bool,
    /// It is in a queue or in flight.
    busy: bool,
    arrived_at: Millis,
}

/// An attempt that has started and not finished.
#[derive(Default)]
struct Flight {
    probe: bool,
    /// The webhook was disabled since it started.
    cancelled: bool,
    /// The URL or echo mode changed since it started.
    redirected: bool,
    chosen_at: Millis,
    launched_at: Option<Millis>,
    lease: Option<Lease>,
}

impl<S: WebhookStore> Webhook<S> {
    /// Opens the webhook that `store` holds, or makes one from `first_config`. `alarm` is the
    /// alarm that is set.
    pub fn open(
        store: S,
        settings: Rc<Settings>,
        first_config: Option<&Config>,
        alarm: Option<Millis>,
        now: Millis,
    ) -> Result<Option<Self>> {
        let stored: Option<Config> = store.get(Shelf::Config, 0)?;
        let is_new = stored.is_none();
        let Some(config) = stored.or_else(|| first_config.cloned()) else {
            return Ok(None);
        };
        let state: State = store.get(Shelf::State, 0)?.unwrap_or_default();
        let mut webhook = Self {
            credentials: Credentials::open(&config, &settings.vault)?,
            profile: config.profile.profile(),
            received: state.stored,
            stored_bytes: store.size()?,
            schedule: Schedule::new(alarm, (!is_new).then_some(now), settings.subrequest_limit),
            live: BTreeMap::new(),
            fresh: VecDeque::new(),
            fresh_bytes: 0,
            loaded: VecDeque::new(),
            rows_turn: false,
            flights: BTreeMap::new(),
            fronts: Fronts::default(),
            unwritten_notices: Vec::new(),
            state_changed: false,
            flush_at: None,
            leases: Leases::default(),
            store,
            settings,
            config,
            state,
        };
        webhook.read_waiting_fronts()?;
        webhook.read_final_fronts()?;
        if is_new {
            webhook.configure(webhook.config.clone(), now)?;
        } else if webhook.track_stop(now) {
            webhook.flush_all(now)?;
        }
        Ok(Some(webhook))
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The bytes of payloads that wait in memory.
    pub fn buffered_bytes(&self) -> usize {
        self.fresh_bytes
    }

    /// Nothing is attempted, not even a probe.
    fn is_stopped(&self) -> bool {
        self.state.status == Status::Paused || self.config.suspended || self.credentials.key_missing
    }

    /// Every waiting delivery is held.
    fn is_holding(&self) -> bool {
        self.state.status != Status::Disabled && (self.is_stopped() || self.state.circuit.is_some())
    }

    /// Held deliveries are being let out at `heldPerMinute`.
    fn is_pacing(&self) -> bool {
        self.state.unpaused && self.config.policy.held_per_minute.is_some()
    }

    /// A test with one attempt, outside the ladder and the breaker.
    fn is_lone_test(&self, origin: Origin) -> bool {
        origin == Origin::Test && !self.profile.ordinary_tests
    }
}
