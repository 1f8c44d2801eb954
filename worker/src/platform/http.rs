//! A request that came in, and the answer to it.

use std::cell::Cell;

use bytes::Bytes;
use redial_engine::api::{One, Query, REQUEST_LIMIT, Refusal, read_json};
use redial_engine::time::SECOND;
use redial_engine::{Error, Millis, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::{Array, Uint8Array};
use worker::web_sys;

use super::body::{self, Reader};
use super::clock;
use super::js::{self, constant};
use super::memory::{Claim, Pool, SMALL};

/// Many clients send their whole body before they read, and would miss an early refusal.
const MOST_DISCARDED: usize = 32 * 1024 * 1024;
const LONGEST_DISCARD: Millis = 10 * SECOND;

const JSON_TYPE: (&str, &str) = ("content-type", "application/json");

pub struct Incoming {
    pub raw: web_sys::Request,
    pub method: String,
    url: String,
    path: std::ops::Range<usize>,
    headers: js::Headers,
    body_taken: Cell<bool>,
}

/// A request's body, and its share of the isolate's memory.
pub struct Body {
    pub bytes: Bytes,
    _claim: Option<Claim>,
}

impl Incoming {
    pub fn new(raw: web_sys::Request) -> Self {
        // The runtime has normalised the URL, so its path starts at the third slash.
        let url = raw.url();
        let start = url
            .match_indices('/')
            .nth(2)
            .map_or(url.len(), |(at, _)| at);
        let end = url[start..].find('?').map_or(url.len(), |at| start + at);
        Self {
            method: raw.method(),
            headers: raw.headers().unchecked_into(),
            path: start..end,
            body_taken: Cell::new(false),
            url,
            raw,
        }
    }

    pub fn origin(&self) -> &str {
        &self.url[..self.path.start]
    }

    pub fn path(&self) -> &str {
        &self.url[self.path.clone()]
    }

    /// The parts of the path. A slash at its end makes no difference.
    pub fn segments(&self) -> Vec<&str> {
        let path = self.path();
        path.strip_suffix('/')
            .unwrap_or(path)
            .split('/')
            .skip(1)
            .collect()
    }

    pub fn query(&self) -> Query {
        Query::parse(self.url.get(self.path.end + 1..).unwrap_or_default())
    }

    /// `name` comes from [`constant`].
    pub fn header(&self, name: JsValue) -> Option<String> {
        self.headers.get(&name)
    }

    pub fn all_headers(&self) -> Vec<(String, String)> {
        let pair = |entry: JsValue| {
            let entry: Array = entry.unchecked_into();
            Some((entry.get(0).as_string()?, entry.get(1).as_string()?))
        };
        js::collect(&self.headers)
            .into_iter()
            .flatten()
            .filter_map(pair)
            .collect()
    }

    pub async fn json<T: DeserializeOwned>(&self) -> Result<T> {
        read_json(&self.body(REQUEST_LIMIT).await?.bytes)
    }

    pub async fn body(&self, limit: usize) -> Result<Body> {
        self.body_in(Pool::Publishes, limit).await
    }

    pub async fn body_in(&self, pool: Pool, limit: usize) -> Result<Body> {
        let too_large = || Error::too_large(format!("body: this call takes at most {limit} bytes"));
        let cut_off = |_| Error::invalid("body", "it ended before it was complete; send it again");
        if let Some(length) = self.declared_length() {
            if length > limit as u64 {
                return Err(too_large());
            }
            let claim = pool.reserve(length as usize).await;
            self.body_taken.set(true);
            let bytes = body::whole(self.raw.array_buffer())
                .await
                .map_err(cut_off)?
                .into();
            return Ok(Body {
                bytes,
                _claim: claim,
            });
        }
        let (mut bytes, mut claim) = (Vec::new(), None);
        if let Some(mut reader) = self.reader() {
            while let Some(piece) = reader.next().await.map_err(cut_off)? {
                if !body::append(&mut bytes, &piece, limit) {
                    discard(reader).await;
                    return Err(too_large());
                }
                if bytes.len() >= SMALL && claim.is_none() {
                    claim = pool.reserve(limit).await;
                }
            }
        }
        Ok(Body {
            bytes: bytes.into(),
            _claim: claim,
        })
    }

    /// Answers, after reading past any body that was not wanted.
    pub async fn answer(self, reply: Reply) -> web_sys::Response {
        if let Some(reader) = self.reader() {
            discard(reader).await;
        }
        reply.into()
    }

    fn declared_length(&self) -> Option<u64> {
        self.header(constant!("content-length"))?.parse().ok()
    }

    fn reader(&self) -> Option<Reader> {
        let is_unread = !self.body_taken.replace(true);
        Reader::new(&is_unread.then(|| self.raw.body())??).ok()
    }
}

async fn discard(mut reader: Reader) {
    let mut seen = 0;
    let read_on = async {
        while let Ok(Some(piece)) = reader.next().await {
            seen += piece.length() as usize;
            if seen > MOST_DISCARDED {
                break;
            }
        }
    };
    clock::until(clock::now() + LONGEST_DISCARD, read_on).await;
    reader.cancel().await;
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    is_json: bool,
}

impl Reply {
    pub fn bytes(status: u16, body: Vec<u8>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body,
            is_json: false,
        }
    }

    pub fn empty(status: u16) -> Self {
        Self::bytes(status, Vec::new())
    }

    pub fn json_text(status: u16, body: Vec<u8>) -> Self {
        Self {
            is_json: true,
            ..Self::bytes(status, body)
        }
    }

    pub fn json(status: u16, value: &impl Serialize) -> Self {
        serde_json::to_vec(value)
            .map_or_else(|_| Self::empty(500), |body| Self::json_text(status, body))
    }

    pub fn data(status: u16, data: impl Serialize) -> Self {
        Self::json(status, &One { data })
    }

    /// A refusal whose body is `body`, with the headers that `error` calls for.
    pub fn refusal(error: &Error, body: &impl Serialize) -> Self {
        let mut reply = Self::json(error.status, body);
        reply.headers.extend(
            error
                .retry_after_seconds
                .map(|it| ("Retry-After", it.to_string())),
        );
        reply
    }

    pub fn with_header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        let reply = Self::refusal(&error, &Refusal::from(&error));
        if error.status == 401 {
            reply.with_header("WWW-Authenticate", "Bearer")
        } else {
            reply
        }
    }
}

impl From<Reply> for web_sys::Response {
    fn from(reply: Reply) -> Self {
        thread_local!(static JSON_ONLY: JsValue = js::header_pairs([JSON_TYPE]));
        let options = js::Options::new();
        if !reply.headers.is_empty() {
            let own = reply
                .headers
                .iter()
                .map(|(name, value)| (*name, value.as_str()));
            options.set_headers(&js::header_pairs(
                own.chain(reply.is_json.then_some(JSON_TYPE)),
            ));
        } else if reply.is_json {
            JSON_ONLY.with(|headers| options.set_headers(headers));
        }
        options.set_status(reply.status);
        let body = (!reply.body.is_empty()).then(|| Uint8Array::from(&reply.body[..]));
        Self::new_with_opt_js_u8_array_and_init(body.as_ref(), options.unchecked_ref())
            .unwrap_or_else(|_| Self::error())
    }
}

/// The answer to a path that `route` does not know for the request's method.
pub fn no_route(is_known: impl Fn(&str) -> bool) -> (Error, Option<String>) {
    let allowed: Vec<_> = ["GET", "POST", "PATCH", "DELETE"]
        .into_iter()
        .filter(|it| is_known(it))
        .collect();
    if allowed.is_empty() {
        return (
            Error::new(
                404,
                "not_found",
                "No such path. /openapi.json lists them all.",
            ),
            None,
        );
    }
    let allowed = allowed.join(", ");
    (
        Error::new(
            405,
            "method_not_allowed",
            format!("This path takes {allowed}."),
        ),
        Some(allowed),
    )
}
