//! How far each webhook has got in the log. A cursor moves only when its webhook says "stored".

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::Number;
use super::state::{Marks, WebhookRecord};
use crate::Seq;
use crate::event::Event;
use crate::handover::Report;
use crate::time::{Millis, SECOND};

/// A webhook this far behind must store what it is given, however busy it is.
const MOST_LAG: Millis = 30 * SECOND;
const CALL_TIMEOUT: Millis = 30 * SECOND;
const LONGEST_BACKOFF: Millis = 20 * SECOND;

/// Reached when a webhook has its latest settings and events, and has reported since.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    webhook: Number,
    serial: u64,
    seq: Seq,
}

/// The events for one call.
#[derive(Default)]
pub(super) struct Parcel {
    pub events: Vec<Rc<Event>>,
    pub bytes: usize,
    /// How far the log was read to find them.
    pub through: Seq,
}

pub(super) struct Begun {
    pub serial: u64,
    pub after: Seq,
    pub urgent: bool,
}

pub(super) enum Ended {
    Reported(Report),
    Destroyed,
}

#[derive(Default)]
pub(super) struct Outbox {
    cursors: BTreeMap<Number, Cursor>,
    /// The webhooks that may need a call, so that idle ones cost nothing.
    unsettled: BTreeSet<Number>,
    last_serial: u64,
    /// Where the last round of calls stopped, so that each webhook gets its turn.
    pub last_called: Number,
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

    fn take_report(&mut self, call: &Pending, report: &Report, now: Millis) {
        // Short of what was sent, it is full or was restarted: go on from what it has.
        let reached = if report.received >= call.last {
            self.scanned.max(call.through)
        } else {
            self.stored
        };
        let is_stuck = report.full && report.received <= self.received;
        self.scanned = reached.max(report.received);
        self.received = report.received;
        self.stored = self.stored.max(if report.stored >= report.received {
            self.scanned
        } else {
            report.stored
        });
        self.full = report.full;
        self.answered = call.serial;
        if is_stuck {
            self.set_back(now);
        } else {
            self.setbacks = 0;
        }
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

    /// Asks for a fresh report from a webhook: after all its events, or only after its settings.
    pub fn ticket(&mut self, webhook: Number, with_events: bool) -> Ticket {
        let mut seq = 0;
        if let Some(cursor) = self.cursors.get_mut(&webhook) {
            seq = if with_events { cursor.wanted } else { 0 };
            cursor.urgent_through = cursor.urgent_through.max(seq);
            self.prod(webhook);
        }
        Ticket {
            webhook,
            seq,
            serial: self.last_serial + 1,
        }
    }

    pub fn is_reached(&self, ticket: &Ticket) -> bool {
        self.cursors.get(&ticket.webhook).is_none_or(|cursor| {
            cursor.answered >= ticket.serial && (cursor.scanned >= ticket.seq || cursor.full)
        })
    }

    /// The webhooks to call now, in turn, each with the position that its next events follow.
    pub fn due(&self, now: Millis) -> Vec<(Number, Option<Seq>)> {
        let due = self
            .unsettled()
            .filter(|(_, it)| it.call.is_none() && it.has_more() && it.retry_at <= now);
        let mut due: Vec<_> = due
            .map(|(number, it)| (number, (it.scanned < it.wanted).then_some(it.scanned)))
            .collect();
        let turn = due.partition_point(|(number, _)| *number <= self.last_called);
        due.rotate_left(turn);
        due
    }

    pub fn bytes_in_calls(&self) -> usize {
        self.unsettled()
            .filter_map(|(_, it)| Some(it.call.as_ref()?.bytes))
            .sum()
    }

    /// No entry up to here is still to be put in a call, unless one fails.
    pub fn handed_through(&self) -> Seq {
        let behind = self.unsettled().filter_map(|(_, cursor)| {
            let reached = cursor
                .scanned
                .max(cursor.call.as_ref().map_or(0, |call| call.through));
            (reached < cursor.wanted).then_some(reached)
        });
        behind.min().unwrap_or(Seq::MAX)
    }

    /// Records a call that carries `parcel`. With nothing to give or to ask, there is none, and
    /// the cursor only moves on.
    pub fn begin_call(
        &mut self,
        number: Number,
        parcel: &Parcel,
        destroys: bool,
        now: Millis,
    ) -> Option<Begun> {
        let cursor = self.cursors.get_mut(&number)?;
        if parcel.events.is_empty() && !cursor.prodded && !destroys {
            cursor.skip_to(parcel.through);
            self.tidy(number);
            return None;
        }
        let after = if cursor.received > cursor.stored {
            cursor.received
        } else {
            0
        };
        let is_lagging = parcel
            .events
            .first()
            .is_some_and(|first| now - first.created_at > MOST_LAG);
        let urgent = std::mem::take(&mut cursor.prodded)
            || is_lagging
            || cursor.scanned < cursor.urgent_through;
        self.last_serial += 1;
        self.calls_made += 1;
        cursor.call = Some(Pending {
            serial: self.last_serial,
            started_at: now,
            last: parcel.events.last().map_or(after, |last| last.seq),
            through: parcel.through,
            bytes: parcel.bytes,
            destroys,
        });
        Some(Begun {
            serial: self.last_serial,
            after,
            urgent,
        })
    }

    /// `report` is `None` where the call failed.
    pub fn end_call(
        &mut self,
        number: Number,
        serial: u64,
        report: Option<Report>,
        now: Millis,
    ) -> Option<Ended> {
        let cursor = self.cursors.get_mut(&number)?;
        let call = cursor.call.take_if(|call| call.serial == serial)?;
        let Some(report) = report else {
            cursor.prodded = true;
            cursor.set_back(now);
            return None;
        };
        if call.destroys {
            self.cursors.remove(&number);
            self.unsettled.remove(&number);
            return Some(Ended::Destroyed);
        }
        cursor.take_report(&call, &report, now);
        self.tidy(number);
        Some(Ended::Reported(report))
    }

    fn tidy(&mut self, number: Number) {
        if self
            .cursors
            .get(&number)
            .is_some_and(|it| it.stored >= it.wanted && !it.prodded)
        {
            self.unsettled.remove(&number);
        }
    }
}
