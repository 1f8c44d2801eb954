//! Trimming the log and the idempotency keys, in bounded steps. What a webhook needs stays.

use std::ops::RangeInclusive;

use super::state::KeySweep;
use super::{MARKS_KEY, Workspace, WorkspaceStore};
use crate::policy::Amount;
use crate::storage::Shelf;
use crate::time::{DAY, HOUR, Millis, earliest};
use crate::wake::sweep_time;
use crate::{LAST_SEQ, Result, Seq};

const STEP_BYTES: u64 = 8 * 1024 * 1024;
const KEYS_PER_STEP: usize = 1000;
/// Publishers rely on an id being remembered this long, whatever the retention.
const KEYS_KEPT_AT_LEAST: Millis = DAY;

type AlsoWrite<'a, S> = &'a dyn Fn(&S) -> Result<()>;

impl<S: WorkspaceStore> Workspace<S> {
    /// Records how far each webhook has got, if that has changed, together with `also`.
    pub(super) fn write_marks(&mut self, also: Option<AlsoWrite<S>>) -> Result<()> {
        if !self.marks_are_stale() && also.is_none() {
            return Ok(());
        }
        self.marks.end = self.end;
        self.marks.behind = self
            .outbox
            .needed()
            .map(|(number, stored, _)| (number, stored))
            .collect();
        self.store.atomically(&mut || {
            self.store.put(Shelf::State, MARKS_KEY, &self.marks)?;
            also.map_or(Ok(()), |also| also(&self.store))
        })?;
        self.stored_bytes = self.store.size()?;
        Ok(())
    }

    pub(super) fn marks_are_stale(&self) -> bool {
        let behind = self
            .outbox
            .needed()
            .map(|(number, stored, _)| (number, stored));
        self.marks.end != self.end
            || !behind.eq(self
                .marks
                .behind
                .iter()
                .map(|(number, seq)| (*number, *seq)))
    }

    /// When there may next be something to delete.
    pub(super) fn next_trim_at(&self, now: Millis) -> Option<Millis> {
        let is_tight = self.stored_bytes > self.settings.history_limit();
        let log = match self.oldest_entry_at {
            Some(_) if is_tight => Some(now),
            oldest => oldest
                .zip(self.log_lifetime())
                .map(|(oldest, kept_for)| sweep_time(oldest, kept_for)),
        };
        earliest([log, self.next_key_sweep_at(now)])
    }

    pub(super) fn trim(&mut self, now: Millis) -> Result<()> {
        if self.next_key_sweep_at(now).is_some_and(|at| at <= now) {
            self.sweep_keys(now)?;
        }
        if self.stored_bytes > self.settings.history_limit() {
            return self.make_room(0, now);
        }
        match self.log_lifetime() {
            Some(kept_for) => self.trim_log(now - kept_for, STEP_BYTES),
            None => Ok(()),
        }
    }

    /// Gives up the oldest history, so that `needed` more bytes stay under the history limit.
    pub(super) fn make_room(&mut self, needed: u64, now: Millis) -> Result<()> {
        let excess = (self.stored_bytes + needed).saturating_sub(self.settings.history_limit());
        // A little more than is needed, so that the next publish need not trim too.
        let margin = self.settings.storage_limit / 100;
        self.trim_log(
            now.max(self.end.created_at),
            (excess + margin).min(STEP_BYTES),
        )
    }

    /// Looks again for the oldest entry that may go, since webhooks have moved on.
    pub(super) fn find_oldest_entry(&mut self) -> Result<Option<RangeInclusive<Seq>>> {
        self.oldest_entry_at = None;
        for free in self.unneeded_ranges() {
            let first = self.store.first_chunk_after(free.start() - 1)?;
            if let Some((_, created_at)) = first.filter(|(last, _)| last <= free.end()) {
                self.oldest_entry_at = Some(created_at);
                return Ok(Some(free));
            }
        }
        Ok(None)
    }

    fn trim_log(&mut self, created_by: Millis, most_bytes: u64) -> Result<()> {
        let free = self.find_oldest_entry()?;
        if let Some(free) = free.filter(|_| self.oldest_entry_at <= Some(created_by)) {
            // The marks keep the log's end, which may be among what is deleted.
            self.write_marks(Some(&|store| {
                store.delete_chunks(free.clone(), created_by, most_bytes)
            }))?;
            self.find_oldest_entry()?;
        }
        Ok(())
    }

    /// The parts of the log that no hand-over and no replay needs, oldest first.
    fn unneeded_ranges(&self) -> Vec<RangeInclusive<Seq>> {
        let handovers = self
            .outbox
            .needed()
            .map(|(_, after, through)| (after, through));
        let mut needed: Vec<_> = handovers
            .chain(self.state.replays.iter().map(|it| (it.after, it.through)))
            .collect();
        needed.sort_unstable();
        let (mut free, mut from) = (Vec::new(), 1);
        for (after, through) in needed.into_iter().chain([(LAST_SEQ, LAST_SEQ)]) {
            if from <= after {
                free.push(from..=after);
            }
            from = from.max(through + 1);
        }
        free
    }

    fn log_lifetime(&self) -> Option<Millis> {
        let retention = &self.policy.retention;
        earliest(
            [
                retention.succeeded_payload_seconds,
                retention.record_seconds,
            ]
            .map(|it| it.map(Amount::millis)),
        )
    }

    /// Keys also lead from an event's id to its deliveries, so they last as long as those.
    fn key_lifetime(&self) -> Option<Millis> {
        if self.stored_bytes > self.settings.storage_limit / 4 * 3 {
            return Some(KEYS_KEPT_AT_LEAST);
        }
        Some(
            self.policy
                .retention
                .record_seconds?
                .millis()
                .max(KEYS_KEPT_AT_LEAST),
        )
    }

    fn next_key_sweep_at(&self, now: Millis) -> Option<Millis> {
        let kept_for = self.key_lifetime()?;
        // A sweep reads every key, so it waits until a good share of them are old.
        let due = self.marks.oldest_key_at? + kept_for + (kept_for / 10).max(HOUR);
        Some(if self.marks.key_sweep.is_some() {
            now
        } else {
            due
        })
    }

    fn sweep_keys(&mut self, now: Millis) -> Result<()> {
        let created_by = now - self.key_lifetime().unwrap_or(now);
        let sweep = self.marks.key_sweep.take();
        let keys = self
            .store
            .keys_after(sweep.as_ref().map_or("", |it| &it.after), KEYS_PER_STEP)?;
        let (old, kept): (Vec<_>, Vec<_>) =
            keys.iter().partition(|key| key.created_at <= created_by);
        let kept_times = kept.iter().map(|key| key.created_at);
        let oldest_kept_at = kept_times
            .chain(sweep.and_then(|it| it.oldest_kept_at))
            .min();
        match keys.get(KEYS_PER_STEP - 1) {
            Some(last) => {
                self.marks.key_sweep = Some(KeySweep {
                    after: last.id.clone(),
                    oldest_kept_at,
                })
            }
            None => self.marks.oldest_key_at = oldest_kept_at,
        }
        let old: Vec<_> = old.iter().map(|key| key.id.as_str()).collect();
        self.write_marks(Some(&|store| store.delete_keys(&old)))
    }
}
