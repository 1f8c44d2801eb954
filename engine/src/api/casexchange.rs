//! The same webhooks and deliveries in the words of `/api/public/v1`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{DeliveryStatus, Query, WebhookInput, WebhookView, present};
use crate::Result;
use crate::error::require;
use crate::handover::Status;
use crate::time::{Millis, Timestamp};
use crate::webhook::{Capture, DeliveryRecord};

pub const ECHO_PATH: &str = "/api/public/v1/echo/";

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewSubscription {
    pub url: String,
    pub description: Option<String>,
}

impl From<NewSubscription> for WebhookInput {
    fn from(input: NewSubscription) -> Self {
        Self {
            url: Some(input.url),
            description: Some(input.description),
            ..Self::default()
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct SubscriptionChange {
    #[serde(deserialize_with = "present")]
    pub url: Option<String>,
    #[serde(deserialize_with = "present")]
    pub description: Option<Option<String>>,
    #[serde(deserialize_with = "present")]
    pub is_active: Option<bool>,
}

impl SubscriptionChange {
    pub fn check(self) -> Result<WebhookInput> {
        let changes = self.url.is_some() || self.description.is_some() || self.is_active.is_some();
        require(
            changes,
            "body",
            "give at least one of url, description and isActive",
        )?;
        Ok(WebhookInput {
            url: self.url,
            description: self.description,
            status: self
                .is_active
                .map(|on| if on { Status::Active } else { Status::Disabled }),
            ..WebhookInput::default()
        })
    }
}

/// Every answer that has a body and is not an error.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Answer<T> {
    pub data: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pagination: Option<Pagination>,
    pub meta: Meta,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Refusal<'a> {
    pub error: super::Fault<'a>,
    pub meta: Meta,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Meta {
    pub request_id: String,
    pub timestamp: Timestamp,
}

impl Meta {
    pub fn new(rng: &mut dyn rand_core::RngCore, now: Millis) -> Self {
        Self {
            request_id: format!("req_{}", hex::encode(crate::ids::random_bytes::<6>(rng))),
            timestamp: Timestamp(now),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Pagination {
    pub page: u64,
    pub limit: usize,
    pub total: u64,
    pub total_pages: u64,
}

impl Pagination {
    pub fn read(mut query: Query) -> Result<Self> {
        let pagination = Self {
            page: query.number("page", 1, 1_000_000_000)? as u64,
            limit: query.limit()?,
            total: 0,
            total_pages: 0,
        };
        query.finish().map(|()| pagination)
    }

    pub fn skip(&self) -> u64 {
        (self.page - 1) * self.limit as u64
    }

    pub fn with_total(self, total: u64) -> Self {
        let total_pages = total.div_ceil(self.limit as u64);
        Self {
            total,
            total_pages,
            ..self
        }
    }

    /// This page of a list that is short enough to have whole.
    pub fn cut<T>(self, all: Vec<T>) -> (Vec<T>, Self) {
        let (total, skip) = (all.len() as u64, self.skip());
        let page = all
            .into_iter()
            .skip(skip.min(total) as usize)
            .take(self.limit);
        (page.collect(), self.with_total(total))
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Subscription {
    pub id: String,
    pub url: String,
    pub description: Option<String>,
    pub is_active: bool,
    pub is_echo_active: bool,
    pub original_url: Option<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

impl Subscription {
    /// `origin` is where this Redial is reached, as in `https://hooks.example.com`.
    pub fn new(webhook: WebhookView, origin: &str) -> Self {
        let echo = webhook.echo_token.map(|token| Echo::new(token, origin));
        Self {
            id: webhook.id,
            is_active: webhook.status == Status::Active,
            is_echo_active: echo.is_some(),
            original_url: echo.is_some().then(|| webhook.url.clone()),
            url: echo.map_or(webhook.url, |echo| echo.echo_url),
            description: webhook.description,
            created_at: webhook.created_at,
            updated_at: webhook.updated_at,
            secret: webhook.secret,
        }
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Echo {
    pub echo_url: String,
    pub echo_token: String,
}

impl Echo {
    pub fn new(echo_token: String, origin: &str) -> Self {
        let echo_url = format!("{origin}{ECHO_PATH}{echo_token}");
        Self {
            echo_url,
            echo_token,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum RecordStatus {
    Pending,
    InProgress,
    Failed,
    Delivered,
    Exhausted,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub id: String,
    pub event_type: String,
    pub event_id: String,
    pub status: RecordStatus,
    pub attempts: u32,
    pub last_status_code: Option<u16>,
    pub last_error: Option<String>,
    pub delivered_at: Option<Timestamp>,
    pub next_retry_at: Option<Timestamp>,
    pub created_at: Timestamp,
}

impl Record {
    pub fn new(record: DeliveryRecord, now: Millis) -> Self {
        let view = record.view;
        let status = match view.status {
            _ if record.in_flight => RecordStatus::InProgress,
            DeliveryStatus::Succeeded => RecordStatus::Delivered,
            DeliveryStatus::Exhausted => RecordStatus::Exhausted,
            DeliveryStatus::Failed if view.next_attempt_at > Some(Timestamp(now)) => {
                RecordStatus::Failed
            }
            // One that is due, was cut off or is held waits for its turn.
            _ => RecordStatus::Pending,
        };
        Self {
            id: view.id,
            event_type: view.event_type,
            event_id: view.event_id,
            status,
            attempts: view.attempts,
            last_status_code: view.last_response_status,
            last_error: view.last_error,
            delivered_at: view.delivered_at,
            next_retry_at: view
                .next_attempt_at
                .filter(|_| status == RecordStatus::Failed),
            created_at: view.created_at,
        }
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct CaptureView {
    pub id: String,
    pub subscription_id: String,
    pub headers: BTreeMap<String, String>,
    /// Null where the body is not JSON.
    pub body: Box<RawValue>,
    pub raw_body: String,
    pub signature_valid: bool,
    pub signature_details: SignatureDetails,
    pub received_at: Timestamp,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SignatureDetails {
    pub received: Option<String>,
    pub timestamp: Option<i64>,
    #[serde(rename = "match")]
    pub matches: bool,
}

impl CaptureView {
    pub fn new(capture: Capture, subscription_id: &str) -> Self {
        Self {
            id: capture.id,
            subscription_id: subscription_id.into(),
            headers: capture.headers,
            body: RawValue::from_string(capture.raw_body.clone()).unwrap_or_default(),
            raw_body: capture.raw_body,
            signature_valid: capture.signature_valid,
            signature_details: SignatureDetails {
                received: capture.signature,
                timestamp: capture.signed_at,
                matches: capture.signature_valid,
            },
            received_at: Timestamp(capture.received_at),
        }
    }
}
