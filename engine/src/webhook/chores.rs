//! Work on many deliveries, done in bounded steps: jobs, holding, pacing, expiry and retention.

use super::echo::CAPTURES_KEPT_FOR;
use super::state::{Job, Task};
use super::{Order, Select, Webhook, WebhookStore};
use crate::delivery::{Delivery, Lane};
use crate::handover::Status;
use crate::outcome::Cause;
use crate::policy::Amount;
use crate::time::{MINUTE, Millis, earliest};
use crate::wake::sweep_time;
use crate::{LAST_SEQ, Result};

const STEP: usize = 200;
/// Held deliveries go out this many at a time.
const RELEASE_SIZE: f64 = 2.0;

#[derive(Clone, Copy, Debug)]
pub(super) enum Chore {
    Job(Job),
    /// A restart cut off an attempt that was in flight when the webhook was turned off.
    CancelLeftovers,
    Hold,
    ExpireHeld {
        held_for: Millis,
    },
    Expire {
        lifetime: Millis,
    },
    Release,
    DropPayloads {
        lane: Lane,
        kept_for: Millis,
    },
    DropRecords {
        kept_for: Millis,
    },
    MakeRoom,
    DropCaptures,
}

impl<S: WebhookStore> Webhook<S> {
    /// The chore that is due first. Among those that are due now, the order here decides.
    pub(super) fn next_chore(&self, now: Millis) -> Option<(Millis, Chore)> {
        let (policy, fronts) = (&self.config.policy, &self.fronts);
        let millis = |seconds: Option<Amount>| seconds.map(Amount::millis);
        let when = |due: bool, chore| due.then_some((now, chore));
        let first_held = fronts.oldest(&Lane::HELD);
        let first_scheduled = fronts.soonest(&Lane::SCHEDULED);
        let is_holding = self.is_holding();
        let is_off = self.state.status == Status::Disabled;

        let expire_held = || {
            let applies = (is_holding || self.is_pacing()) && !self.credentials.key_missing;
            let held_for = millis(policy.held_seconds).filter(|_| applies)?;
            Some((
                first_held?.created_at + held_for,
                Chore::ExpireHeld { held_for },
            ))
        };
        let expire = || {
            let applies = !is_holding && !self.is_unhurried();
            let lifetime = millis(policy.expiry_seconds).filter(|_| applies)?;
            let since = earliest([first_scheduled, first_held.map(|_| 0)])?;
            Some((
                since.max(self.state.resumed_at) + lifetime,
                Chore::Expire { lifetime },
            ))
        };
        let release = || {
            first_held.filter(|_| self.is_pacing() && !is_holding)?;
            let (_, interval) = self.pace()?;
            let last = self.state.last_release_at;
            let is_first = last < self.state.resumed_at || last > now;
            Some((if is_first { now } else { last + interval }, Chore::Release))
        };
        let drop_payloads = |lane, seconds| {
            let kept_for = millis(seconds)?;
            let at = sweep_time(fronts.soonest(&[lane])?, kept_for);
            Some((at, Chore::DropPayloads { lane, kept_for }))
        };
        let drop_records = || {
            let kept_for = millis(policy.retention.record_seconds)?;
            Some((
                sweep_time(self.oldest_history()?, kept_for),
                Chore::DropRecords { kept_for },
            ))
        };
        let is_tight = self.stored_bytes > self.settings.history_limit();
        let chores = [
            self.state.jobs.front().map(|job| (now, Chore::Job(*job))),
            when(
                is_off && fronts.oldest(&Lane::WAITING).is_some(),
                Chore::CancelLeftovers,
            ),
            when(is_holding && first_scheduled.is_some(), Chore::Hold),
            expire_held(),
            expire(),
            release(),
            drop_records(),
            drop_payloads(Lane::Succeeded, policy.retention.succeeded_payload_seconds),
            drop_payloads(Lane::Exhausted, policy.retention.exhausted_payload_seconds),
            when(is_tight && self.oldest_history().is_some(), Chore::MakeRoom),
            self.state
                .oldest_capture_at
                .map(|at| (at + CAPTURES_KEPT_FOR, Chore::DropCaptures)),
        ];
        chores
            .into_iter()
            .flatten()
            .min_by_key(|(at, _)| *at.max(&now))
    }

    pub(super) fn do_chore(&mut self, chore: Chore, now: Millis) -> Result<()> {
        self.flush(now)?;
        let oldest = |limit| Select::new(Order::Oldest, limit);
        let due_by = |time| Select::new(Order::Soonest, STEP).due_by(time);
        match chore {
            Chore::Job(job) => self.advance(job, now)?,
            Chore::CancelLeftovers => self.cancel_waiting(now),
            Chore::Hold => {
                let rows = self.select(&Lane::SCHEDULED, Select::new(Order::Newest, STEP))?;
                self.revise(rows, now, &Delivery::hold);
            }
            Chore::ExpireHeld { held_for } => {
                let mut rows = self.select(&Lane::HELD, oldest(STEP))?;
                rows.retain(|row| row.created_at + held_for <= now);
                self.end_rows(rows, &Cause::HeldExpired, now);
            }
            Chore::Expire { lifetime } => {
                // Held rows are made due as of the resume, and expire in a later step.
                let held = self.select(&Lane::HELD, oldest(STEP))?;
                let overdue = self.select(&Lane::SCHEDULED, due_by(now - lifetime))?;
                let resumed_at = self.state.resumed_at;
                self.revise(held, now, &|row| row.release(resumed_at));
                self.end_rows(overdue, &Cause::Expired, now);
            }
            Chore::Release => {
                let size = self.pace().map_or(0, |(size, _)| size);
                let rows = self.select(&Lane::HELD, oldest(size))?;
                self.state.last_release_at = now;
                self.revise(rows, now, &|row| row.release(now));
            }
            Chore::DropPayloads { lane, kept_for } => {
                let bare = if lane == Lane::Succeeded {
                    Lane::SucceededBare
                } else {
                    Lane::ExhaustedBare
                };
                let rows = self.select(&[lane], due_by(now - kept_for))?;
                self.revise(rows, now, &|row| row.lane = bare);
                self.flush(now)?;
                return self.read_final_fronts();
            }
            Chore::DropRecords { kept_for } => return self.drop_history(now - kept_for, STEP, now),
            Chore::MakeRoom => return self.make_room(now),
            Chore::DropCaptures => self.drop_old_captures(now)?,
        }
        self.state_changed = true;
        self.flush(now)
    }

    /// Notes the end of a pause, a suspension or an open circuit.
    pub(super) fn resume(&mut self, now: Millis) {
        self.state.resumed_at = now;
        if self.fronts.soonest(&Lane::SCHEDULED).is_some() {
            self.state.jobs.push_back(Job {
                task: Task::Hold,
                asked_at: now,
                after: 0,
                through: self.received,
            });
        }
    }

    /// How many held deliveries go out together, and how often.
    fn pace(&self) -> Option<(usize, Millis)> {
        let per_minute = self.config.policy.held_per_minute?.0;
        // At a high pace, larger groups keep the writes to ten a second.
        let size = (per_minute / 600.0)
            .max(RELEASE_SIZE.min(per_minute))
            .clamp(1.0, STEP as f64)
            .floor();
        Some((size as usize, (size * MINUTE as f64 / per_minute) as Millis))
    }

    fn advance(&mut self, job: Job, now: Millis) -> Result<()> {
        let lanes: &[Lane] = match job.task {
            Task::Cancel => &Lane::WAITING,
            Task::DropRetryAfter => &[Lane::Failed, Lane::HeldTried],
            Task::Recover => &[Lane::Exhausted],
            Task::Hold => &Lane::SCHEDULED,
        };
        let select = Select::new(Order::Oldest, STEP).within(job.after + 1..=job.through);
        let mut rows = self.select(lanes, select)?;
        match (self.state.jobs.front_mut(), rows.get(STEP - 1)) {
            (Some(job), Some(last)) => job.after = last.seq,
            _ => drop(self.state.jobs.pop_front()),
        }
        let is_untried_since = |row: &Delivery| {
            row.history
                .last()
                .is_none_or(|it| it.started_at <= job.asked_at)
        };
        match job.task {
            Task::Cancel => self.end_rows(rows, &Cause::Disabled, now),
            Task::Hold => {
                rows.retain(is_untried_since);
                self.revise(rows, now, &Delivery::hold);
            }
            Task::DropRetryAfter => {
                rows.retain(|row| row.asked_until.is_some() && is_untried_since(row));
                self.revise(rows, now, &|row| row.asked_until = None);
            }
            Task::Recover => {
                // One that ended since has already been recovered, by this call's twin.
                rows.retain(|row| row.due_at <= job.asked_at);
                self.revise(rows, now, &|row| {
                    row.revive(now);
                    row.rung = 0;
                });
            }
        }
        Ok(())
    }

    pub(super) fn revise(
        &mut self,
        rows: Vec<Delivery>,
        now: Millis,
        change: &dyn Fn(&mut Delivery),
    ) {
        for row in rows {
            let live = self.check_out(row, now);
            change(&mut live.delivery);
            live.changed = true;
        }
    }

    fn end_rows(&mut self, rows: Vec<Delivery>, cause: &Cause, now: Millis) {
        for row in rows {
            let seq = self.check_out(row, now).delivery.seq;
            self.end(seq, cause.clone(), now);
        }
    }

    fn oldest_history(&self) -> Option<Millis> {
        earliest([self.fronts.soonest(&Lane::FINAL), self.fronts.receipts_end])
    }

    /// Gives up the oldest history, about as much of it as storage is over its limit.
    fn make_room(&mut self, now: Millis) -> Result<()> {
        let records = self.state.lane_sizes.iter().sum::<i64>().max(1) as u64;
        let excess = self
            .stored_bytes
            .saturating_sub(self.settings.history_limit());
        let count = (excess / (self.stored_bytes / records).max(1) + 1).min(STEP as u64) as usize;
        let rows = self.select(&Lane::FINAL, Select::new(Order::Soonest, count))?;
        let ended_by = earliest([
            rows.last().map(|row| row.due_at),
            self.store.oldest_receipts_end()?,
        ]);
        self.drop_history(ended_by.unwrap_or(LAST_SEQ), count, now)
    }

    fn drop_history(&mut self, ended_by: Millis, most_rows: usize, now: Millis) -> Result<()> {
        let rows = self.select(
            &Lane::FINAL,
            Select::new(Order::Soonest, most_rows).due_by(ended_by),
        )?;
        let (receipts, last_receipt) = self.store.old_receipts(ended_by)?;
        for row in &rows {
            self.state.lane_sizes[row.lane as usize] -= 1;
        }
        self.state.lane_sizes[Lane::SucceededBare as usize] -= receipts as i64;
        self.state_changed = true;
        let seqs: Vec<_> = rows.iter().map(|row| row.seq).collect();
        self.flush_with(now, &|webhook| {
            webhook.store.delete_rows(&seqs)?;
            if receipts > 0 {
                webhook.store.delete_receipts(last_receipt)
            } else {
                Ok(())
            }
        })?;
        self.read_final_fronts()
    }
}
