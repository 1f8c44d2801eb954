//! What `/v1` shows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Millis;
use crate::access::Tier;
use crate::event::{Form, Payload};
use crate::filter::Filter;
use crate::handover::Status;
use crate::policy::Policy;
use crate::profile::ProfileName;
use crate::signing::Signing;
use crate::time::Timestamp;

/// One object.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct One<T> {
    pub data: T,
}

/// One page of a list, newest first.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Page<T> {
    pub data: Vec<T>,
    pub meta: PageMeta,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PageMeta {
    pub next_cursor: Option<String>,
    pub has_more: bool,
}

impl<T> Page<T> {
    pub fn new(data: Vec<T>, next: Option<i64>) -> Self {
        let meta = PageMeta {
            next_cursor: next.map(|position| position.to_string()),
            has_more: next.is_some(),
        };
        Self { data, meta }
    }

    /// From up to `limit + 1` items with their positions: the extra one shows that there is more.
    pub fn of(mut found: Vec<(i64, T)>, limit: usize) -> Self {
        let has_more = found.len() > limit;
        found.truncate(limit);
        let next = found
            .last()
            .filter(|_| has_more)
            .map(|(position, _)| *position);
        Self::new(found.into_iter().map(|(_, item)| item).collect(), next)
    }

    pub fn map<U>(self, change: impl FnMut(T) -> U) -> Page<U> {
        let data = self.data.into_iter().map(change).collect();
        Page {
            data,
            meta: self.meta,
        }
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Refusal<'a> {
    pub error: Fault<'a>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Fault<'a> {
    pub code: &'a str,
    pub message: &'a str,
}

impl<'a> From<&'a crate::Error> for Refusal<'a> {
    fn from(error: &'a crate::Error) -> Self {
        let (code, message) = (&error.code, &error.message);
        Self {
            error: Fault { code, message },
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceView {
    pub id: String,
    pub name: Option<String>,
    pub profile: ProfileName,
    pub policy: Policy,
    pub suspended: bool,
    pub admin_emails: Vec<String>,
    pub record_source: Option<RecordSourceView>,
    pub family_scopes: BTreeMap<String, String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RecordSourceView {
    pub url: String,
    pub header_names: Vec<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct TokenView {
    pub id: String,
    pub scopes: Option<Vec<String>>,
    pub tier: Option<Tier>,
    pub expires_at: Option<Timestamp>,
    pub created_at: Timestamp,
    /// Shown once, when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PortalLinkView {
    pub url: String,
    pub role: crate::access::Role,
    pub expires_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum CircuitView {
    Closed,
    Open,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct WebhookView {
    pub id: String,
    pub url: String,
    pub description: Option<String>,
    pub event_types: Vec<String>,
    pub status: Status,
    pub circuit: CircuitView,
    pub consecutive_failures: u32,
    pub disabled_at: Option<Timestamp>,
    pub required_scopes: Vec<String>,
    #[serde(flatten)]
    pub extras: Option<WebhookExtras>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// Shown when it is made or rotated, and never again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    #[serde(skip)]
    pub echo_token: Option<String>,
}

/// What only `standard` webhooks have.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct WebhookExtras {
    pub header_names: Vec<String>,
    pub rate_per_second: Option<u32>,
    pub ordered: bool,
    pub filter: Option<Filter>,
    pub signing: Signing,
    pub public_key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum DeliveryStatus {
    Pending,
    Held,
    Failed,
    Succeeded,
    Exhausted,
}

impl DeliveryStatus {
    pub const ALL: [Self; 5] = [
        Self::Pending,
        Self::Held,
        Self::Failed,
        Self::Succeeded,
        Self::Exhausted,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Held => "held",
            Self::Failed => "failed",
            Self::Succeeded => "succeeded",
            Self::Exhausted => "exhausted",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct DeliveryView {
    pub id: String,
    pub object: String,
    pub webhook_id: String,
    pub event_id: String,
    pub event_type: String,
    pub status: DeliveryStatus,
    pub attempts: u32,
    pub next_attempt_at: Option<Timestamp>,
    pub delivered_at: Option<Timestamp>,
    pub last_response_status: Option<u16>,
    pub last_error: Option<String>,
    pub last_response_excerpt: Option<String>,
    pub created_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct AttemptView {
    pub number: u32,
    pub started_at: Timestamp,
    pub duration_ms: Millis,
    pub response_status: Option<u16>,
    pub error: Option<String>,
    pub response_excerpt: Option<String>,
}

/// An event that has been accepted.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PublishedView {
    pub id: String,
    #[serde(rename = "type")]
    pub event_type: String,
    pub created_at: Timestamp,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct EventSummary {
    pub id: String,
    #[serde(rename = "type")]
    pub event_type: String,
    pub occurred_at: Timestamp,
    pub created_at: Timestamp,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct EventView {
    #[serde(flatten)]
    pub summary: EventSummary,
    #[serde(flatten)]
    pub payload: PayloadView,
    pub deliveries: Vec<DeliveryView>,
}

/// A payload as it was published.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum PayloadView {
    Data { data: Box<RawValue> },
    Body { body: String, content_type: String },
    Record { record: String },
}

impl From<&Payload> for PayloadView {
    fn from(payload: &Payload) -> Self {
        let text = String::from_utf8_lossy(&payload.bytes).into_owned();
        match payload.form.clone() {
            Form::Data => Self::Data {
                data: RawValue::from_string(text).unwrap_or_default(),
            },
            Form::Body { content_type } => Self::Body {
                body: text,
                content_type,
            },
            Form::Record => Self::Record { record: text },
        }
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct CountView {
    pub count: u64,
    /// False where a span was too long to count at once. All of it is sent all the same.
    pub count_is_exact: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NotificationView {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub webhook_id: String,
    pub host: String,
    pub reason: String,
    pub created_at: Timestamp,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ResealView {
    /// The workspaces that this call moved to the present key, or found there.
    pub count: usize,
    pub next_cursor: Option<String>,
}
