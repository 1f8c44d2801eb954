//! An event, its type, and the body that a receiver gets for it.

use std::io::Write;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Seq;
use crate::ids::is_plain_id;
use crate::time::{Millis, Timestamp};

pub const PAYLOAD_LIMIT: usize = 1024 * 1024;
pub const TEST_TYPE: &str = "webhook.test";
pub const JSON: &str = "application/json";
const LONGEST_TYPE: usize = 255;

/// An entry of a workspace's log. Stored by position, like everything inside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub seq: Seq,
    pub created_at: Millis,
    pub id: String,
    pub event_type: String,
    pub origin: Origin,
    pub payload: Payload,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    Published,
    Test,
    Replay,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Payload {
    pub form: Form,
    pub occurred_at: Millis,
    pub bytes: Bytes,
}

/// What a payload's bytes are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Form {
    /// JSON for the envelope's `data`.
    Data,
    /// The whole body.
    Body { content_type: String },
    /// The path of a record that is read at each attempt.
    Record,
}

impl Event {
    /// About how much memory or storage the event takes.
    pub fn weight(&self) -> usize {
        self.payload.bytes.len() + self.id.len() + self.event_type.len() + 64
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Envelope {
    Standard,
    Versioned,
}

impl Envelope {
    /// Ids and types have no character that JSON escapes, and `data` goes in untouched.
    pub fn wrap(self, id: &str, event_type: &str, occurred_at: Millis, data: &[u8]) -> Vec<u8> {
        let time = Timestamp(occurred_at);
        let mut body = Vec::with_capacity(data.len() + id.len() + event_type.len() + 96);
        // Writing to a vector cannot fail.
        let _ = match self {
            Self::Standard => {
                write!(
                    body,
                    r#"{{"id":"{id}","type":"{event_type}","timestamp":"{time}","data":"#
                )
            }
            Self::Versioned => write!(
                body,
                r#"{{"schemaVersion":1,"event":"{event_type}","eventId":"{id}","occurredAt":"{time}","data":"#
            ),
        };
        body.extend_from_slice(data);
        body.push(b'}');
        body
    }

    pub fn test_payload(self, webhook_id: &str, now: Millis) -> Payload {
        let data = |id_field: &str| {
            format!(
                r#"{{"message":"This is a test webhook delivery","{id_field}":"{webhook_id}"}}"#
            )
        };
        let (form, text) = match self {
            Self::Standard => (Form::Data, data("webhookId")),
            Self::Versioned => {
                let (time, data) = (Timestamp(now), data("subscriptionId"));
                let content_type = JSON.into();
                let body =
                    format!(r#"{{"event":"{TEST_TYPE}","timestamp":"{time}","data":{data}}}"#);
                (Form::Body { content_type }, body)
            }
        };
        Payload {
            form,
            occurred_at: now,
            bytes: text.into(),
        }
    }
}

/// Whether `text` is dotted words, as in `invoice.paid`.
pub fn is_type(text: &str) -> bool {
    text.len() <= LONGEST_TYPE && text.split('.').all(|word| is_plain_id(word, LONGEST_TYPE))
}

/// Whether `text` is a type, a type followed by `.*`, or `*`.
pub fn is_type_pattern(text: &str) -> bool {
    text == "*" || is_type(text.strip_suffix(".*").unwrap_or(text))
}

pub fn subscribes(patterns: &[String], event_type: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| match pattern.strip_suffix('*') {
            Some(prefix) => event_type.starts_with(prefix),
            None => pattern == event_type,
        })
}

/// A type's first word.
pub fn family(event_type: &str) -> &str {
    event_type.split('.').next().unwrap_or(event_type)
}
