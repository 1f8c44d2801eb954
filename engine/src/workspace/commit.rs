//! Appending to the log. Entries that arrive together are staged, and then share one commit.

use std::collections::HashMap;
use std::rc::Rc;

use super::{Chunk, EventKey, LogEnd, LogEntry, MARKS_KEY, Number, Workspace, WorkspaceStore};
use crate::api::Draft;
use crate::event::{Event, Origin, Payload};
use crate::storage::Shelf;
use crate::{Millis, Result, Seq};

/// A chunk is one row, and is read whole.
const CHUNK_ENTRIES: usize = 128;
const CHUNK_BYTES: usize = 256 * 1024;
const EVENT_PREFIX: &str = "evt_";

/// A write that must be kept or lost together with a commit.
type AlsoWrite<'a, S> = &'a dyn Fn(&Workspace<S>) -> Result<()>;

#[derive(Default)]
pub(super) struct Staged {
    pub entries: Vec<Rc<LogEntry>>,
    pub keys: HashMap<String, EventKey>,
    pub bytes: usize,
}

impl<S: WorkspaceStore> Workspace<S> {
    pub fn is_committed(&self, seq: Seq) -> bool {
        self.end.seq >= seq
    }

    pub(super) fn last_seq(&self) -> Seq {
        self.end.seq + self.staged.entries.len() as Seq
    }

    /// Times in the log never go back, so a time can be found by halving.
    pub(super) fn log_time(&self, now: Millis) -> Millis {
        now.max(
            self.staged
                .entries
                .last()
                .map_or(self.end.created_at, |last| last.event.created_at),
        )
    }

    pub(super) fn stage(
        &mut self,
        draft: Draft,
        origin: Origin,
        targets: Vec<Number>,
        now: Millis,
    ) -> Rc<Event> {
        let (seq, created_at) = (self.last_seq() + 1, self.log_time(now));
        let own_id = || {
            let uuid = self.state.ids.mint(seq, &created_at.to_le_bytes());
            if self.profile.uuid_event_ids {
                uuid.to_string()
            } else {
                format!("{EVENT_PREFIX}{}", uuid.simple())
            }
        };
        let event = Rc::new(Event {
            seq,
            created_at,
            id: draft.id.unwrap_or_else(own_id),
            event_type: draft.event_type,
            origin,
            payload: Payload {
                form: draft.form,
                occurred_at: draft.occurred_at.unwrap_or(created_at),
                bytes: draft.bytes,
            },
        });
        self.staged.bytes += event.weight();
        self.staged.entries.push(Rc::new(LogEntry {
            event: event.clone(),
            targets,
        }));
        event
    }

    /// The position inside an event id that Redial may have made.
    pub(super) fn position_of_own_id(&self, id: &str) -> Option<Seq> {
        let seq = self
            .state
            .ids
            .position(id.strip_prefix(EVENT_PREFIX).unwrap_or(id))?;
        (seq <= self.end.seq).then_some(seq)
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        self.commit_with(None)
    }

    pub(super) fn commit_with(&mut self, also: Option<AlsoWrite<S>>) -> Result<()> {
        let is_plain = also.is_none() && self.staged.keys.is_empty();
        let also = also.unwrap_or(&|_| Ok(()));
        let Staged {
            entries,
            keys,
            bytes,
        } = std::mem::take(&mut self.staged);
        let Some(first) = entries.first().map(|entry| entry.event.created_at) else {
            return also(self);
        };
        let chunks = chunks(&entries, self.end);
        let keys: Vec<_> = keys.values().collect();
        let is_first_key = !keys.is_empty() && self.marks.oldest_key_at.is_none();
        if !keys.is_empty() {
            self.marks.oldest_key_at.get_or_insert(first);
            if let Some(sweep) = &mut self.marks.key_sweep {
                sweep.oldest_kept_at.get_or_insert(first);
            }
        }
        let mut write = || {
            chunks
                .iter()
                .try_for_each(|chunk| self.store.append(chunk))?;
            self.store.put_keys(&keys)?;
            if is_first_key {
                self.store.put(Shelf::State, MARKS_KEY, &self.marks)?;
            }
            also(self)
        };
        if is_plain && chunks.len() == 1 {
            // One statement needs no transaction of its own.
            write()?;
        } else {
            self.store.atomically(&mut write)?;
        }
        self.end = chunks.last().map_or(self.end, |chunk| chunk.end);
        // Measuring costs as much as the write, so far from the limit a generous guess will do.
        self.stored_bytes += 2 * bytes as u64 + 8192;
        if self.stored_bytes > self.settings.storage_limit / 2 {
            self.stored_bytes = self.store.size()?;
        }
        self.oldest_entry_at.get_or_insert(first);
        for entry in &entries {
            entry
                .targets
                .iter()
                .for_each(|number| self.outbox.want(*number, entry.event.seq));
        }
        self.recent.extend(entries);
        self.recent_bytes += bytes;
        Ok(())
    }
}

fn chunks(entries: &[Rc<LogEntry>], mut end: LogEnd) -> Vec<Chunk> {
    let mut chunks: Vec<Chunk> = Vec::new();
    let mut bytes = 0;
    for entry in entries {
        let Event {
            seq,
            created_at,
            origin,
            ..
        } = *entry.event;
        let last_published = if origin == Origin::Published {
            seq
        } else {
            end.last_published
        };
        end = LogEnd {
            seq,
            created_at,
            last_published,
        };
        bytes += entry.event.weight();
        match chunks
            .last_mut()
            .filter(|it| it.entries.len() < CHUNK_ENTRIES && bytes <= CHUNK_BYTES)
        {
            Some(chunk) => {
                chunk.entries.push(entry.clone());
                chunk.end = end;
            }
            None => {
                chunks.push(Chunk {
                    entries: vec![entry.clone()],
                    end,
                });
                bytes = entry.event.weight();
            }
        }
    }
    chunks
}
