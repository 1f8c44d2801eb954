//! The invariants, checked against what was published, sent and committed.
//!
//! 1. An event answered with 202 reaches every webhook that it matched, or its log entry says why not.
//! 2. Every waiting delivery has a wake-up that survives a restart.
//! 3. The in-flight caps hold at every instant.
//! 4. A final status changes only by a manual retry or a recover.
//! 5. A receiver is charged only with its own failures.
//! 6. The bytes signed are the bytes sent, and `data` is the bytes published.
//! 7. No request goes to a non-public address.
//! 8. A secret is never logged, stored in the clear, or shown again.
//! 9. Memory does not grow with the backlog.

mod events;
mod requests;
mod storage;

use std::collections::{BTreeMap, HashMap, VecDeque};

use redial_engine::delivery::Delivery;
use redial_engine::handover::{Config, Status};
use redial_engine::outcome::Outcome;
use redial_engine::webhook::Command;
use redial_engine::{Millis, Seq};

pub(crate) use self::events::Published;
use crate::webhook_host::Engine;

/// In every header value that a scenario sets.
pub(crate) const CANARY: &str = "canary-in-a-header";

/// What is known of one webhook from outside its engine.
#[derive(Default)]
pub(crate) struct Account {
    /// The events that matched it.
    claims: HashMap<String, Claim>,
    /// Events that were accepted for it, and that it has not stored yet.
    unstored: VecDeque<String>,
    /// The position of the delivery that each published event became.
    positions: HashMap<String, Seq>,
    /// Each delivery as last committed, and when its status last changed.
    committed: BTreeMap<Seq, (Delivery, Millis)>,
    outcomes: HashMap<Seq, Outcomes>,
    failures: u32,
    /// When each open request was sent.
    pub open_requests: BTreeMap<Seq, Millis>,
    /// The recent requests that were sent under the present rate.
    rated: VecDeque<Millis>,
    pub last_in_order: Seq,
    was_revived: bool,
    pub tests: Vec<String>,

    /// The settings that it has now, and all that it has had.
    configs: Vec<Config>,
    pub status: Status,
    /// A call to pause or disable it has been answered.
    pub is_stopped: bool,
    pub may_be_off: bool,
    /// When a call to turn it back on was last answered.
    pub turned_on_at: Millis,
    pub may_replay: bool,
    /// No secret before this one may be the only one that signs.
    pub confirmed_secret: usize,
    pub retrying: Option<String>,
    /// When each recover was asked for, and its span.
    recovers: Vec<(Millis, std::ops::Range<Millis>)>,
}

struct Claim {
    /// A delivery is owed, unless the publish was lost.
    is_sure: bool,
    made_at: Millis,
}

/// How the attempts of one delivery really ended.
#[derive(Default)]
struct Outcomes {
    successes: u32,
    failures: u32,
    record_was_gone: bool,
}

impl Account {
    pub fn observe(&mut self, engine: Option<&Engine>) {
        let Some(engine) = engine else { return };
        if self
            .configs
            .last()
            .is_none_or(|last| last.version != engine.config().version)
        {
            self.configs.push(engine.config().clone());
            self.rated.clear();
            self.last_in_order = 0;
        }
        let health = engine.report(false).expect("reads do not fail").health;
        self.status = health.status;
        self.may_be_off |= health.status == Status::Disabled;
        assert!(
            health.consecutive_failures <= self.failures,
            "invariant 5: {} failures are counted, and the receiver had {}",
            health.consecutive_failures,
            self.failures
        );
    }

    pub fn finished(&mut self, seq: Seq, outcome: &Outcome) {
        self.open_requests.remove(&seq);
        let outcomes = self.outcomes.entry(seq).or_default();
        match outcome {
            Outcome::Answered(answer) if answer.status / 100 == 2 => outcomes.successes += 1,
            Outcome::Answered(_) | Outcome::Failed { .. } => {
                outcomes.failures += 1;
                self.failures += 1;
            }
            Outcome::Ended(_) => outcomes.record_was_gone = true,
            Outcome::Deferred(_) => {}
        }
    }

    /// Echo mode answers inside the engine, with 200 or 413.
    pub fn echoed(&mut self, seq: Seq) {
        let outcomes = self.outcomes.entry(seq).or_default();
        outcomes.successes += 1;
        outcomes.failures += 1;
        self.failures += 1;
    }

    /// Notes a command that may bring final deliveries back.
    pub fn permit(&mut self, command: &Command, tick: Millis) {
        match command {
            Command::Retry { id } => self.retrying = Some(id.clone()),
            Command::Recover { since, until } => self
                .recovers
                .push((tick, *since..until.unwrap_or(Millis::MAX))),
            _ => {}
        }
    }

    fn config(&self) -> &Config {
        self.configs
            .last()
            .expect("a webhook that acts has settings")
    }
}

pub(crate) fn assert_no_secret(bytes: &[u8], place: &str) {
    for mark in ["whsec_", "whsk_", CANARY] {
        let is_there = memchr::memmem::find(bytes, mark.as_bytes()).is_some();
        assert!(
            !is_there,
            "invariant 8: a secret is in {place}: {}",
            String::from_utf8_lossy(bytes)
        );
    }
}
