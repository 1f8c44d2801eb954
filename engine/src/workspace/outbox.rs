//! Handing the log over to each webhook, and moving its cursor only when it says "stored".

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::state::{Marks, WebhookRecord};
use super::{LogEntry, Number, Workspace, WorkspaceStore};
use crate::event::Event;
use crate::handover::{Handover, Report};
use crate::storage::Shelf;
use crate::time::{Millis, SECOND};
use crate::{Result, Seq};

const HANDOVER_ENTRIES: usize = 256;
const HANDOVER_BYTES: usize = 512 * 1024;
/// The most that all calls together may carry at once. A small call always goes.
const MOST_BYTES_IN_CALLS: usize = 8 * 1024 * 1024;
const SMALL_CALL: usize = 16 * 1024;
const MOST_RECENT_BYTES: usize = 1024 * 1024;
/// A webhook this far behind must store what it is given, however busy it is.
const MOST_LAG: Millis = 30 * SECOND;
const CALL_TIMEOUT: Millis = 30 * SECOND;
const LONGEST_BACKOFF: Millis = 20 * SECOND;

/// A call for the host to make. Its result goes to [`Workspace::call_ended`].
#[derive(Clone, Debug)]
pub struct Call {
    pub webhook: Number,
    pub webhook_id: String,
    pub serial: u64,
    pub message: Message,
}

#[derive(Clone, Debug)]
pub enum Message {
    Handover(Handover),
    /// Destroy the webhook's object. Any report will do as the answer.
    Destroy,
}

/// Reached when a webhook has its latest settings and events, and has reported since.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    webhook: Number,
    serial: u64,
    seq: Seq,
}

#[derive(Default)]
pub(super) struct Outbox {
    cursors: BTreeMap<Number, Cursor>,
    /// The webhooks that may need a call, so that idle ones cost nothing.
    unsettled: BTreeSet<Number>,
    last_serial: u64,
    /// Where the last round of calls stopped, so that each webhook gets its turn.
    last_called: Number,
    pub calls_made: u32,
}

#[derive(Default)]
struct Cursor {
    /// Every entry for this webhook up to here would survive its restart.
    stored: Seq,
    /// Every entry for it up to here has reached its memory.
    scanned: Seq,
    /// The last entry that it said it had.
    received: Seq,
    /// The last entry that may be for it.
    wanted: Seq,
    call: Option<Pending>,
    /// Call even with nothing to give.
    prodded: bool,
    urgent_through: Seq,
    answered: u64,
    full: bool,
    setbacks: u32,
    retry_at: Millis,
}

struct Pending {
    serial: u64,
    started_at: Millis,
    /// What the webhook must have received for the call to have worked.
    last: Seq,
    through: Seq,
    bytes: usize,
    destroys: bool,
}

impl Cursor {
    /// Passes over entries that are not for this webhook.
    fn skip_to(&mut self, seq: Seq) {
        if self.stored >= self.received {
            self.stored = self.stored.max(seq);
        }
        self.scanned = self.scanned.max(seq);
    }

    fn has_more(&self) -> bool {
        self.prodded || self.scanned < self.wanted
    }

    fn set_back(&mut self, now: Millis) {
        self.retry_at = now + (100 << self.setbacks.min(10)).min(LONGEST_BACKOFF);
        self.setbacks += 1;
    }
}

impl Outbox {
    pub fn open(webhooks: &BTreeMap<Number, WebhookRecord>, marks: &Marks, end: Seq) -> Self {
        let mut outbox = Self::default();
        for (number, record) in webhooks {
            let stored = marks.behind.get(number).copied().unwrap_or(marks.end.seq);
            let cursor = Cursor {
                stored,
                scanned: stored,
                wanted: end,
                ..Cursor::default()
            };
            outbox.cursors.insert(*number, cursor);
            if stored < end {
                outbox.unsettled.insert(*number);
            }
            if record.confirmed_version < record.version {
                outbox.prod(*number);
            }
        }
        outbox
    }

    pub fn prod(&mut self, number: Number) {
        let cursor = self.cursors.entry(number).or_default();
        (cursor.prodded, cursor.retry_at) = (true, 0);
        self.unsettled.insert(number);
    }

    pub fn want(&mut self, number: Number, seq: Seq) {
        if let Some(cursor) = self.cursors.get_mut(&number) {
            if cursor.scanned >= cursor.wanted {
                cursor.skip_to(seq - 1);
            }
            cursor.wanted = seq;
            self.unsettled.insert(number);
        }
    }

    pub fn is_full(&self, number: Number) -> bool {
        self.cursors.get(&number).is_some_and(|cursor| cursor.full)
    }

    pub fn has_caught_up(&self, number: Number) -> bool {
        self.cursors
            .get(&number)
            .is_none_or(|cursor| cursor.scanned >= cursor.wanted)
    }

    pub fn is_settled(&self) -> bool {
        self.unsettled.is_empty()
    }

    fn unsettled(&self) -> impl Iterator<Item = (Number, &Cursor)> {
        self.unsettled
            .iter()
            .filter_map(|number| Some((*number, self.cursors.get(number)?)))
    }

    /// For each webhook that is behind, the part of the log that it may still need.
    pub fn needed(&self) -> impl Iterator<Item = (Number, Seq, Seq)> {
        let behind = self
            .unsettled()
            .filter(|(_, cursor)| cursor.stored < cursor.wanted);
        behind.map(|(number, cursor)| (number, cursor.stored, cursor.wanted))
    }

    /// When a call that is being held back by a failure may be made.
    pub fn next_retry_at(&self, now: Millis) -> Option<Millis> {
        let waiting = self
            .unsettled()
            .filter(|(_, it)| it.call.is_none() && it.has_more());
        waiting
            .map(|(_, cursor)| cursor.retry_at)
            .filter(|at| *at > now)
            .min()
    }

    /// Asks again after whatever has not been confirmed, and gives up on calls that hang.
    pub fn check_up(&mut self, now: Millis) {
        for cursor in self.cursors.values_mut() {
            let hung = cursor
                .call
                .take_if(|call| (now - call.started_at).abs() > CALL_TIMEOUT);
            cursor.prodded |=
                hung.is_some() || cursor.stored < cursor.wanted && cursor.call.is_none();
            cursor.retry_at = cursor.retry_at.min(now + LONGEST_BACKOFF);
        }
    }
}

impl<S: WorkspaceStore> Workspace<S> {
    /// Asks for a fresh report from a webhook: after all its events, or only after its settings.
    pub fn ticket(&mut self, webhook: Number, with_events: bool) -> Ticket {
        let mut seq = 0;
        if let Some(cursor) = self.outbox.cursors.get_mut(&webhook) {
            seq = if with_events { cursor.wanted } else { 0 };
            cursor.urgent_through = cursor.urgent_through.max(seq);
            self.outbox.prod(webhook);
        }
        Ticket {
            webhook,
            seq,
            serial: self.outbox.last_serial + 1,
        }
    }

    pub fn is_reached(&self, ticket: &Ticket) -> bool {
        self.outbox
            .cursors
            .get(&ticket.webhook)
            .is_none_or(|cursor| {
                cursor.answered >= ticket.serial && (cursor.scanned >= ticket.seq || cursor.full)
            })
    }

    /// A webhook's hint said that it has notices.
    pub fn collect_notices(&mut self, webhook_id: &str) {
        if let Ok((number, _)) = self.find_webhook(webhook_id) {
            self.outbox.prod(number);
        }
    }

    /// Makes the calls that are due. The answer is whether there is more log to look through.
    pub(super) fn make_calls(
        &mut self,
        most_calls: u32,
        now: Millis,
        calls: &mut Vec<Call>,
    ) -> Result<bool> {
        let outbox = &self.outbox;
        let is_due =
            |cursor: &Cursor| cursor.call.is_none() && cursor.has_more() && cursor.retry_at <= now;
        let mut due: Vec<_> = outbox
            .unsettled()
            .filter(|(_, it)| is_due(it))
            .map(|(number, _)| number)
            .collect();
        let turn = due.partition_point(|number| *number <= outbox.last_called);
        due.rotate_left(turn);
        let mut in_calls: usize = outbox
            .unsettled()
            .filter_map(|(_, it)| Some(it.call.as_ref()?.bytes))
            .sum();
        let mut has_more = false;
        for number in due {
            if self.outbox.calls_made >= most_calls {
                break;
            }
            let (Some(record), Some(cursor)) =
                (self.webhooks.get(&number), self.outbox.cursors.get(&number))
            else {
                continue;
            };
            let is_crowded = in_calls >= MOST_BYTES_IN_CALLS;
            let room = if is_crowded {
                SMALL_CALL
            } else {
                HANDOVER_BYTES
            };
            let is_cached = self
                .recent
                .front()
                .is_some_and(|it| it.event.seq <= cursor.scanned + 1);
            let has_events = cursor.scanned < cursor.wanted && !record.deleted;
            if is_crowded && has_events && !is_cached {
                continue;
            }
            let (events, through) = if has_events {
                self.next_events(number, cursor.scanned, room)?
            } else {
                (Vec::new(), 0)
            };
            let bytes = events.iter().map(|event| event.weight()).sum();
            if is_crowded && bytes > 2 * SMALL_CALL {
                continue;
            }
            let config =
                (record.confirmed_version < record.version).then(|| Box::new(self.config(record)));
            let outbox = &mut self.outbox;
            let Some(cursor) = outbox.cursors.get_mut(&number) else {
                continue;
            };
            if events.is_empty() && !cursor.prodded && !record.deleted {
                cursor.skip_to(through);
                has_more |= cursor.has_more();
                if cursor.stored >= cursor.wanted {
                    outbox.unsettled.remove(&number);
                }
                continue;
            }
            let after = if cursor.received > cursor.stored {
                cursor.received
            } else {
                0
            };
            let is_lagging = events
                .first()
                .is_some_and(|first| now - first.created_at > MOST_LAG);
            let urgent = std::mem::take(&mut cursor.prodded)
                || is_lagging
                || cursor.scanned < cursor.urgent_through;
            outbox.last_serial += 1;
            cursor.call = Some(Pending {
                serial: outbox.last_serial,
                started_at: now,
                last: events.last().map_or(after, |last| last.seq),
                through,
                bytes,
                destroys: record.deleted,
            });
            let notices_taken = record.notices_taken;
            let handover = Handover {
                config,
                after,
                events,
                notices_taken,
                urgent,
            };
            calls.push(Call {
                webhook: number,
                webhook_id: record.endpoint.id.clone(),
                serial: outbox.last_serial,
                message: if record.deleted {
                    Message::Destroy
                } else {
                    Message::Handover(handover)
                },
            });
            in_calls += bytes;
            outbox.calls_made += 1;
            if !is_crowded {
                outbox.last_called = number;
            }
        }
        self.trim_recent();
        Ok(has_more)
    }

    /// The next events for a webhook, and how far the log was read to find them.
    fn next_events(
        &self,
        number: Number,
        after: Seq,
        most_bytes: usize,
    ) -> Result<(Vec<Rc<Event>>, Seq)> {
        let first_recent = self
            .recent
            .front()
            .map_or(Seq::MAX, |entry| entry.event.seq);
        let stored;
        let entries: &mut dyn Iterator<Item = &Rc<LogEntry>> = if first_recent <= after + 1 {
            &mut self.recent.iter().skip((after + 1 - first_recent) as usize)
        } else {
            stored = self
                .store
                .entries_after(after, HANDOVER_ENTRIES, most_bytes)?;
            &mut stored.iter()
        };
        let (mut events, mut bytes, mut through) = (Vec::new(), 0, self.end.seq);
        for entry in entries {
            if events.len() >= HANDOVER_ENTRIES || bytes >= most_bytes {
                break;
            }
            through = entry.event.seq;
            if entry.targets.binary_search(&number).is_ok() {
                bytes += entry.event.weight();
                events.push(entry.event.clone());
            }
        }
        Ok((events, through))
    }

    fn trim_recent(&mut self) {
        let reached = |cursor: &Cursor| {
            cursor
                .scanned
                .max(cursor.call.as_ref().map_or(0, |call| call.through))
        };
        let behind = self
            .outbox
            .unsettled()
            .filter(|(_, cursor)| reached(cursor) < cursor.wanted);
        let handed = behind
            .map(|(_, cursor)| reached(cursor))
            .min()
            .unwrap_or(Seq::MAX);
        while let Some(entry) = self.recent.pop_front_if(|entry| {
            entry.event.seq <= handed || self.recent_bytes > MOST_RECENT_BYTES
        }) {
            self.recent_bytes -= entry.event.weight();
        }
    }

    /// Takes the result of a [`Call`]: the webhook's report, or `None` if the call failed.
    pub fn call_ended(
        &mut self,
        webhook: Number,
        serial: u64,
        report: Option<Report>,
        now: Millis,
    ) -> Result<()> {
        let Some(cursor) = self.outbox.cursors.get_mut(&webhook) else {
            return Ok(());
        };
        let Some(call) = cursor.call.take_if(|call| call.serial == serial) else {
            return Ok(());
        };
        let Some(report) = report else {
            cursor.prodded = true;
            cursor.set_back(now);
            return Ok(());
        };
        if call.destroys {
            self.outbox.cursors.remove(&webhook);
            self.outbox.unsettled.remove(&webhook);
            self.webhooks.remove(&webhook);
            return self
                .store
                .remove(Shelf::Webhooks, webhook.into()..=webhook.into());
        }
        // Short of what was sent, it is full or was restarted: go on from what it has.
        let reached = if report.received >= call.last {
            cursor.scanned.max(call.through)
        } else {
            cursor.stored
        };
        let is_stuck = report.full && report.received <= cursor.received;
        cursor.scanned = reached.max(report.received);
        cursor.received = report.received;
        cursor.stored = cursor.stored.max(if report.stored >= report.received {
            cursor.scanned
        } else {
            report.stored
        });
        cursor.full = report.full;
        cursor.answered = serial;
        if is_stuck {
            cursor.set_back(now);
        } else {
            cursor.setbacks = 0;
        }
        if cursor.stored >= cursor.wanted && !cursor.prodded {
            self.outbox.unsettled.remove(&webhook);
        }
        self.take_report(webhook, report)
    }
}
