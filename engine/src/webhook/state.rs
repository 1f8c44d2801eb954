//! What a webhook stores besides its deliveries.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::stats::Hour;
use crate::delivery::Lane;
use crate::handover::Status;
use crate::{Millis, Seq};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct State {
    /// Every event up to here is written, or was dropped by a rule.
    pub stored: Seq,
    pub lane_sizes: [i64; Lane::COUNT],

    pub status: Status,
    /// The last of the user's status orders that was carried out.
    pub order_number: u64,
    pub disabled_at: Option<Millis>,
    /// When the breaker last disabled it, which its workspace learns only later.
    pub tripped_at: Option<Millis>,
    /// Events up to here came before it was last turned back on.
    pub off_through: Seq,

    pub consecutive_failures: u32,
    pub circuit: Option<Circuit>,
    /// A 429 or 503 asked the whole webhook to wait until then.
    pub barred_until: Millis,
    /// No delivery has a `Retry-After` later than this.
    pub last_asked_until: Millis,
    /// One request at a time, until the next success.
    pub slowed: bool,

    pub stopped_at: Option<Millis>,
    /// Expiry counts from here at the earliest.
    pub resumed_at: Millis,
    /// The held deliveries are left from a pause, so `heldPerMinute` applies.
    pub unpaused: bool,
    pub last_release_at: Millis,

    pub jobs: VecDeque<Job>,
    pub last_notice: i64,
    pub notices_taken: i64,
    pub hour: Hour,
    pub last_capture: i64,
    pub oldest_capture_at: Option<Millis>,
}

/// An open circuit.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Circuit {
    /// Moved on by the time spent stopped, which does not count towards disabling.
    pub opened_at: Millis,
    pub failed_probes: u32,
    pub next_probe_at: Millis,
    /// The URL is new, so the next probe need not wait for a rung.
    pub eager: bool,
}

/// A change to many deliveries, made in steps from `after` to `through`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Job {
    pub task: Task,
    pub asked_at: Millis,
    pub after: Seq,
    pub through: Seq,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Task {
    Cancel,
    DropRetryAfter,
    Recover,
    /// Files as held what a hold had not reached when it ended, so that it drains with the rest.
    Hold,
}

impl State {
    pub fn size(&self, lane: Lane) -> i64 {
        self.lane_sizes[lane as usize]
    }

    pub fn is_cancelling(&self) -> bool {
        self.jobs.iter().any(|job| job.task == Task::Cancel)
    }
}
