//! What a workspace stores besides its log.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{LogEnd, Number};
use crate::filter::Filter;
use crate::handover::{Endpoint, Health, RecordSource};
use crate::ids::IdKey;
use crate::profile::ProfileName;
use crate::signing::Signing;
use crate::vault::{KeyId, Sealed};
use crate::{Millis, Seq};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct State {
    pub id: String,
    pub instance: String,
    pub name: Option<String>,
    pub profile: ProfileName,
    pub overrides: Value,
    pub suspended: bool,
    pub admin_emails: Vec<String>,
    pub record_source: Option<RecordSource>,
    pub family_scopes: BTreeMap<String, String>,
    pub created_at: Millis,
    pub updated_at: Millis,
    pub ids: IdKey,
    /// The master key that sealed everything here.
    pub key_id: KeyId,
    pub deleting: bool,
    /// Webhooks, tokens, notifications and errands take their numbers from this one count.
    pub last_number: u32,
    pub replays: VecDeque<Replay>,
    /// The directory is out of date while `listed_version` is behind this.
    pub listing_version: u64,
    pub listed_version: u64,
}

impl State {
    pub fn next_number(&mut self) -> u32 {
        self.last_number += 1;
        self.last_number
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct WebhookRecord {
    pub endpoint: Endpoint,
    pub description: Option<String>,
    pub filter: Option<Filter>,
    pub signing: Signing,
    pub public_key: Option<String>,
    pub echo_token: Option<Sealed>,
    pub created_at: Millis,
    pub updated_at: Millis,
    pub version: u64,
    /// The version that the webhook's object is known to have stored.
    pub confirmed_version: u64,
    /// As last ordered or reported.
    pub health: Health,
    pub notices_taken: i64,
    /// The record stays until the webhook's object has been destroyed.
    pub deleted: bool,
}

/// How far the log has been handed over. It may lag: a second hand-over changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Marks {
    pub end: LogEnd,
    /// A webhook that is not listed had stored everything up to `end`.
    pub behind: BTreeMap<Number, Seq>,
    /// No idempotency key is older than this.
    pub oldest_key_at: Option<Millis>,
    pub key_sweep: Option<KeySweep>,
}

/// A pass through the idempotency keys, in the order of their ids.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct KeySweep {
    pub after: String,
    pub oldest_kept_at: Option<Millis>,
}

/// The part of the log that is still to be replayed to a webhook.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Replay {
    pub webhook: Number,
    pub after: Seq,
    pub through: Seq,
    pub since: Millis,
    pub until: Option<Millis>,
}
