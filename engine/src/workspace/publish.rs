//! Accepting events: idempotency, matching, and room to store them.

use std::collections::HashMap;
use std::hash::Hasher;

use siphasher::sip128::{Hasher128, SipHasher13};

use super::state::WebhookRecord;
use super::{EventKey, Number, Workspace, WorkspaceStore};
use crate::access::{Caller, PUBLISH};
use crate::api::{Draft, PublishedView};
use crate::event::{Event, Form, Origin, subscribes};
use crate::handover::Status;
use crate::time::Timestamp;
use crate::{Error, Millis, Result, Seq};

/// With this much staged, the commit does not wait for company.
const MOST_STAGED_BYTES: usize = 2 * 1024 * 1024;
/// After this many publishes in a row that waited for company in vain, one commits at once.
const LONE_BEFORE_HURRYING: u32 = 3;
/// Every so often one waits all the same, to find out whether company has come. The time between
/// publishes cannot tell: on a slow disk, a commit itself keeps them apart.
const LONE_BETWEEN_WAITS: u32 = 32;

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
