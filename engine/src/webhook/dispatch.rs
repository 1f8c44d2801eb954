//! Choosing the next delivery to attempt.

use super::state::Circuit;
use super::{Flight, Order, Select, Start, Webhook, WebhookStore};
use crate::delivery::{Delivery, Lane};
use crate::event::{Origin, family, subscribes};
use crate::handover::Status;
use crate::outcome::Cause;
use crate::time::earliest;
use crate::{Millis, Result, Seq};

/// Rows read at once from each group of lanes.
const LOAD_SIZE: usize = 64;
/// Deliveries looked at in one poll, since each may end with no attempt.
const PICKS_PER_POLL: usize = 256;

impl<S: WebhookStore> Webhook<S> {
    /// Starts as many attempts as the limits allow. The answer is whether to come straight back.
    pub(super) fn dispatch(&mut self, now: Millis, starts: &mut Vec<Start>) -> Result<bool> {
        for _ in 0..PICKS_PER_POLL {
            let may_start = self.has_capacity()
                && self.schedule.has_requests_left()
                && self.rate_allows_at(now) <= now
                && !self.leases.is_waiting(now);
            if !may_start {
                return Ok(false);
            }
            let Some(seq) = self.next_ready(now)? else {
                return Ok(false);
            };
            let mut flight = Flight {
                chosen_at: now,
                ..Flight::default()
            };
            let ending = self.reason_not_to_send(&self.live[&seq].delivery, now);
            if ending.is_none() && self.config.policy.workspace_concurrency.is_some() {
                flight.lease = self.leases.take(now);
                if flight.lease.is_none() {
                    return Ok(false);
                }
            }
            self.dequeue(seq);
            match ending {
                Some(cause) => self.end(seq, cause, now),
                None => {
                    let is_test = self.live[&seq].delivery.lane == Lane::Test;
                    flight.probe = self.state.circuit.is_some() && !is_test;
                    self.flights.insert(seq, flight);
                    self.schedule.spend_requests();
                    starts.extend(self.start(seq, now)?);
                }
            }
        }
        Ok(true)
    }

    pub(super) fn has_capacity(&self) -> bool {
        let wanted = if self.config.endpoint.ordered || self.state.slowed {
            1
        } else {
            self.config.policy.webhook_concurrency.unwrap_or(u32::MAX)
        };
        let possible = self.schedule.most_flights();
        self.flights.len() < wanted.min(self.settings.connection_limit).min(possible) as usize
    }

    /// The earliest that any attempt could start, if nothing else changed.
    pub(super) fn work_due_at(&self, now: Millis) -> Option<Millis> {
        if self.credentials.key_missing {
            return None;
        }
        let ordinary = self.may_send_ordinary().then(|| {
            let in_memory =
                !self.loaded.is_empty() || !self.fresh.is_empty() && self.is_fresh_turn();
            let due = earliest([in_memory.then_some(now), self.rows_due_at(now)])?;
            Some(due.max(self.state.barred_until))
        });
        earliest([self.fronts.soonest(&[Lane::Test]), ordinary.flatten()])
    }

    fn may_send_ordinary(&self) -> bool {
        let is_probe_blocked = self.state.circuit.is_some() && !self.flights.is_empty();
        self.state.status == Status::Active && !self.is_stopped() && !is_probe_blocked
    }

    /// In order, a fresh delivery goes only when no row waits before it.
    fn is_fresh_turn(&self) -> bool {
        !self.config.endpoint.ordered || self.fronts.oldest(&Lane::WAITING).is_none()
    }

    fn rows_due_at(&self, now: Millis) -> Option<Millis> {
        if self.state.is_cancelling() {
            return None;
        }
        let ordered = self.config.endpoint.ordered;
        let first = self.fronts.oldest(&Lane::WAITING);
        match self.state.circuit {
            Some(circuit) => {
                let rung = match first? {
                    _ if circuit.eager => now,
                    first if ordered => first.lane_time(),
                    _ => self.fronts.soonest(&Lane::WAITING)?,
                };
                Some(rung.max(circuit.next_probe_at))
            }
            None if ordered => self.ready_at(first?),
            None => {
                let draining = !self.is_pacing() && self.fronts.oldest(&Lane::HELD).is_some();
                earliest([
                    self.fronts.soonest(&Lane::SCHEDULED),
                    draining.then_some(now),
                ])
            }
        }
    }

    /// When a row may start with the circuit closed. Pacing alone decides that for a held one.
    fn ready_at(&self, row: &Delivery) -> Option<Millis> {
        if row.lane.is_held() {
            (!self.is_pacing()).then(|| row.barred_until())
        } else {
            Some(row.lane_time())
        }
    }

    /// The delivery at the front of a queue, after reading more rows if some are due.
    fn next_ready(&mut self, now: Millis) -> Result<Option<Seq>> {
        if self.credentials.key_missing {
            return Ok(None);
        }
        if self
            .fronts
            .soonest(&[Lane::Test])
            .is_some_and(|at| at <= now)
        {
            self.flush(now)?;
            let test = self.select(&[Lane::Test], Select::new(Order::Soonest, 1))?;
            self.load(test, now)?;
        }
        let next_row = self.loaded.front().copied();
        if next_row.is_some_and(|seq| self.live[&seq].delivery.lane == Lane::Test) {
            return Ok(next_row);
        }
        if !self.may_send_ordinary() || self.state.barred_until > now {
            return Ok(None);
        }
        if next_row.is_none() && self.rows_due_at(now).is_some_and(|at| at <= now) {
            self.flush(now)?;
            let rows = match self.state.circuit {
                Some(circuit) => self.probe_row(circuit, now)?,
                None => self.due_rows(now)?,
            };
            self.load(rows, now)?;
        }
        let next_row = self.loaded.front().copied();
        let may_take_fresh =
            self.is_fresh_turn() && !(self.config.endpoint.ordered && next_row.is_some());
        let next_fresh = self.fresh.front().copied().filter(|_| may_take_fresh);
        Ok(if self.rows_turn {
            next_row.or(next_fresh)
        } else {
            next_fresh.or(next_row)
        })
    }

    fn probe_row(&self, circuit: Circuit, now: Millis) -> Result<Vec<Delivery>> {
        let one = |order| Select::new(order, 1);
        if self.config.endpoint.ordered {
            return self.select(&Lane::WAITING, one(Order::Oldest));
        }
        let untried = self.select(&[Lane::HeldUntried], one(Order::Newest).due_by(now))?;
        if !untried.is_empty() {
            return Ok(untried);
        }
        let due_by = if circuit.eager { crate::LAST_SEQ } else { now };
        self.select(&Lane::WAITING, one(Order::Soonest).due_by(due_by))
    }

    fn due_rows(&self, now: Millis) -> Result<Vec<Delivery>> {
        let oldest = Select::new(Order::Oldest, LOAD_SIZE);
        if self.config.endpoint.ordered {
            let rows = self.select(&Lane::WAITING, oldest)?.into_iter();
            return Ok(rows
                .take_while(|row| self.ready_at(row).is_some_and(|at| at <= now))
                .collect());
        }
        let soonest = Select::new(Order::Soonest, LOAD_SIZE).due_by(now);
        let mut rows = self.select(&Lane::SCHEDULED, soonest)?;
        if !self.is_pacing() {
            rows.extend(self.select(&Lane::HELD, oldest)?);
        }
        Ok(rows)
    }

    fn load(&mut self, rows: Vec<Delivery>, now: Millis) -> Result<()> {
        let (is_draining, resumed_at) = (!self.is_holding(), self.state.resumed_at.min(now));
        for row in rows {
            let live = self.check_out(row, now);
            if is_draining && live.delivery.lane.is_held() {
                live.delivery.release(resumed_at);
                live.changed = true;
                if live.delivery.lane_time() > now {
                    self.write_by(now);
                    continue;
                }
            }
            live.busy = true;
            let seq = live.delivery.seq;
            self.loaded.push_back(seq);
        }
        // Rows that do not get their turn go back, where expiry and the alarm can see them.
        self.flush_at.get_or_insert(self.next_flush(now));
        self.read_waiting_fronts()
    }

    fn dequeue(&mut self, seq: Seq) {
        self.rows_turn = self.fresh.pop_front_if(|first| *first == seq).is_some();
        self.loaded.pop_front_if(|first| *first == seq);
    }

    pub(super) fn reason_not_to_send(&self, delivery: &Delivery, now: Millis) -> Option<Cause> {
        let endpoint = &self.config.endpoint;
        if delivery.origin != Origin::Test {
            if !subscribes(&endpoint.event_types, &delivery.event_type) {
                return Some(Cause::TypeUnsubscribed);
            }
            let scope = self.config.family_scopes.get(family(&delivery.event_type));
            if scope.is_some_and(|scope| !endpoint.required_scopes.contains(scope)) {
                return Some(Cause::ScopeMissing);
            }
        }
        if self.expires_at(delivery).is_some_and(|at| at <= now) {
            return Some(Cause::Expired);
        }
        self.credentials
            .opened
            .is_none()
            .then_some(Cause::SecretUnavailable)
    }

    /// The webhook's own settings make deliveries wait, and that time does not expire them.
    pub(super) fn is_unhurried(&self) -> bool {
        self.config.endpoint.ordered || self.config.endpoint.rate_per_second.is_some()
    }

    pub(super) fn expires_at(&self, delivery: &Delivery) -> Option<Millis> {
        let lifetime = self.config.policy.expiry_seconds?.millis();
        let since = match delivery.stall {
            _ if delivery.lane.is_held() => return None,
            stall if self.is_unhurried() => stall?.since,
            _ => delivery.due_at.max(delivery.asked_until.unwrap_or(0)),
        };
        Some(since.max(self.state.resumed_at) + lifetime)
    }
}
