//! What a case leaves behind: the requests that arrived, a timeline and its findings.

use crate::clock::now;
use bytes::Bytes;
use hyper::{HeaderMap, Method};
use serde::{Deserialize, Serialize};
use std::sync::{Arc, Mutex};

const MARKER_PREFIX: &str = "harness-event-";

/// A name that travels in an event's data, so that it is known whatever the envelope or the ids.
pub fn marker(number: usize) -> String {
    format!("{MARKER_PREFIX}{number}")
}

pub fn marker_in(body: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(body);
    let (_, rest) = text.split_once(MARKER_PREFIX)?;
    let digits = rest.split(|letter: char| !letter.is_ascii_digit()).next()?;
    digits.parse().ok().map(marker)
}

#[derive(Clone, Debug, Default)]
pub struct Arrival {
    pub at: f64,
    /// When the receiver began its answer, or saw the sender hang up.
    pub ended: Option<f64>,
    /// Counts this receiver's requests, from 1.
    pub number: usize,
    /// Counts this receiver's requests for the same event, from 1.
    pub attempt: usize,
    pub marker: Option<String>,
    pub method: Method,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Arrival {
    pub fn end(&self) -> f64 {
        self.ended.unwrap_or(self.at)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self, pointer: &str) -> Option<String> {
        let body: serde_json::Value = serde_json::from_slice(&self.body).ok()?;
        body.pointer(pointer).map(crate::target::plain)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Moment {
    /// Since the start of the case.
    pub seconds: f64,
    pub text: String,
}

#[derive(Clone)]
pub struct Timeline {
    pub start: f64,
    moments: Arc<Mutex<Vec<Moment>>>,
}

impl Timeline {
    /// Bounds the report on a sender that never stops.
    const LONGEST: usize = 1000;

    pub fn start() -> Self {
        Self {
            start: now(),
            moments: Arc::default(),
        }
    }

    pub fn note(&self, text: String) {
        let seconds = ((now() - self.start) * 1000.0).round() / 1000.0;
        let mut moments = self.moments.lock().unwrap();
        if moments.len() < Self::LONGEST {
            moments.push(Moment { seconds, text });
        }
    }

    /// Takes over the story of a piece of the case that kept its own.
    pub fn adopt(&self, other: &Self) {
        *self.moments.lock().unwrap() = other.moments();
    }

    pub fn moments(&self) -> Vec<Moment> {
        self.moments.lock().unwrap().clone()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Met,
    Broken,
    /// Broken, unless a busy machine is to blame.
    Late,
    Skipped,
    Inconclusive,
}

impl From<bool> for Outcome {
    fn from(met: bool) -> Self {
        if met { Self::Met } else { Self::Broken }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Finding {
    pub check: String,
    pub outcome: Outcome,
    pub expected: String,
    /// For a check that was not judged, the reason.
    pub seen: String,
}
