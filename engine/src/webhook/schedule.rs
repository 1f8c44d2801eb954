//! Doing what is due, and folding everything that is not into a timer, a hint and an alarm.

use std::collections::VecDeque;

use super::{AttemptLog, Start, Webhook, WebhookStore};
use crate::Result;
use crate::delivery::Lane;
use crate::handover::Hint;
use crate::slots::{LeaseId, SlotRequest};
use crate::time::{DAY, Millis, SECOND, earliest};
use crate::wake::{SAFETY_NET, WakeUp, Waker};

const CHORES_PER_POLL: usize = 3;
/// The Queue counts in whole seconds, so a shorter wait is left to a timer.
const SHORTEST_HINT: Millis = 900;
const LONGEST_HINT: Millis = DAY;
const NOTICES_HINT_INTERVAL: Millis = 10 * SECOND;
const KEY_CHECK_INTERVAL: Millis = 20 * SECOND;
/// A little over a second, so that uneven network delay does not show a receiver a higher rate.
const RATE_WINDOW: Millis = 1050;
/// The most that one attempt asks of the platform: four look-ups, a record, a slot twice, the
/// request, a socket and a hint.
const REQUESTS_PER_ATTEMPT: u32 = 10;

/// What the host must do now.
#[derive(Debug, Default)]
pub struct Effects {
    pub starts: Vec<Start>,
    /// Call [`Webhook::woke`] at this instant. It may be lost.
    pub timer: Option<Millis>,
    /// Set the alarm to this instant, in the same commit as the writes so far.
    pub alarm: Option<Millis>,
    /// Queue messages, each with its delay in seconds.
    pub hints: Vec<(Hint, u32)>,
    /// Ask for a slot, and pass the answer to [`Webhook::slot_answered`].
    pub borrow_slot: Option<SlotRequest>,
    pub return_slots: Vec<LeaseId>,
    pub logs: Vec<AttemptLog>,
}

pub(super) struct Schedule {
    timer: WakeUp,
    alarm: WakeUp,
    /// When the earliest hint on its way should arrive.
    hint_at: Option<Millis>,
    /// Something happened since it was opened. Until then, an earlier hint is still on its way.
    pub stirred: bool,
    pub notices_hint_at: Millis,
    pub woken_by: Waker,
    /// Outgoing requests that this invocation may have made, and the platform's limit.
    requests_spent: u32,
    request_limit: u32,
    pub launches: VecDeque<Millis>,
    /// Launches before a restart are forgotten, so a rate starts again only after this.
    rate_resumes_at: Millis,
    pub logs: Vec<AttemptLog>,
}

impl Schedule {
    pub fn new(alarm: Option<Millis>, reopened_at: Option<Millis>, request_limit: u32) -> Self {
        Self {
            timer: WakeUp(None),
            alarm: WakeUp(alarm),
            hint_at: None,
            stirred: false,
            notices_hint_at: 0,
            woken_by: Waker::Call,
            requests_spent: 0,
            request_limit,
            launches: VecDeque::new(),
            rate_resumes_at: reopened_at.map_or(0, |at| at + RATE_WINDOW),
            logs: Vec::new(),
        }
    }

    /// Past this many, not even a new invocation could start another attempt.
    pub fn most_flights(&self) -> u32 {
        self.request_limit / REQUESTS_PER_ATTEMPT
    }

    pub fn has_requests_left(&self) -> bool {
        self.requests_spent + REQUESTS_PER_ATTEMPT <= self.request_limit
    }

    pub fn spend_requests(&mut self) {
        self.requests_spent += REQUESTS_PER_ATTEMPT;
    }
}

impl<S: WebhookStore> Webhook<S> {
    /// Notes what woke the object. All but the timer start a new invocation.
    pub fn woke(&mut self, waker: Waker, now: Millis) {
        let schedule = &mut self.schedule;
        match waker {
            Waker::Timer => return schedule.timer.fired(),
            Waker::Call => {}
            Waker::Alarm => schedule.alarm.fired(),
            Waker::Queue => drop(schedule.hint_at.take_if(|at| *at < now + SHORTEST_HINT)),
        }
        schedule.stirred |= waker != Waker::Call;
        schedule.woken_by = waker;
        schedule.requests_spent = self.flights.len() as u32 * REQUESTS_PER_ATTEMPT;
    }

    pub fn poll(&mut self, now: Millis) -> Result<Effects> {
        let mut effects = Effects::default();
        for _ in 0..CHORES_PER_POLL {
            self.flush_if_due(now)?;
            match self.next_chore(now) {
                Some((at, chore)) if at <= now => self.do_chore(chore, now)?,
                _ => break,
            }
        }
        self.schedule
            .launches
            .retain(|at| (0..RATE_WINDOW).contains(&(now - at)));
        let has_more = self.dispatch(now, &mut effects.starts)?;
        self.flush_if_due(now)?;
        if self.state.unpaused && Lane::HELD.iter().all(|lane| self.state.size(*lane) == 0) {
            self.state.unpaused = false;
            self.write_soon(now);
        }
        effects.borrow_slot = self.slot_request();
        effects.return_slots = self.leases.unused();
        effects.logs = std::mem::take(&mut self.schedule.logs);
        self.plan_wake_ups(has_more, now, &mut effects);
        Ok(effects)
    }

    fn flush_if_due(&mut self, now: Millis) -> Result<()> {
        // The second test is for a clock that went back.
        if self
            .flush_at
            .is_some_and(|at| at <= now || at > now + SAFETY_NET)
        {
            self.flush(now)?;
        }
        Ok(())
    }

    pub(super) fn rate_allows_at(&self, now: Millis) -> Millis {
        let Some(rate) = self.config.endpoint.rate_per_second else {
            return now;
        };
        let launches = &self.schedule.launches;
        let unlaunched = self
            .flights
            .values()
            .filter(|it| it.launched_at.is_none())
            .count();
        let excess = (launches.len() + unlaunched).checked_sub(rate as usize);
        let free_at = excess.map_or(now, |index| {
            launches.get(index).unwrap_or(&now) + RATE_WINDOW
        });
        free_at.max(self.schedule.rate_resumes_at.min(now + RATE_WINDOW))
    }

    fn plan_wake_ups(&mut self, has_more: bool, now: Millis, effects: &mut Effects) {
        let work_at = self.work_due_at(now).map(|at| at.max(now));
        let chore_at = self.next_chore(now).map(|(at, _)| at);
        let is_near = |at: &Millis| *at < now + SHORTEST_HINT;

        // Work that is due and has not started is waiting for an attempt or a slot, not a timer.
        let start_at = work_at.filter(is_near).map(|at| {
            at.max(self.rate_allows_at(now))
                .max(self.leases.ask_again_at)
        });
        let start_at = start_at.filter(|at| *at > now || has_more);
        let timer = earliest([start_at, chore_at.filter(is_near), self.flush_at]);
        effects.timer = self.schedule.timer.need(timer, now);

        if let Some(at) = work_at.filter(|at| !is_near(at)) {
            self.hint_at(at, now, effects);
        }
        let notices_at = self.hint_at_notices(now, effects);

        let has_rows_in_memory = self.live.range(..=self.state.stored).next().is_some();
        let needs_new_invocation =
            work_at == Some(now) && !self.schedule.has_requests_left() && self.has_capacity();
        let needs_key = self.credentials.key_missing
            && Lane::all().any(|it| !it.is_final() && self.state.size(it) > 0);
        let alarm = earliest([
            needs_new_invocation.then_some(now),
            has_rows_in_memory.then_some(now + SAFETY_NET),
            work_at.map(|at| at + SAFETY_NET),
            chore_at.map(|at| if is_near(&at) { now + SAFETY_NET } else { at }),
            notices_at,
            needs_key.then_some(now + KEY_CHECK_INTERVAL),
        ]);
        effects.alarm = self.schedule.alarm.need(alarm, now);
    }

    /// One message stands for every waiting delivery: it wakes the webhook for the first.
    fn hint_at(&mut self, due: Millis, now: Millis, effects: &mut Effects) {
        let schedule = &mut self.schedule;
        let slack = SECOND - SHORTEST_HINT;
        let is_on_its_way = schedule
            .hint_at
            .is_some_and(|at| at <= due + slack && at + SECOND > now);
        if schedule.stirred && !is_on_its_way {
            let seconds = (due - now + slack).min(LONGEST_HINT) / SECOND;
            schedule.hint_at = Some(now + seconds * SECOND);
            let webhook = self.config.endpoint.id.clone();
            effects.hints.push((Hint::Due { webhook }, seconds as u32));
        }
    }

    /// Asks the workspace to collect notices, and says when to ask again.
    fn hint_at_notices(&mut self, now: Millis, effects: &mut Effects) -> Option<Millis> {
        if self.state.last_notice <= self.state.notices_taken {
            return None;
        }
        let next_at = &mut self.schedule.notices_hint_at;
        if *next_at <= now || *next_at > now + NOTICES_HINT_INTERVAL {
            *next_at = now + NOTICES_HINT_INTERVAL;
            let hint = Hint::Notices {
                workspace: self.config.workspace_id.clone(),
                webhook: self.config.endpoint.id.clone(),
            };
            effects.hints.push((hint, 0));
        }
        Some(*next_at)
    }
}
