//! The three profiles, as data. Nothing else in Redial knows their names.

use serde::{Deserialize, Serialize};

use crate::event::Envelope;
use crate::outcome::Wording;
use crate::signing::Scheme;
use crate::time::{DAY, Millis};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum ProfileName {
    #[default]
    Standard,
    Shortcut,
    Casexchange,
}

impl ProfileName {
    pub fn profile(self) -> &'static Profile {
        match self {
            Self::Standard => &STANDARD,
            Self::Shortcut => &SHORTCUT,
            Self::Casexchange => &CASEXCHANGE,
        }
    }
}

/// What a request header carries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Carried {
    EventId,
    DeliveryId,
    EventType,
    Timestamp,
    Signature,
}

/// What the breaker counts in a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Counted {
    FailedAttempts,
    ExhaustedDeliveries,
}

#[derive(Debug)]
pub struct Profile {
    pub name: &'static str,
    /// The default numbers, in the form that overrides take.
    pub policy: &'static str,
    pub scheme: Scheme,
    pub envelope: Envelope,
    pub headers: &'static [(&'static str, Carried)],
    pub wording: Wording,
    pub breaker_counts: Counted,
    /// A tripped breaker holds and probes, where otherwise it disables.
    pub probes: bool,
    /// 410, 429, 502, 503, 504 and `Retry-After` mean more than "failed".
    pub heeds_receiver: bool,
    /// Events for a disabled webhook are recorded, so that they can be recovered.
    pub records_while_disabled: bool,
    pub manual_retry: bool,
    pub pausing: bool,
    pub event_types: bool,
    /// A test follows the ladder and the breaker like any other delivery.
    pub ordinary_tests: bool,
    /// A URL needs port 443 and a name that resolves when it is set.
    pub strict_urls: bool,
    pub uuid_event_ids: bool,
    pub shows_payloads: bool,
    /// Events may name a record that is read at each attempt.
    pub live_records: bool,
    pub rotation_overlap: bool,
    /// How long echo mode still accepts a secret that no longer signs.
    pub echo_accepts_old_secret: Millis,
    pub most_active_webhooks: Option<usize>,
    pub longest_description: usize,
    /// Tiered keys, echo mode and the rest of `/api/public/v1`.
    pub public_view: bool,
    /// Recover, replay, the event log, and a webhook's headers, rate, order, filter and signing.
    pub extras: bool,
}

impl Profile {
    /// Refuses `field` where it was `given`, because this profile lacks it.
    pub fn refuse(&self, given: bool, field: &str) -> Result<()> {
        if given {
            let fix = format!("the {} profile does not have this; leave it out", self.name);
            return Err(Error::invalid(field, fix));
        }
        Ok(())
    }
}

const STANDARD: Profile = Profile {
    name: "standard",
    policy: r#"{
        "retrySeconds": [5, 300, 1800, 7200, 18000, 36000, 50400, 72000, 86400], "jitter": 0.1,
        "dnsTimeoutMs": 2000, "connectTimeoutMs": 5000, "totalTimeoutMs": 15000,
        "webhookConcurrency": 6, "maxWebhooks": 100,
        "breaker": {"threshold": 10, "probeSeconds": [5, 15, 60, 300], "disableAfterSeconds": 432000},
        "heldSeconds": 2592000, "expirySeconds": 259200, "rotationOverlapSeconds": 86400,
        "retention": {"recordSeconds": 2592000,
            "succeededPayloadSeconds": 2592000, "exhaustedPayloadSeconds": 2592000}
    }"#,
    scheme: Scheme::StandardWebhooks,
    envelope: Envelope::Standard,
    headers: &[
        ("webhook-id", Carried::EventId),
        ("webhook-timestamp", Carried::Timestamp),
        ("webhook-signature", Carried::Signature),
    ],
    wording: Wording::Codes,
    breaker_counts: Counted::FailedAttempts,
    probes: true,
    heeds_receiver: true,
    records_while_disabled: true,
    manual_retry: true,
    pausing: true,
    event_types: true,
    ordinary_tests: false,
    strict_urls: false,
    uuid_event_ids: false,
    shows_payloads: true,
    live_records: true,
    rotation_overlap: true,
    echo_accepts_old_secret: 0,
    most_active_webhooks: None,
    longest_description: 1000,
    public_view: false,
    extras: true,
};

const SHORTCUT: Profile = Profile {
    name: "shortcut",
    policy: r#"{
        "retrySeconds": [60, 300, 1800, 7200, 43200], "jitter": 0,
        "dnsTimeoutMs": 2000, "connectTimeoutMs": 5000, "totalTimeoutMs": 15000,
        "webhookConcurrency": 2, "workspaceConcurrency": 10, "maxWebhooks": 100,
        "breaker": {"threshold": 50},
        "heldSeconds": 2592000, "heldPerMinute": 2, "expirySeconds": 259200,
        "rotationOverlapSeconds": 0,
        "retention": {"recordSeconds": 2592000,
            "succeededPayloadSeconds": 2592000, "exhaustedPayloadSeconds": 2592000}
    }"#,
    scheme: Scheme::TimestampedHex,
    headers: &[
        ("Shortcut-Event-Id", Carried::EventId),
        ("Shortcut-Delivery-Id", Carried::DeliveryId),
        ("Shortcut-Signature", Carried::Signature),
    ],
    probes: false,
    heeds_receiver: false,
    records_while_disabled: false,
    rotation_overlap: false,
    extras: false,
    ..STANDARD
};

const CASEXCHANGE: Profile = Profile {
    name: "casexchange",
    policy: r#"{
        "retrySeconds": [30, 120, 600, 1800], "jitter": 0,
        "dnsTimeoutMs": 2000, "idleTimeoutMs": 10000, "totalTimeoutMs": 30000,
        "webhookConcurrency": 6, "maxWebhooks": 100,
        "breaker": {"threshold": 10},
        "rotationOverlapSeconds": 0,
        "retention": {"recordSeconds": 15552000,
            "succeededPayloadSeconds": 2592000, "exhaustedPayloadSeconds": 7776000}
    }"#,
    envelope: Envelope::Versioned,
    headers: &[
        ("X-CaseXchange-Event", Carried::EventType),
        ("X-CaseXchange-Event-Id", Carried::EventId),
        ("X-CaseXchange-Delivery", Carried::DeliveryId),
        ("X-CaseXchange-Signature", Carried::Signature),
    ],
    wording: Wording::Sentences,
    breaker_counts: Counted::ExhaustedDeliveries,
    manual_retry: false,
    pausing: false,
    event_types: false,
    ordinary_tests: true,
    strict_urls: true,
    uuid_event_ids: true,
    shows_payloads: false,
    live_records: false,
    echo_accepts_old_secret: DAY,
    most_active_webhooks: Some(5),
    longest_description: 255,
    public_view: true,
    ..SHORTCUT
};
