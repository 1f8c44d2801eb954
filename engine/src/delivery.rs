//! One event on its way to one webhook.

use serde::{Deserialize, Serialize};

use crate::Seq;
use crate::event::{Event, Origin};
use crate::outcome::Cause;
use crate::time::Millis;

/// The newest attempts that a delivery remembers, which bounds the size of its row.
const ATTEMPTS_KEPT: usize = 128;

/// Where a delivery is filed. Every look-up reads one lane in order, so none scans the history.
/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lane {
    /// A test that has one attempt, whatever the webhook's status.
    Test = 0,
    Pending = 1,
    Failed = 2,
    HeldUntried = 3,
    HeldTried = 4,
    Succeeded = 5,
    Exhausted = 6,
    /// Succeeded, and its payload is not kept here.
    SucceededBare = 7,
    /// Exhausted, and its payload is gone.
    ExhaustedBare = 8,
}

impl Lane {
    pub const COUNT: usize = 9;
    pub const SCHEDULED: [Self; 2] = [Self::Pending, Self::Failed];
    pub const HELD: [Self; 2] = [Self::HeldUntried, Self::HeldTried];
    pub const WAITING: [Self; 4] = [
        Self::Pending,
        Self::Failed,
        Self::HeldUntried,
        Self::HeldTried,
    ];
    pub const FINAL: [Self; 4] = [
        Self::Succeeded,
        Self::Exhausted,
        Self::SucceededBare,
        Self::ExhaustedBare,
    ];

    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Test]
            .into_iter()
            .chain(Self::WAITING)
            .chain(Self::FINAL)
    }

    pub fn is_final(self) -> bool {
        Self::FINAL.contains(&self)
    }

    pub fn is_held(self) -> bool {
        Self::HELD.contains(&self)
    }

    pub fn has_payload(self) -> bool {
        !matches!(self, Self::SucceededBare | Self::ExhaustedBare)
    }
}

/// Stored by position, like everything inside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub seq: Seq,
    pub event_id: String,
    pub event_type: String,
    pub origin: Origin,
    pub created_at: Millis,
    pub lane: Lane,
    /// When its rung is due or, once it is final, when it became so.
    pub due_at: Millis,
    /// The instant that the receiver's `Retry-After` named.
    pub asked_until: Option<Millis>,
    pub stall: Option<Stall>,
    /// Failures on the present ladder. Recovering starts a new one.
    pub rung: u32,
    pub attempts: u32,
    pub cause: Option<Cause>,
    pub history: Vec<Attempt>,
}

/// A run of failures that were not the receiver's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stall {
    pub since: Millis,
    pub until: Millis,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub started_at: Millis,
    pub duration: Millis,
    pub status: Option<u16>,
    pub cause: Option<Cause>,
    pub excerpt: Option<String>,
}

impl Delivery {
    pub fn new(event: &Event, lane: Lane) -> Self {
        Self {
            seq: event.seq,
            event_id: event.id.clone(),
            event_type: event.event_type.clone(),
            origin: event.origin,
            created_at: event.created_at,
            lane,
            due_at: event.created_at,
            asked_until: None,
            stall: None,
            rung: 0,
            attempts: 0,
            cause: None,
            history: Vec::new(),
        }
    }

    /// The instant that orders it in its lane: when it may next be tried, or when it ended.
    pub fn lane_time(&self) -> Millis {
        self.due_at.max(self.barred_until())
    }

    /// Until then it waits even when everything else is made due.
    pub fn barred_until(&self) -> Millis {
        let stalled_until = self.stall.map(|stall| stall.until);
        self.asked_until.max(stalled_until).unwrap_or(0)
    }

    pub fn record(&mut self, attempt: Attempt) {
        self.attempts += 1;
        self.stall = None;
        self.asked_until = None;
        self.cause.clone_from(&attempt.cause);
        if self.history.len() == ATTEMPTS_KEPT {
            self.history.remove(0);
        }
        self.history.push(attempt);
    }

    pub fn hold(&mut self) {
        self.lane = if self.attempts == 0 {
            Lane::HeldUntried
        } else {
            Lane::HeldTried
        };
    }

    /// Makes a held delivery due at `at`, unless its `Retry-After` bars it.
    pub fn release(&mut self, at: Millis) {
        let barred = self.asked_until.is_some_and(|until| until > at);
        self.lane = if barred { Lane::Failed } else { Lane::Pending };
        self.due_at = at;
    }

    /// Asks for one more attempt now.
    pub fn revive(&mut self, now: Millis) {
        self.refile(Lane::Pending, now);
        self.cause = None;
    }

    pub fn succeed(&mut self, now: Millis) {
        self.refile(Lane::Succeeded, now);
    }

    pub fn exhaust(&mut self, cause: Cause, now: Millis) {
        // A test is never sent again, so it needs no payload.
        let is_test = self.origin == Origin::Test;
        self.refile(
            if is_test {
                Lane::ExhaustedBare
            } else {
                Lane::Exhausted
            },
            now,
        );
        self.cause = Some(cause);
    }

    fn refile(&mut self, lane: Lane, now: Millis) {
        self.lane = lane;
        self.due_at = now;
        self.asked_until = None;
        self.stall = None;
    }
}
