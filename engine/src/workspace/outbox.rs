//! Handing the log over to each webhook.

use std::rc::Rc;

use super::cursors::{Begun, Ended, Parcel};
use super::{LogEntry, Number, Ticket, Workspace, WorkspaceStore};
use crate::handover::{Handover, Report};
use crate::storage::Shelf;
use crate::{Millis, Result, Seq};

const HANDOVER_ENTRIES: usize = 256;
const HANDOVER_BYTES: usize = 512 * 1024;
/// The most that all calls together may carry at once. A small call always goes.
const MOST_BYTES_IN_CALLS: usize = 8 * 1024 * 1024;
const SMALL_CALL: usize = 16 * 1024;
const MOST_RECENT_BYTES: usize = 1024 * 1024;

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

impl<S: WorkspaceStore> Workspace<S> {
    /// Asks for a fresh report from a webhook: after all its events, or only after its settings.
    pub fn ticket(&mut self, webhook: Number, with_events: bool) -> Ticket {
        self.outbox.ticket(webhook, with_events)
    }

    pub fn is_reached(&self, ticket: &Ticket) -> bool {
        self.outbox.is_reached(ticket)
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
        let mut in_calls = self.outbox.bytes_in_calls();
        let mut has_more = false;
        for (number, after) in self.outbox.due(now) {
            if self.outbox.calls_made >= most_calls {
                break;
            }
            let Some(record) = self.webhooks.get(&number) else {
                continue;
            };
            let is_crowded = in_calls >= MOST_BYTES_IN_CALLS;
            let parcel = match after.filter(|_| !record.deleted) {
                None => Parcel::default(),
                Some(after) if !is_crowded => self.next_parcel(number, after, HANDOVER_BYTES)?,
                Some(after) if self.is_recent(after + 1) => {
                    self.next_parcel(number, after, SMALL_CALL)?
                }
                Some(_) => continue,
            };
            if is_crowded && parcel.bytes > 2 * SMALL_CALL {
                continue;
            }
            let Some(Begun {
                serial,
                after,
                urgent,
            }) = self.outbox.begin_call(number, &parcel, record.deleted, now)
            else {
                has_more |= !self.outbox.has_caught_up(number);
                continue;
            };
            in_calls += parcel.bytes;
            if !is_crowded {
                self.outbox.last_called = number;
            }
            let message = if record.deleted {
                Message::Destroy
            } else {
                let is_unconfirmed = record.confirmed_version < record.version;
                Message::Handover(Handover {
                    config: is_unconfirmed.then(|| Box::new(self.config(record))),
                    after,
                    events: parcel.events,
                    notices_taken: record.notices_taken,
                    urgent,
                })
            };
            calls.push(Call {
                webhook: number,
                webhook_id: record.endpoint.id.clone(),
                serial,
                message,
            });
        }
        self.trim_recent();
        Ok(has_more)
    }

    /// Takes the result of a [`Call`]: the webhook's report, or `None` if the call failed.
    pub fn call_ended(
        &mut self,
        webhook: Number,
        serial: u64,
        report: Option<Report>,
        now: Millis,
    ) -> Result<()> {
        match self.outbox.end_call(webhook, serial, report, now) {
            None => Ok(()),
            Some(Ended::Reported(report)) => self.take_report(webhook, report),
            Some(Ended::Destroyed) => {
                self.webhooks.remove(&webhook);
                self.store
                    .remove(Shelf::Webhooks, webhook.into()..=webhook.into())
            }
        }
    }

    fn is_recent(&self, seq: Seq) -> bool {
        self.recent
            .front()
            .is_some_and(|first| first.event.seq <= seq)
    }

    fn next_parcel(&self, number: Number, after: Seq, most_bytes: usize) -> Result<Parcel> {
        let stored;
        let entries: &mut dyn Iterator<Item = &Rc<LogEntry>> = if self.is_recent(after + 1) {
            &mut self
                .recent
                .range(self.recent.partition_point(|it| it.event.seq <= after)..)
        } else {
            stored = self
                .store
                .entries_after(after, HANDOVER_ENTRIES, most_bytes)?;
            &mut stored.iter()
        };
        let mut parcel = Parcel {
            through: self.end.seq,
            ..Parcel::default()
        };
        for entry in entries {
            if parcel.events.len() >= HANDOVER_ENTRIES || parcel.bytes >= most_bytes {
                break;
            }
            parcel.through = entry.event.seq;
            if entry.targets.binary_search(&number).is_ok() {
                parcel.bytes += entry.event.weight();
                parcel.events.push(entry.event.clone());
            }
        }
        Ok(parcel)
    }

    fn trim_recent(&mut self) {
        let handed = self.outbox.handed_through();
        while let Some(entry) = self.recent.pop_front_if(|entry| {
            entry.event.seq <= handed || self.recent_bytes > MOST_RECENT_BYTES
        }) {
            self.recent_bytes -= entry.event.weight();
        }
    }
}
