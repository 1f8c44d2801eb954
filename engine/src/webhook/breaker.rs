//! What attempts do to the webhook as a whole: the count, the circuit, and turning it off.

use super::state::{Circuit, Job, Task};
use super::{Flight, Webhook, WebhookStore};
use crate::handover::{News, Notice, Status};
use crate::outcome::Answer;
use crate::profile::Counted;
use crate::time::{HOUR, Millis};

/// However long the circuit has been open, it takes this many failed probes to disable.
const PROBES_BEFORE_DISABLING: u32 = 10;
const LONGEST_BAR: Millis = HOUR;

impl<S: WebhookStore> Webhook<S> {
    /// Says whether the circuit closed.
    pub(super) fn count_success(&mut self, now: Millis) -> bool {
        self.state.consecutive_failures = 0;
        self.state.slowed = false;
        self.close_circuit("attempt_succeeded", now)
    }

    /// Says whether the circuit opened or the webhook was turned off.
    pub(super) fn count_failure(
        &mut self,
        flight: &Flight,
        exhausted: bool,
        signal: Option<&Answer>,
        now: Millis,
    ) -> bool {
        if exhausted || self.profile.breaker_counts == Counted::FailedAttempts {
            self.state.consecutive_failures = self.state.consecutive_failures.saturating_add(1);
        }
        if let Some(answer) = signal {
            if answer.status == 410 {
                return self.trip("gone", now);
            }
            self.slow_down(answer, now);
        }
        let policy = &self.config.policy;
        if let Some(circuit) = &mut self.state.circuit {
            if !flight.probe || flight.redirected {
                return false;
            }
            circuit.failed_probes = circuit.failed_probes.saturating_add(1);
            circuit.next_probe_at = now + policy.wait_for_probe(circuit.failed_probes);
            circuit.eager = false;
            let open_for = self.state.stopped_at.unwrap_or(now) - circuit.opened_at;
            let too_long = policy
                .breaker
                .disable_after_seconds
                .is_some_and(|it| open_for >= it.millis());
            return too_long
                && circuit.failed_probes >= PROBES_BEFORE_DISABLING
                && self.trip("circuit_stayed_open", now);
        }
        if policy
            .breaker
            .threshold
            .is_none_or(|it| self.state.consecutive_failures < it)
        {
            return false;
        }
        if !self.profile.probes {
            return self.trip("consecutive_failures", now);
        }
        self.state.circuit = Some(Circuit {
            opened_at: now,
            failed_probes: 0,
            next_probe_at: now + policy.wait_for_probe(0),
            eager: false,
        });
        let reason = "consecutive_failures".into();
        self.notify(News::CircuitOpened { reason }, now);
        true
    }

    fn slow_down(&mut self, answer: &Answer, now: Millis) {
        let state = &mut self.state;
        match answer.asked_wait(now) {
            Some(wait) => {
                state.last_asked_until = state.last_asked_until.max(now + wait);
                if matches!(answer.status, 429 | 503) {
                    state.barred_until = state.barred_until.max(now + wait.min(LONGEST_BAR));
                }
            }
            None => state.slowed |= matches!(answer.status, 429 | 502 | 504),
        }
    }

    /// Says whether it was open.
    pub(super) fn close_circuit(&mut self, reason: &str, now: Millis) -> bool {
        let was_open = self.state.circuit.take().is_some();
        if was_open {
            self.resume(now);
            self.state.unpaused = false;
            self.notify(
                News::CircuitClosed {
                    reason: reason.into(),
                },
                now,
            );
        }
        was_open
    }

    fn trip(&mut self, reason: &str, now: Millis) -> bool {
        self.turn_off(now, Some(now), now);
        self.track_stop(now);
        self.notify(
            News::Disabled {
                reason: reason.into(),
            },
            now,
        );
        true
    }

    /// Disables the webhook. The caller then writes everything, so that the job finds it.
    pub(super) fn turn_off(&mut self, at: Millis, tripped_at: Option<Millis>, now: Millis) {
        let state = &mut self.state;
        state.status = Status::Disabled;
        state.disabled_at = Some(at);
        state.tripped_at = tripped_at;
        state.circuit = None;
        state.barred_until = 0;
        state.slowed = false;
        state.unpaused = false;
        self.flights
            .values_mut()
            .for_each(|flight| flight.cancelled = true);
        self.cancel_waiting(now);
    }

    /// Replaces every other job: there is nothing left for one to do.
    pub(super) fn cancel_waiting(&mut self, now: Millis) {
        self.state.jobs.clear();
        self.state.jobs.push_back(Job {
            task: Task::Cancel,
            asked_at: now,
            after: 0,
            through: self.received,
        });
    }

    pub(super) fn notify(&mut self, news: News, now: Millis) {
        let host = self.credentials.destination.host().into();
        self.unwritten_notices.push(Notice {
            at: now,
            host,
            news,
        });
        self.write_soon(now);
    }
}
