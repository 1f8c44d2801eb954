//! Taking a hand-over: new settings, new events, and the report that answers it.

use super::credentials::Credentials;
use super::state::{Job, Task};
use super::{Live, Webhook, WebhookStore};
use crate::delivery::{Delivery, Lane};
use crate::event::{Event, Origin};
use crate::handover::{Config, Handover, Health, Report, Status};
use crate::outcome::Cause;
use crate::storage::{Direction, EVERY_KEY, Shelf};
use crate::{Millis, Result};

/// With this much ready to start, more events are better left in the workspace's log.
const CONGESTED_COUNT: usize = 256;
const CONGESTED_BYTES: usize = 512 * 1024;
/// So they are when no attempt can start, and none has for this long.
const STALLED_AFTER: Millis = 250;
/// With this much in memory, all of it is written.
const MOST_FRESH_COUNT: i64 = 8192;
const MOST_FRESH_BYTES: usize = 3 * 1024 * 1024;
const NOTICES_PER_REPORT: usize = 100;

impl<S: WebhookStore> Webhook<S> {
    /// Takes what is new in `handover`. The answer is whether it was too full to take it all.
    pub fn accept(&mut self, handover: Handover, now: Millis) -> Result<bool> {
        if let Some(config) = handover
            .config
            .filter(|it| it.version > self.config.version)
        {
            self.configure(*config, now)?;
        }
        if handover.notices_taken > self.state.notices_taken {
            self.state.notices_taken = handover.notices_taken;
            self.schedule.notices_hint_at = now;
            self.store
                .remove(Shelf::Notices, 0..=handover.notices_taken)?;
            self.write_soon(now);
        }
        if handover.after > self.received {
            return Ok(false);
        }
        let mut full = false;
        let known = self.received;
        for event in handover.events.iter().filter(|event| event.seq > known) {
            full = !self.has_room_for(event);
            if full {
                break;
            }
            self.take(event, now);
        }
        let crowded =
            self.live.len() as i64 > MOST_FRESH_COUNT || self.fresh_bytes > MOST_FRESH_BYTES;
        // Tests and probes are picked from rows.
        let needs_rows = self.state.circuit.is_some_and(|it| it.next_probe_at <= now)
            && self.flights.is_empty()
            || handover.events.iter().any(|it| it.origin == Origin::Test);
        if crowded || needs_rows || full {
            self.flush_all(now)?;
        }
        Ok(full)
    }

    /// Whether to put off the report for a moment, so that the backlog stays in the workspace's
    /// log and is not written a second time.
    pub fn is_congested(&self, now: Millis) -> bool {
        let is_crowded = self.fresh.len() > CONGESTED_COUNT || self.fresh_bytes > CONGESTED_BYTES;
        let is_stalled = || {
            let mut flights = self.flights.values();
            !self.has_capacity() && flights.all(|it| now - it.chosen_at >= STALLED_AFTER)
        };
        !self.fresh.is_empty() && (is_crowded || is_stalled())
    }

    pub fn report(&self, full: bool) -> Result<Report> {
        let notices = if self.state.last_notice > self.state.notices_taken {
            let oldest = Direction::OldestFirst;
            self.store
                .list(Shelf::Notices, EVERY_KEY, oldest, NOTICES_PER_REPORT)?
        } else {
            Vec::new()
        };
        Ok(Report {
            config_version: self.config.version,
            received: self.received,
            stored: self.state.stored,
            full,
            health: Health {
                status: self.state.status,
                circuit_open: self.state.circuit.is_some(),
                consecutive_failures: self.state.consecutive_failures,
                disabled_at: self.state.disabled_at,
            },
            notices,
        })
    }

    fn has_room_for(&self, event: &Event) -> bool {
        let unwritten = self.fresh_bytes + event.weight() + self.fresh.len() * 256;
        self.stored_bytes + unwritten as u64 <= self.settings.storage_limit
            || self.live.is_empty() && self.state.lane_sizes.iter().all(|size| *size == 0)
    }

    fn take(&mut self, event: &Event, now: Millis) {
        self.received = event.seq;
        self.write_soon(now);
        let mut delivery = Delivery::new(event, Lane::Pending);
        // The workspace's clock may be ahead of this one.
        delivery.due_at = delivery.due_at.min(now);
        if self.is_lone_test(event.origin) {
            delivery.lane = Lane::Test;
        } else if self.state.status == Status::Disabled || event.seq <= self.state.off_through {
            // A time in the future shows that the clocks disagree, so it proves nothing.
            let came_while_off = self
                .state
                .tripped_at
                .is_some_and(|at| at < event.created_at && event.created_at <= now);
            let is_published = event.origin == Origin::Published;
            if came_while_off && is_published && !self.profile.records_while_disabled {
                return;
            }
            delivery.exhaust(Cause::Disabled, now);
        } else if self.is_holding() {
            delivery.hold();
        }
        let busy = delivery.lane == Lane::Pending;
        if busy {
            self.fresh.push_back(event.seq);
        }
        self.fresh_bytes += event.payload.bytes.len();
        let live = Live {
            delivery,
            payload: Some(event.payload.clone()),
            filed: None,
            changed: true,
            busy,
            arrived_at: now,
        };
        self.live.insert(event.seq, live);
    }

    pub(super) fn configure(&mut self, config: Config, now: Millis) -> Result<()> {
        self.flush_all(now)?;
        self.credentials = Credentials::open(&config, &self.settings.vault)?;
        let was_unhurried = self.is_unhurried();
        let old = std::mem::replace(&mut self.config, config);
        let (before, after) = (&old.endpoint, &self.config.endpoint);
        if before.url != after.url || before.echo != after.echo {
            self.forget_old_destination(now);
        }
        if was_unhurried && !self.is_unhurried() {
            self.state.resumed_at = now;
        }
        if self.config.endpoint.order.number > self.state.order_number {
            self.carry_out_order(now);
        }
        if old.suspended && !self.config.suspended {
            self.state.unpaused = false;
        }
        self.track_stop(now);
        let drops_captures =
            !self.config.endpoint.echo && self.state.oldest_capture_at.take().is_some();
        self.state_changed = true;
        self.flush_all_with(now, &|webhook| {
            if drops_captures {
                webhook.store.remove(Shelf::Captures, EVERY_KEY)?;
            }
            webhook.store.put(Shelf::Config, 0, &webhook.config)
        })
    }

    /// What the old receiver asked for says nothing about the new one.
    fn forget_old_destination(&mut self, now: Millis) {
        self.flights
            .values_mut()
            .for_each(|flight| flight.redirected = true);
        self.state.barred_until = 0;
        self.state.slowed = false;
        if let Some(circuit) = &mut self.state.circuit {
            circuit.next_probe_at = self.state.stopped_at.unwrap_or(now);
            circuit.eager = true;
        }
        if std::mem::take(&mut self.state.last_asked_until) > now {
            self.state.jobs.push_back(Job {
                task: Task::DropRetryAfter,
                asked_at: now,
                after: 0,
                through: self.received,
            });
        }
    }

    fn carry_out_order(&mut self, now: Millis) {
        let order = self.config.endpoint.order;
        self.state.order_number = order.number;
        let was_off_unseen = order.off_through > self.state.off_through;
        if self.state.status != Status::Disabled
            && (was_off_unseen || order.status == Status::Disabled)
        {
            self.turn_off(order.at, None, now);
        }
        let before = std::mem::replace(&mut self.state.status, order.status);
        if before == Status::Disabled && order.status != Status::Disabled {
            let by_breaker = self.state.tripped_at.is_some();
            self.state.off_through = if by_breaker {
                order.log_end
            } else {
                order.off_through
            };
            self.state.disabled_at = None;
        }
        if order.status == Status::Active {
            self.state.consecutive_failures = 0;
            self.close_circuit("status_set_active", now);
            if before == Status::Paused {
                self.state.unpaused = true;
            }
        }
    }

    /// Notes the start or end of a stop, and says whether there was one.
    pub(super) fn track_stop(&mut self, now: Millis) -> bool {
        match (self.state.stopped_at, self.is_stopped()) {
            (None, true) => self.state.stopped_at = Some(now),
            (Some(since), false) => {
                self.state.stopped_at = None;
                self.resume(now);
                if let Some(circuit) = &mut self.state.circuit {
                    let stopped_for = (now - since.max(circuit.opened_at)).max(0);
                    circuit.opened_at += stopped_for;
                    circuit.next_probe_at += stopped_for;
                }
            }
            _ => return false,
        }
        self.state_changed = true;
        true
    }
}
