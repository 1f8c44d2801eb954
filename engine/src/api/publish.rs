//! Reading a publish, without ever decoding its `data`.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::headers::is_header_value;
use super::{present, read_json};
use crate::error::require;
use crate::event::{Form, JSON, PAYLOAD_LIMIT, is_type};
use crate::ids::{is_plain_id, is_uuid};
use crate::profile::Profile;
use crate::{Error, Millis, Result, time::Timestamp};

pub const BATCH_LIMIT: usize = 4 * 1024 * 1024;
/// JSON may spell each byte of a `body` with six.
pub const EVENT_REQUEST_LIMIT: usize = 6 * PAYLOAD_LIMIT + 4096;
const MOST_EVENTS: usize = 1000;
const LONGEST_RECORD: usize = 1024;

#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EventInput<'a> {
    #[serde(rename = "type")]
    event_type: String,
    id: Option<String>,
    occurred_at: Option<Timestamp>,
    #[serde(borrow, default, deserialize_with = "present")]
    data: Option<&'a RawValue>,
    body: Option<String>,
    content_type: Option<String>,
    record: Option<String>,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct BatchInput<'a> {
    #[serde(borrow)]
    events: Vec<EventInput<'a>>,
}

/// An event that has been checked, and has no place in the log yet.
#[derive(Clone, Debug)]
pub struct Draft {
    pub id: Option<String>,
    pub event_type: String,
    pub occurred_at: Option<Millis>,
    pub form: Form,
    pub bytes: Bytes,
}

pub fn read_event(request: &Bytes, profile: &Profile) -> Result<Draft> {
    read_json::<EventInput>(request)?.check(request, profile)
}

pub fn read_batch(request: &Bytes, profile: &Profile) -> Result<Vec<Draft>> {
    let BatchInput { events } = read_json(request)?;
    if events.len() > MOST_EVENTS {
        return Err(Error::too_large("events: send at most 1,000 in a batch"));
    }
    require(!events.is_empty(), "events", "send at least one event")?;
    let check = |(index, event): (usize, EventInput)| {
        event
            .check(request, profile)
            .map_err(|error| error.within(&format!("events[{index}]")))
    };
    events.into_iter().enumerate().map(check).collect()
}

impl EventInput<'_> {
    fn check(self, request: &Bytes, profile: &Profile) -> Result<Draft> {
        let type_form = "use up to 255 characters of dotted words, as in invoice.paid";
        require(is_type(&self.event_type), "type", type_form)?;
        let mut id = self.id;
        match &mut id {
            Some(id) if profile.uuid_event_ids => {
                require(is_uuid(id), "id", "use a UUID")?;
                id.make_ascii_lowercase();
            }
            Some(id) => require(
                is_plain_id(id, 128),
                "id",
                "use 1 to 128 letters, digits, _ or -",
            )?,
            None => {}
        }
        let has_stray_type = self.content_type.is_some() && self.body.is_none();
        require(!has_stray_type, "contentType", "it goes only with body")?;
        let (field, form, bytes) = match (self.data, self.body, self.record) {
            (Some(data), None, None) => {
                ("data", Form::Data, request.slice_ref(data.get().as_bytes()))
            }
            (None, Some(body), None) => {
                let content_type = self.content_type.unwrap_or_else(|| JSON.into());
                let fits = content_type.contains('/') && content_type.len() <= 255;
                let fix = "use a media type such as text/plain";
                require(fits && is_header_value(&content_type), "contentType", fix)?;
                ("body", Form::Body { content_type }, body.into())
            }
            (None, None, Some(record)) => {
                profile.refuse(!profile.live_records, "record")?;
                let fix =
                    "use segments of letters, digits and _.~- joined by /, none of them . or ..";
                require(is_record_path(&record), "record", fix)?;
                ("record", Form::Record, record.into())
            }
            _ => {
                return Err(Error::invalid(
                    "data",
                    "give exactly one of data, body and record",
                ));
            }
        };
        if bytes.len() > PAYLOAD_LIMIT {
            return Err(Error::too_large(format!(
                "{field}: a payload may be 1 MiB at most"
            )));
        }
        Ok(Draft {
            id,
            event_type: self.event_type,
            occurred_at: self.occurred_at.map(|time| time.0),
            form,
            bytes,
        })
    }
}

fn is_record_path(path: &str) -> bool {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "_.~-".contains(it);
    let is_segment = |it: &str| !matches!(it, "" | "." | "..") && it.chars().all(is_plain);
    path.len() <= LONGEST_RECORD && path.split('/').all(is_segment)
}
