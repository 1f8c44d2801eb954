//! An object's timer and alarm, each set only when it has to come sooner.

use crate::time::{MINUTE, Millis, SECOND};

/// How long after a restart, or a lost Queue message, the alarm takes over.
pub const SAFETY_NET: Millis = 5 * SECOND;

/// What woke an object.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Waker {
    Call,
    Queue,
    Alarm,
    Timer,
}

/// One wake-up that the host has been asked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct WakeUp(pub Option<Millis>);

impl WakeUp {
    /// The instant to ask the host for, if the one asked for earlier will not do. Setting an
    /// alarm is a billed write, so one that comes too early is left to fire.
    pub fn need(&mut self, at: Option<Millis>, now: Millis) -> Option<Millis> {
        let at = at?.max(now);
        // One that is long overdue was dropped by the platform.
        let stands = self.0.is_some_and(|set| set <= at && set > now - MINUTE);
        (!stands).then(|| *self.0.insert(at))
    }

    pub fn fired(&mut self) {
        self.0 = None;
    }
}

/// When to delete what became old at `since`. A little slack lets one sweep take many rows.
pub fn sweep_time(since: Millis, kept_for: Millis) -> Millis {
    since + kept_for + (kept_for / 100).min(10 * MINUTE)
}
