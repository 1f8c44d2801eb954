//! Reading the log.

use std::rc::Rc;

use super::{LogEntry, Number, Workspace, WorkspaceStore};
use crate::access::{Caller, READ};
use crate::api::{EventSummary, EventView, Page, Paging};
use crate::event::{Event, Origin, Payload, family};
use crate::time::Timestamp;
use crate::{Error, Result, Seq};

impl<S: WorkspaceStore> Workspace<S> {
    pub fn list_events(&self, caller: &Caller, paging: Paging) -> Result<Page<EventSummary>> {
        self.require_event_log(caller)?;
        let mut found = Vec::new();
        let mut through = self.end.last_published.min(*paging.positions().end());
        while found.len() <= paging.limit {
            let Some(chunk) = self.store.chunk_at_or_before(through)? else {
                break;
            };
            let events = chunk.entries.iter().rev().map(|entry| &entry.event);
            let published = events.filter(|it| it.seq <= through && it.origin == Origin::Published);
            found.extend(published.map(|event| (event.seq, summary(event))));
            let before_chunk = chunk.entries.first().map_or(0, |first| first.event.seq - 1);
            through = before_chunk.min(chunk.end.last_published);
        }
        Ok(Page::of(found, paging.limit))
    }

    /// An event without its deliveries, and the webhooks that may have one.
    pub fn event(&self, caller: &Caller, id: &str) -> Result<(EventView, Vec<Number>)> {
        self.require_event_log(caller)?;
        let entry = self
            .position_of_event(id)?
            .map(|seq| self.entry(seq))
            .transpose()?
            .flatten();
        let entry = entry
            .filter(|it| it.event.id == id)
            .ok_or_else(|| Error::not_found("event"))?;
        let event = &entry.event;
        self.require_family(caller, &event.event_type)?;
        // A replay reaches webhooks that did not match at the time.
        let webhooks = self.present_webhooks().rev().filter(|(number, record)| {
            entry.targets.contains(number)
                || record.wants(&event.event_type, &event.payload.form, &event.payload.bytes)
        });
        let view = EventView {
            summary: summary(event),
            payload: (&event.payload).into(),
            deliveries: Vec::new(),
        };
        Ok((view, webhooks.map(|(number, _)| number).collect()))
    }

    /// The payload at a position, for a delivery that never needed a copy of its own.
    pub fn payload_at(&self, seq: Seq) -> Result<Option<Payload>> {
        Ok(self.entry(seq)?.map(|entry| entry.event.payload.clone()))
    }

    /// Reading a payload needs the scope of its family as that is now.
    pub fn require_family(&self, caller: &Caller, event_type: &str) -> Result<()> {
        self.state
            .family_scopes
            .get(family(event_type))
            .map_or(Ok(()), |scope| caller.require(scope))
    }

    fn require_event_log(&self, caller: &Caller) -> Result<()> {
        caller.require(READ)?;
        self.profile.refuse(!self.profile.extras, "the event log")
    }

    pub(super) fn position_of_event(&self, id: &str) -> Result<Option<Seq>> {
        let key = self.store.keys(&[id])?.pop();
        Ok(key
            .map(|key| key.seq)
            .or_else(|| self.position_of_own_id(id)))
    }

    pub(super) fn entry_of_own_id(&self, id: &str) -> Result<Option<Rc<LogEntry>>> {
        let entry = self
            .position_of_own_id(id)
            .map(|seq| self.entry(seq))
            .transpose()?;
        Ok(entry.flatten().filter(|entry| entry.event.id == id))
    }

    fn entry(&self, seq: Seq) -> Result<Option<Rc<LogEntry>>> {
        let mut entries = self
            .store
            .chunk_at_or_before(seq)?
            .into_iter()
            .flat_map(|chunk| chunk.entries);
        Ok(entries.find(|entry| entry.event.seq == seq))
    }
}

fn summary(event: &Event) -> EventSummary {
    EventSummary {
        id: event.id.clone(),
        event_type: event.event_type.clone(),
        occurred_at: Timestamp(event.payload.occurred_at),
        created_at: Timestamp(event.created_at),
    }
}
