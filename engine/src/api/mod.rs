//! The shapes of the HTTP API: what callers send, and what they are shown.

pub mod casexchange;
mod headers;
mod input;
mod publish;
mod query;
mod service;
mod views;

pub use headers::check_headers;
pub use input::*;
pub use publish::{
    BATCH_LIMIT, BatchInput, Draft, EVENT_REQUEST_LIMIT, EventInput, read_batch, read_event,
};
pub use query::{Paging, Query};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
pub use service::{HealthView, UsageView};
pub use views::*;

use crate::{Error, Result};

/// The most that a request other than a publish may carry.
pub const REQUEST_LIMIT: usize = 128 * 1024;
const LONGEST_MESSAGE: usize = 400;
/// serde's words for what it expected, and JSON's.
const TYPE_NAMES: [(&str, &str); 5] = [
    ("expected u32", "expected a positive whole number"),
    ("expected f64", "expected a number"),
    ("expected a sequence", "expected a list"),
    ("expected a map", "expected an object"),
    ("expected struct", "expected the object"),
];

pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// Reads a request's JSON object. No body at all counts as `{}`.
pub fn read_json<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T> {
    let json = match without_bom(body) {
        blank if blank.trim_ascii().is_empty() => b"{}",
        json if json.trim_ascii_start().starts_with(b"{") => json,
        _ => return Err(Error::invalid("body", "send a JSON object, in UTF-8")),
    };
    let mut reader = serde_json::Deserializer::from_slice(json);
    let value = serde_path_to_error::deserialize(&mut reader)
        .map_err(|error| fault(json, &error.path().to_string(), error.inner()))?;
    reader.end().map_err(|error| fault(json, ".", &error))?;
    Ok(value)
}

fn fault(json: &[u8], path: &str, error: &serde_json::Error) -> Error {
    let mut cause = error.to_string();
    // A string of the wrong type may be a secret, so it is not repeated.
    if let (Some(start), Some(end)) = (cause.find("string \""), cause.rfind("\", expected")) {
        cause.replace_range(
            start + "string".len()..(end + 1).max(start + "string".len()),
            "",
        );
    }
    for (rust, plain) in TYPE_NAMES {
        cause = cause.replace(rust, plain);
    }
    let is_json = || serde_json::from_slice::<IgnoredAny>(json).is_ok();
    if cause.starts_with("expected value") && is_json() {
        // serde_json takes it for bad syntax when an enum is given anything but a name.
        cause = "use one of its values, as a string".into();
    } else if !error.is_data() {
        cause = format!("not valid JSON: {cause}");
    }
    let cut = |text: &str| text.chars().take(LONGEST_MESSAGE).collect::<String>();
    Error::invalid(
        &cut(if matches!(path, "." | "?") {
            "body"
        } else {
            path
        }),
        cut(&cause),
    )
}

/// Tells a field that is null from one that is absent.
fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}
