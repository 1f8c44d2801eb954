//! Accepting events. Those that arrive together are staged, and then share one commit.

use std::collections::HashMap;
use std::hash::Hasher;
use std::rc::Rc;

use siphasher::sip128::{Hasher128, SipHasher13};

use super::state::WebhookRecord;
use super::{Chunk, EventKey, LogEnd, LogEntry, MARKS_KEY, Number, Workspace, WorkspaceStore};
use crate::access::{Caller, PUBLISH};
use crate::api::{Draft, PublishedView};
use crate::event::{Event, Form, Origin, Payload, subscribes};
use crate::handover::Status;
use crate::storage::Shelf;
use crate::time::Timestamp;
use crate::{Error, Millis, Result, Seq};

/// A chunk is one row, and is read whole.
const CHUNK_ENTRIES: usize = 128;
const CHUNK_BYTES: usize = 256 * 1024;
/// With this much staged, the commit does not wait for company.
const MOST_STAGED_BYTES: usize = 2 * 1024 * 1024;
/// After this many publishes in a row that waited for company in vain, one commits at once.
const LONE_BEFORE_HURRYING: u32 = 3;
/// Every so often one waits all the same, to find out whether company has come. The time between
/// publishes cannot tell: on a slow disk, a commit itself keeps them apart.
const LONE_BETWEEN_WAITS: u32 = 32;
const EVENT_PREFIX: &str = "evt_";

/// A write that must be kept or lost together with a commit.
type AlsoWrite<'a, S> = &'a dyn Fn(&Workspace<S>) -> Result<()>;

#[derive(Default)]
pub(super) struct Staged {
    pub entries: Vec<Rc<LogEntry>>,
    keys: HashMap<String, EventKey>,
    bytes: usize,
}

impl WebhookRecord {
    pub(super) fn wants(&self, event_type: &str, form: &Form, bytes: &[u8]) -> bool {
        subscribes(&self.endpoint.event_types, event_type)
            && (*form != Form::Data
                || self
                    .filter
                    .as_ref()
                    .is_none_or(|filter| filter.matches(bytes)))
    }
}

impl<S: WorkspaceStore> Workspace<S> {
    /// Stages all of `drafts` or none. The caller may be told so once [`Self::is_committed`]
    /// holds for the position that comes back. An error with an index is about that draft.
    pub fn publish(
        &mut self,
        caller: &Caller,
        drafts: Vec<Draft>,
        now: Millis,
    ) -> Result<(Vec<PublishedView>, Seq), (Option<usize>, Error)> {
        let general = |error| (None, error);
        caller.require(PUBLISH).map_err(general)?;
        let mut known = self.known_keys(&drafts).map_err(general)?;
        let mut plans = Vec::with_capacity(drafts.len());
        let mut bytes = 0;
        for (index, draft) in drafts.iter().enumerate() {
            let fingerprint = draft
                .id
                .as_ref()
                .map(|_| fingerprint(&draft.event_type, &draft.form, &draft.bytes));
            if draft.form == Form::Record && self.state.record_source.is_none() {
                return Err((
                    Some(index),
                    Error::invalid("record", "set the workspace's recordSource first"),
                ));
            }
            let earlier = draft.id.as_deref().and_then(|id| known.get(id));
            if let Some((earlier, created_at)) = earlier {
                if Some(earlier) != fingerprint.as_ref() {
                    let message = "id: an event with other content has this id. Use a new id.";
                    return Err((Some(index), Error::new(409, "event_id_conflict", message)));
                }
                plans.push(Err(*created_at));
                continue;
            }
            known.extend(
                draft
                    .id
                    .clone()
                    .zip(fingerprint.clone().map(|it| (it, self.log_time(now)))),
            );
            bytes += draft.bytes.len() + 256;
            plans.push(Ok((self.targets(draft), fingerprint)));
        }
        let targets = plans.iter().flatten().flat_map(|(targets, _)| targets);
        let reaches_full_webhook = targets.copied().any(|number| self.outbox.is_full(number));
        if bytes > 0 {
            self.require_room(bytes, reaches_full_webhook, now)
                .map_err(general)?;
        }

        let has_company = !self.staged.entries.is_empty();
        self.lone_publishes = if has_company {
            0
        } else {
            self.lone_publishes.wrapping_add(1)
        };
        let is_alone = self.lone_publishes > LONE_BEFORE_HURRYING
            && !self.lone_publishes.is_multiple_of(LONE_BETWEEN_WAITS);
        let mut views = Vec::with_capacity(drafts.len());
        for (draft, plan) in drafts.into_iter().zip(plans) {
            let event_type = draft.event_type.clone();
            let (id, created_at) = match plan {
                Err(created_at) => (draft.id.unwrap_or_default(), created_at),
                Ok((targets, fingerprint)) => {
                    let event = self.stage(draft, Origin::Published, targets, now);
                    let (id, seq, created_at) = (event.id.clone(), event.seq, event.created_at);
                    let key = |fingerprint| {
                        (
                            id.clone(),
                            EventKey {
                                id: id.clone(),
                                seq,
                                created_at,
                                fingerprint,
                            },
                        )
                    };
                    self.staged.keys.extend(fingerprint.map(key));
                    (id, created_at)
                }
            };
            views.push(PublishedView {
                id,
                event_type,
                created_at: Timestamp(created_at),
            });
        }
        let through = self.last_seq();
        if is_alone || self.staged.bytes > MOST_STAGED_BYTES {
            self.commit().map_err(general)?;
        }
        Ok((views, through))
    }

    pub fn is_committed(&self, seq: Seq) -> bool {
        self.end.seq >= seq
    }

    /// The fingerprint and time of each earlier event that has the id of one of `drafts`.
    fn known_keys(&self, drafts: &[Draft]) -> Result<HashMap<String, (String, Millis)>> {
        let ids: Vec<_> = drafts
            .iter()
            .filter_map(|draft| draft.id.as_deref())
            .collect();
        let mut known = HashMap::new();
        let staged = ids
            .iter()
            .filter_map(|id| self.staged.keys.get(*id).cloned());
        for key in self.store.keys(&ids)?.into_iter().chain(staged) {
            known.insert(key.id, (key.fingerprint, key.created_at));
        }
        // An id that Redial made has no key, and leads straight to its event.
        for id in ids {
            if let Some(entry) = self.entry_of_own_id(id)? {
                let Event {
                    event_type,
                    payload,
                    created_at,
                    ..
                } = &*entry.event;
                known.insert(
                    id.into(),
                    (
                        fingerprint(event_type, &payload.form, &payload.bytes),
                        *created_at,
                    ),
                );
            }
        }
        Ok(known)
    }

    fn targets(&self, draft: &Draft) -> Vec<Number> {
        let matches = |record: &WebhookRecord| {
            (record.health.status != Status::Disabled || self.profile.records_while_disabled)
                && record.wants(&draft.event_type, &draft.form, &draft.bytes)
        };
        self.present_webhooks()
            .filter(|(_, it)| matches(it))
            .map(|(number, _)| number)
            .collect()
    }

    /// Refuses what would not fit even after the oldest history has gone.
    pub(super) fn require_room(
        &mut self,
        bytes: usize,
        reaches_full_webhook: bool,
        now: Millis,
    ) -> Result<()> {
        // A full webhook's events stop early, so that the rest of the log serves its neighbours.
        let limit = if reaches_full_webhook {
            self.settings.history_limit()
        } else {
            self.settings.storage_limit
        };
        let needed = (self.staged.bytes + bytes) as u64;
        if self.stored_bytes + needed > limit {
            self.make_room(needed, now)?;
        }
        if self.stored_bytes + needed > limit {
            let message = "Storage is full of deliveries that are still waiting, so nothing was stored. \
                Resume or repair the webhooks that hold them, then try again.";
            return Err(Error::new(503, "storage_full", message).retry_after(30));
        }
        Ok(())
    }

    pub(super) fn last_seq(&self) -> Seq {
        self.end.seq + self.staged.entries.len() as Seq
    }

    /// Times in the log never go back, so a time can be found by halving.
    fn log_time(&self, now: Millis) -> Millis {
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

/// Only the operator publishes, so this guards against mistakes and need not resist forgery.
fn fingerprint(event_type: &str, form: &Form, bytes: &[u8]) -> String {
    let form = match form {
        Form::Data => "data",
        Form::Record => "record",
        Form::Body { content_type } => content_type,
    };
    let mut hasher = SipHasher13::new();
    for part in [event_type.as_bytes(), b"\n", form.as_bytes(), b"\n", bytes] {
        hasher.write(part);
    }
    hex::encode(hasher.finish128().as_bytes())
}
