//! Doing what is due, and folding everything that is not into a timer and an alarm.

use super::{Call, Errand, Workspace, WorkspaceStore};
use crate::Result;
use crate::time::{Millis, SECOND, earliest};
use crate::wake::{SAFETY_NET, Waker};

/// One invocation may call other objects 1,000 times on any plan. An alarm then takes over.
const CALLS_PER_INVOCATION: u32 = 800;

/// What the host must do now.
#[derive(Debug, Default)]
pub struct Effects {
    pub calls: Vec<Call>,
    pub errand: Option<Errand>,
    /// Call [`Workspace::woke`] at this instant. It may be lost.
    pub timer: Option<Millis>,
    /// Set the alarm to this instant, in the same commit as the writes so far.
    pub alarm: Option<Millis>,
    /// The workspace is deleted, and nothing else is left: erase its storage and drop it.
    pub destroy: bool,
}

impl<S: WorkspaceStore> Workspace<S> {
    /// Notes what woke the object, and takes the steps that wait for a turn of their own.
    pub fn woke(&mut self, waker: Waker, now: Millis) -> Result<()> {
        if waker != Waker::Timer {
            self.outbox.calls_made = 0;
        }
        match waker {
            Waker::Call | Waker::Queue => return Ok(()),
            Waker::Timer => self.timer.fired(),
            Waker::Alarm => {
                self.alarm.fired();
                self.outbox.check_up(now);
                self.write_marks(None)?;
                self.find_oldest_entry()?;
            }
        }
        self.commit()?;
        if let Some(index) = self.ready_replay() {
            self.advance_replay(index, now)?;
        }
        if self.next_trim_at(now).is_some_and(|at| at <= now) {
            self.trim(now)?;
        }
        Ok(())
    }

    pub fn poll(&mut self, now: Millis) -> Result<Effects> {
        let mut effects = Effects::default();
        let has_more = self.make_calls(CALLS_PER_INVOCATION, now, &mut effects.calls)?;
        let is_spent = self.outbox.calls_made >= CALLS_PER_INVOCATION;
        if !is_spent {
            effects.errand = self.next_errand(now)?;
            self.outbox.calls_made += u32::from(effects.errand.is_some());
        }
        effects.destroy = self.state.deleting && self.webhooks.is_empty() && self.is_listed();

        let has_step = has_more || !self.staged.entries.is_empty() || self.ready_replay().is_some();
        let errand_retry_at = Some(self.errands.retry_at).filter(|at| *at > now);
        let next = earliest([
            has_step.then_some(now),
            self.outbox.next_retry_at(now),
            errand_retry_at,
            self.next_trim_at(now),
        ]);
        let soon = next.filter(|at| *at < now + SECOND);
        effects.timer = self.timer.need(soon, now);

        // While anything is unconfirmed, the alarm stands ready to take over after a restart.
        let is_busy = soon.is_some()
            || !self.outbox.is_settled()
            || !self.state.replays.is_empty()
            || self.has_errands()
            || self.marks_are_stale();
        let alarm = earliest([
            is_spent.then_some(now),
            is_busy.then_some(now + SAFETY_NET),
            next.filter(|_| soon.is_none()),
        ]);
        effects.alarm = self.alarm.need(alarm, now);
        Ok(effects)
    }
}
