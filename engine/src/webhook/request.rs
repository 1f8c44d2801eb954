//! From a chosen delivery to a signed request.

use std::rc::Rc;

use bytes::Bytes;

use super::{Webhook, WebhookStore};
use crate::address::Destination;
use crate::delivery::Lane;
use crate::event::{Form, JSON};
use crate::handover::Status;
use crate::outcome::Cause;
use crate::policy::LONGEST_ATTEMPT;
use crate::profile::Carried;
use crate::time::{Millis, SECOND};
use crate::{Error, Result, Seq};

pub const RECORD_TIMEOUT: Millis = 10 * SECOND;
const USER_AGENT: &str = concat!("Redial/", env!("CARGO_PKG_VERSION"));

/// What the host must do before it calls [`Webhook::launch`].
#[derive(Clone, Debug)]
pub struct Start {
    pub seq: Seq,
    /// The address to check. Echo mode has none.
    pub destination: Option<Rc<Destination>>,
    pub record: Option<RecordRead>,
    pub dns_timeout: Millis,
    /// About the size of the body.
    pub weight: usize,
}

#[derive(Clone, Debug)]
pub struct RecordRead {
    /// `None` where the workspace no longer has a source that can be used.
    pub source: Option<Destination>,
    pub headers: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
    pub limits: TimeLimits,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeLimits {
    pub connect: Option<Millis>,
    pub silence: Option<Millis>,
    pub total: Millis,
}

impl TimeLimits {
    pub fn only_total(total: Millis) -> Self {
        Self {
            connect: None,
            silence: None,
            total,
        }
    }

    /// When a request times out, and with what, if it hears nothing after `last_heard`.
    pub fn deadline(&self, started: Millis, last_heard: Millis) -> (Millis, Cause) {
        let total = started + self.total;
        match self.silence.map(|silence| last_heard + silence) {
            Some(silent) if silent < total => (silent, Cause::Silence),
            _ => (total, Cause::Deadline(self.total)),
        }
    }
}

impl<S: WebhookStore> Webhook<S> {
    pub(super) fn start(&mut self, seq: Seq, now: Millis) -> Result<Option<Start>> {
        let live = self.live.get_mut(&seq).ok_or_else(lost_track)?;
        if live.payload.is_none() {
            live.payload = self.store.payload(seq)?;
        }
        let Some(payload) = live.payload.clone() else {
            self.finish(
                seq,
                crate::outcome::Outcome::Ended(Cause::ObjectNotFound),
                0.5,
                now,
            )?;
            return Ok(None);
        };
        let is_record = payload.form == Form::Record;
        let dns_timeout = self.config.policy.dns_timeout_ms;
        Ok(Some(Start {
            seq,
            destination: (!self.config.endpoint.echo).then(|| self.credentials.destination.clone()),
            record: is_record.then(|| self.record_read(&String::from_utf8_lossy(&payload.bytes))),
            dns_timeout: dns_timeout.map_or(LONGEST_ATTEMPT, Millis::from),
            weight: payload.bytes.len(),
        }))
    }

    fn record_read(&self, path: &str) -> RecordRead {
        let source = self.config.record_source.as_ref();
        let opened =
            source.and_then(|it| Some((it, self.settings.vault.open_headers(&it.headers)?)));
        let Some((source, mut headers)) = opened else {
            return RecordRead {
                source: None,
                headers: Vec::new(),
            };
        };
        headers.extend([
            ("Redial-Workspace".into(), self.config.workspace_id.clone()),
            (
                "Redial-Scopes".into(),
                self.config.endpoint.required_scopes.join(" "),
            ),
        ]);
        let url = format!("{}/{path}", source.url.trim_end_matches('/'));
        RecordRead {
            source: Destination::parse("recordSource.url", &url, false).ok(),
            headers,
        }
    }

    /// Signs the request of a started attempt, with `record` as its data if it has one. With
    /// `None` there is nothing to send or to finish: the attempt was called off, or echoed.
    pub fn launch(
        &mut self,
        seq: Seq,
        record: Option<&[u8]>,
        now: Millis,
    ) -> Result<Option<Request>> {
        let request = self
            .may_launch(seq, now)
            .then(|| self.sign(seq, record, now));
        let Some(request) = request.flatten() else {
            self.call_off(seq, now)?;
            return Ok(None);
        };
        self.flights
            .get_mut(&seq)
            .ok_or_else(lost_track)?
            .launched_at = Some(now);
        if self.config.endpoint.rate_per_second.is_some() {
            self.schedule.launches.push_back(now);
        }
        if self.config.endpoint.echo {
            let outcome = self.echo(request, now)?;
            self.finish(seq, outcome, 0.5, now)?;
            return Ok(None);
        }
        Ok(Some(request))
    }

    /// The webhook may have changed while the host looked up its address.
    fn may_launch(&self, seq: Seq, now: Millis) -> bool {
        let (Some(flight), Some(live)) = (self.flights.get(&seq), self.live.get(&seq)) else {
            return false;
        };
        let policy = &self.config.policy;
        let has_slot = policy.workspace_concurrency.is_none()
            || flight
                .lease
                .is_some_and(|it| now + policy.total_timeout() <= it.ends_at);
        let is_wanted = self.state.status == Status::Active
            && !flight.cancelled
            && !self.is_stopped()
            && (flight.probe || self.state.circuit.is_none())
            && self.state.barred_until <= now;
        has_slot
            && !flight.redirected
            && (is_wanted || live.delivery.lane == Lane::Test)
            && self.reason_not_to_send(&live.delivery, now).is_none()
    }

    fn sign(&self, seq: Seq, record: Option<&[u8]>, now: Millis) -> Option<Request> {
        let live = self.live.get(&seq)?;
        let (delivery, payload) = (&live.delivery, live.payload.as_ref()?);
        let opened = self.credentials.opened.as_ref()?;
        let (content_type, body) = match &payload.form {
            Form::Body { content_type } => (content_type.as_str(), payload.bytes.clone()),
            Form::Data | Form::Record => {
                let data = record.unwrap_or(&payload.bytes);
                let (id, event_type) = (&delivery.event_id, &delivery.event_type);
                (
                    JSON,
                    self.profile
                        .envelope
                        .wrap(id, event_type, payload.occurred_at, data)
                        .into(),
                )
            }
        };
        let seconds = now / SECOND;
        let mut headers = Vec::with_capacity(6 + opened.headers.len());
        headers.push(("Content-Type".into(), content_type.into()));
        headers.push(("User-Agent".into(), USER_AGENT.into()));
        for (name, carried) in self.profile.headers {
            let value = match carried {
                Carried::EventId => delivery.event_id.clone(),
                Carried::DeliveryId => self.config.endpoint.delivery_id(delivery),
                Carried::EventType => delivery.event_type.clone(),
                Carried::Timestamp => seconds.to_string(),
                Carried::Signature => {
                    let keys = opened.signing_keys(now);
                    self.profile
                        .scheme
                        .sign(keys, &delivery.event_id, seconds, &body)
                }
            };
            headers.push(((*name).into(), value));
        }
        headers.extend(opened.headers.iter().cloned());
        let policy = &self.config.policy;
        let limits = TimeLimits {
            connect: policy.connect_timeout_ms.map(Millis::from),
            silence: policy.idle_timeout_ms.map(Millis::from),
            total: policy.total_timeout(),
        };
        Some(Request {
            headers,
            body,
            limits,
        })
    }
}

/// Opening the webhook again is the cure, as it is for a failed write.
pub(super) fn lost_track() -> Error {
    Error::storage("an attempt in flight has no delivery in memory")
}
