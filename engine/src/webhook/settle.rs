//! What the outcome of an attempt does to its delivery.

use serde::Serialize;

use super::request::lost_track;
use super::{Flight, Live, Webhook, WebhookStore};
use crate::delivery::{Attempt, Delivery, Lane, Stall};
use crate::event::Origin;
use crate::handover::News;
use crate::outcome::{Answer, Cause, Outcome};
use crate::time::{Millis, SECOND};
use crate::wake::Waker;
use crate::{Result, Seq, redact};

const SHORTEST_DEFERRAL: Millis = SECOND;
/// With the alarm's delay on top, the attempt is still made again within 30 s.
const LONGEST_DEFERRAL: Millis = 20 * SECOND;
/// How long failures gather while other attempts are in flight.
const FAILURE_FLUSH: Millis = 100;

/// One line of the operator's log. It has no payload, excerpt, URL or secret.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AttemptLog {
    /// `attempt`, or `deferral` for a failure that was not the receiver's.
    pub log: &'static str,
    pub workspace_id: String,
    pub webhook_id: String,
    pub delivery_id: String,
    pub event_id: String,
    pub event_type: String,
    pub number: u32,
    pub duration_ms: Millis,
    pub response_status: Option<u16>,
    pub error: Option<String>,
    pub woken_by: Waker,
}

impl<S: WebhookStore> Webhook<S> {
    /// Takes the outcome of a started attempt. `luck` is a random number in `0..1`, for jitter.
    pub fn finish(&mut self, seq: Seq, outcome: Outcome, luck: f64, now: Millis) -> Result<()> {
        let flight = self.flights.remove(&seq).ok_or_else(lost_track)?;
        self.leases.put_back(flight.lease);
        self.write_soon(now);
        let started_at = flight.launched_at.unwrap_or(flight.chosen_at);
        let attempt = |status, cause, excerpt| Attempt {
            started_at,
            duration: (now - started_at).max(0),
            status,
            cause,
            excerpt,
        };
        let breaker_moved = match outcome {
            Outcome::Answered(answer) => {
                let excerpt = redact::excerpt(&answer.body, &self.credentials.secret_spellings);
                let excerpt = Some(excerpt).filter(|text| !text.is_empty());
                let attempt = attempt(Some(answer.status), answer.cause(), excerpt);
                self.settle(seq, &flight, attempt, Some(&answer), luck, now)?
            }
            Outcome::Failed { cause, status } => self.settle(
                seq,
                &flight,
                attempt(status, Some(cause), None),
                None,
                luck,
                now,
            )?,
            Outcome::Ended(cause) => {
                self.end(seq, cause, now);
                false
            }
            Outcome::Deferred(reason) => {
                self.defer(seq, &flight, reason, now)?;
                false
            }
        };
        let delivery = &self.live.get(&seq).ok_or_else(lost_track)?.delivery;
        let waits = !delivery.lane.is_final();
        // Whatever is queued behind it was chosen under rules that no longer hold.
        let queues_are_stale = self.config.endpoint.ordered || flight.probe;
        if breaker_moved || waits && queues_are_stale {
            self.flush_all(now)?;
        } else if waits {
            self.write_by(if self.flights.is_empty() {
                now
            } else {
                now + FAILURE_FLUSH
            });
        }
        Ok(())
    }

    /// Records the attempt, and says whether the breaker opened, closed or tripped.
    fn settle(
        &mut self,
        seq: Seq,
        flight: &Flight,
        attempt: Attempt,
        answer: Option<&Answer>,
        luck: f64,
        now: Millis,
    ) -> Result<bool> {
        let cause = attempt.cause.clone();
        let error = cause.as_ref().map(|cause| self.profile.wording.text(cause));
        self.log("attempt", seq, Some(&attempt), error);
        let is_test = self.live_mut(seq)?.delivery.lane == Lane::Test;
        if !is_test {
            self.count_in_stats(&attempt, now)?;
        }
        self.live_mut(seq)?.delivery.record(attempt);
        let counts = !is_test && !flight.cancelled;

        let Some(cause) = cause else {
            self.succeed(seq, now)?;
            return Ok(counts && self.count_success(now));
        };
        // The old URL's answer says nothing about the new one.
        let signal = answer.filter(|_| self.profile.heeds_receiver && counts && !flight.redirected);
        let rung = self.live_mut(seq)?.delivery.rung;
        let wait = self
            .config
            .policy
            .wait_after(rung, luck)
            .filter(|_| !is_test);
        let delivery = &mut self.live_mut(seq)?.delivery;
        delivery.rung += 1;
        match wait {
            None => self.end(seq, cause, now),
            Some(wait) => {
                delivery.lane = Lane::Failed;
                delivery.due_at = now + wait;
                delivery.asked_until = signal
                    .and_then(|it| it.asked_wait(now))
                    .map(|wait| now + wait);
                self.keep_waiting(seq, flight, now)?;
            }
        }
        Ok(counts && self.count_failure(flight, wait.is_none(), signal, now))
    }

    fn succeed(&mut self, seq: Seq, now: Millis) -> Result<()> {
        let live = self.live_mut(seq)?;
        live.delivery.succeed(now);
        let payload = live.payload.take();
        if live.filed.is_none() {
            // The workspace's log keeps the only copy.
            live.delivery.lane = Lane::SucceededBare;
            self.fresh_bytes -= payload.map_or(0, |payload| payload.bytes.len());
        }
        Ok(())
    }

    fn defer(&mut self, seq: Seq, flight: &Flight, reason: &str, now: Millis) -> Result<()> {
        self.log("deferral", seq, None, Some(reason.into()));
        let delivery = &mut self.live_mut(seq)?.delivery;
        let since = delivery.stall.map_or(now, |stall| stall.since);
        let until = now + (now - since).clamp(SHORTEST_DEFERRAL, LONGEST_DEFERRAL);
        delivery.stall = Some(Stall { since, until });
        if let Some(circuit) = self.state.circuit.as_mut().filter(|_| flight.probe) {
            circuit.next_probe_at = until;
        }
        self.keep_waiting(seq, flight, now)
    }

    /// Puts back a delivery whose attempt was called off before anything was sent.
    pub(super) fn call_off(&mut self, seq: Seq, now: Millis) -> Result<()> {
        let flight = self.flights.remove(&seq).ok_or_else(lost_track)?;
        self.leases.retire(flight.lease);
        self.keep_waiting(seq, &flight, now)?;
        self.flush_all(now)
    }

    /// Files a delivery that still has attempts to come, as the webhook now stands.
    fn keep_waiting(&mut self, seq: Seq, flight: &Flight, now: Millis) -> Result<()> {
        let is_holding = self.is_holding();
        let delivery = &mut self.live_mut(seq)?.delivery;
        match delivery.lane {
            Lane::Test => {}
            _ if flight.cancelled => self.end(seq, Cause::Disabled, now),
            _ if is_holding => delivery.hold(),
            _ => {}
        }
        Ok(())
    }

    /// Ends a delivery that is in memory as exhausted.
    pub(super) fn end(&mut self, seq: Seq, cause: Cause, now: Millis) {
        let Ok(live) = self.live_mut(seq) else { return };
        let is_news = cause != Cause::Disabled && live.delivery.origin != Origin::Test;
        live.delivery.exhaust(cause, now);
        if is_news {
            let view = self.view(&self.live[&seq].delivery);
            self.notify(News::Exhausted(Box::new(view)), now);
        }
        self.write_by(now + FAILURE_FLUSH);
    }

    /// A delivery in memory that is about to change and is no longer queued or in flight.
    fn live_mut(&mut self, seq: Seq) -> Result<&mut Live> {
        let live = self.live.get_mut(&seq).ok_or_else(lost_track)?;
        (live.changed, live.busy) = (true, false);
        Ok(live)
    }

    fn log(
        &mut self,
        log: &'static str,
        seq: Seq,
        attempt: Option<&Attempt>,
        error: Option<String>,
    ) {
        let Some(Live { delivery, .. }) = self.live.get(&seq) else {
            return;
        };
        let Delivery {
            event_id,
            event_type,
            attempts,
            ..
        } = delivery;
        let line = AttemptLog {
            log,
            workspace_id: self.config.workspace_id.clone(),
            webhook_id: self.config.endpoint.id.clone(),
            delivery_id: self.config.endpoint.delivery_id(delivery),
            event_id: event_id.clone(),
            event_type: event_type.clone(),
            number: attempts + 1,
            duration_ms: attempt.map_or(0, |attempt| attempt.duration),
            response_status: attempt.and_then(|attempt| attempt.status),
            error,
            woken_by: self.schedule.woken_by,
        };
        self.schedule.logs.push(line);
    }
}
