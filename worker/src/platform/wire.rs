//! Calls between the edge and the objects: a postcard question, and a postcard `Result`.

use std::cell::RefCell;
use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use redial_engine::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::{Reflect, Uint8Array};
use worker::{Env, web_sys};

use super::body;
use super::http::{Incoming, Reply};
use super::js::{self, constant};
use super::memory::Pool;

/// The edge passes on no request for this path, so only Redial itself can send one.
pub const PATH: &str = "/";

/// A short message travels in this header. A body is a stream, which costs the runtime several
/// times as much, and most messages are one small event or a report.
const HEADER: &str = "redial-message";
const LONGEST_IN_HEADER: usize = 6 * 1024;
const MOST_IDS: usize = 1024;

// An id is a keyed hash of its name. Unlike a stub, it may outlive the request that made it.
thread_local!(static IDS: RefCell<[BTreeMap<String, JsValue>; 4]> = RefCell::default());

#[derive(Clone, Copy)]
pub enum Class {
    Workspace,
    Webhook,
    Slots,
    Directory,
}

/// A way to reach one object. After a failed call it must be made anew.
#[derive(Clone)]
pub struct Peer(js::Stub);

fn unreachable(thrown: JsValue) -> Error {
    Error::unavailable(format!(
        "A part of Redial did not answer ({}). Try again.",
        js::message(&thrown)
    ))
}

fn garbled(cause: postcard::Error) -> Error {
    Error::unavailable(format!(
        "Two releases of Redial are running side by side ({cause}). Try again."
    ))
}

impl Peer {
    pub fn new(env: &Env, class: Class, name: &str) -> Result<Self> {
        let binding = match class {
            Class::Workspace => constant!("WORKSPACE"),
            Class::Webhook => constant!("WEBHOOK"),
            Class::Slots => constant!("SLOTS"),
            Class::Directory => constant!("DIRECTORY"),
        };
        let namespace: js::Namespace = Reflect::get(env, &binding)
            .map_err(unreachable)?
            .unchecked_into();
        let id = IDS.with_borrow_mut(|ids| {
            let ids = &mut ids[class as usize];
            if let Some(id) = ids.get(name) {
                return Ok(id.clone());
            }
            if ids.len() >= MOST_IDS {
                ids.clear();
            }
            let id = namespace.id_from_name(name)?;
            ids.insert(name.into(), id.clone());
            Ok(id)
        });
        id.and_then(|id| namespace.get(&id))
            .map(Self)
            .map_err(unreachable)
    }

    /// Passes a user's request on as it is, with its body unread.
    pub async fn forward(&self, request: &Incoming) -> Result<web_sys::Response> {
        Ok(js::settled(self.0.forward(&request.raw))
            .await
            .map_err(unreachable)?
            .unchecked_into())
    }

    /// The question is sent, and dropped, before this returns.
    pub fn ask<Q: Serialize, A: DeserializeOwned>(
        &self,
        question: Q,
    ) -> impl Future<Output = Result<A>> + use<Q, A> {
        let sent = postcard::to_stdvec(&question)
            .map_err(garbled)
            .map(|bytes| {
                let options = js::Options::new();
                options.set_method(&constant!("POST"));
                match in_header(&bytes) {
                    Some(text) => options.set_headers(&js::header_pairs([(HEADER, text.as_str())])),
                    None => options.set_body(&Uint8Array::from(&bytes[..])),
                }
                self.0.fetch(&constant!("http://object/"), &options)
            });
        async move {
            let response: web_sys::Response = js::settled(sent?)
                .await
                .map_err(unreachable)?
                .unchecked_into();
            let headers: js::Headers = response.headers().unchecked_into();
            let bytes = match headers.get(&constant!(HEADER)) {
                Some(text) => from_header(&text),
                None => body::whole(response.array_buffer())
                    .await
                    .map_err(unreachable)?,
            };
            postcard::from_bytes(&bytes).map_err(garbled)?
        }
    }
}

fn in_header(bytes: &[u8]) -> Option<String> {
    (bytes.len() <= LONGEST_IN_HEADER).then(|| BASE64.encode(bytes))
}

/// What is not base64 is no message either, and fails as one.
fn from_header(text: &str) -> Vec<u8> {
    BASE64.decode(text).unwrap_or_default()
}

pub async fn question<Q: DeserializeOwned>(request: &Incoming) -> Result<Q> {
    match request.header(constant!(HEADER)) {
        Some(text) => postcard::from_bytes(&from_header(&text)),
        None => postcard::from_bytes(&request.body_in(Pool::Handovers, usize::MAX).await?.bytes),
    }
    .map_err(garbled)
}

pub fn answer<A: Serialize>(result: Result<A>) -> web_sys::Response {
    let bytes = postcard::to_stdvec(&result).unwrap_or_default();
    match in_header(&bytes) {
        Some(text) => Reply::empty(204).with_header(HEADER, text),
        None => Reply::bytes(200, bytes),
    }
    .into()
}
