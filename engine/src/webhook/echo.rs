//! Echo mode: deliveries are captured here, in place of being sent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::{Request, Webhook, WebhookStore};
use crate::outcome::{Answer, Outcome};
use crate::profile::Carried;
use crate::storage::{Direction, EVERY_KEY, Shelf};
use crate::time::{HOUR, Millis};
use crate::{Error, Result};

pub const CAPTURE_LIMIT: usize = 16 * 1024;
pub(super) const CAPTURES_KEPT_FOR: Millis = HOUR;
const CAPTURES_KEPT: usize = 50;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Capture {
    pub id: String,
    pub headers: BTreeMap<String, String>,
    pub raw_body: String,
    pub signature: Option<String>,
    pub signed_at: Option<i64>,
    pub signature_valid: bool,
    pub received_at: Millis,
}

impl<S: WebhookStore> Webhook<S> {
    /// Plays the receiver for one of the webhook's own requests.
    pub(super) fn echo(&mut self, request: Request, now: Millis) -> Result<Outcome> {
        let status = match self.capture(request.headers, &request.body, now) {
            Ok(_) => 200,
            Err(error) if error.is_storage_failure() => return Err(error),
            Err(error) => error.status,
        };
        Ok(Outcome::Answered(Answer {
            status,
            ..Answer::default()
        }))
    }

    pub(super) fn capture(
        &mut self,
        headers: Vec<(String, String)>,
        body: &[u8],
        now: Millis,
    ) -> Result<Capture> {
        if !self.config.endpoint.echo {
            return Err(Error::not_found("echo URL"));
        }
        if body.len() > CAPTURE_LIMIT {
            return Err(Error::too_large(
                "Echo mode captures bodies of up to 16 KB.",
            ));
        }
        let lower_case = |(name, value): (String, String)| (name.to_ascii_lowercase(), value);
        let headers: BTreeMap<_, _> = headers.into_iter().map(lower_case).collect();
        let header = self
            .profile
            .headers
            .iter()
            .find(|(_, it)| *it == Carried::Signature);
        let signature = header
            .and_then(|(name, _)| headers.get(&name.to_ascii_lowercase()))
            .cloned();
        let signed_at = signature.as_ref().and_then(|signature| {
            signature
                .split(',')
                .find_map(|part| part.trim().strip_prefix("t=")?.parse().ok())
        });
        let number = self.state.last_capture + 1;
        let capture = Capture {
            id: self
                .config
                .endpoint
                .delivery_ids
                .mint(number, b"capture")
                .to_string(),
            signature_valid: signature
                .as_deref()
                .zip(signed_at)
                .is_some_and(|it| self.verifies(it, body, now)),
            raw_body: String::from_utf8_lossy(body).into_owned(),
            headers,
            signature,
            signed_at,
            received_at: now,
        };
        self.state.last_capture = number;
        self.state.oldest_capture_at.get_or_insert(now);
        self.state_changed = true;
        self.flush_with(now, &|webhook| {
            webhook.store.put(Shelf::Captures, number, &capture)?;
            webhook
                .store
                .remove(Shelf::Captures, 0..=number - CAPTURES_KEPT as i64)
        })?;
        Ok(capture)
    }

    fn verifies(&self, (signature, seconds): (&str, i64), body: &[u8], now: Millis) -> bool {
        let accepted_for = self.profile.echo_accepts_old_secret;
        let opened = self.credentials.opened.iter();
        let mut keys =
            opened.flat_map(|it| it.keys_while(|retired| now < retired.at + accepted_for));
        keys.any(|key| {
            let expected = self
                .profile
                .scheme
                .sign(std::iter::once(key), "", seconds, body);
            expected.as_bytes().ct_eq(signature.as_bytes()).into()
        })
    }

    pub(super) fn captures(&self, now: Millis) -> Result<Vec<Capture>> {
        let all = self
            .stored_captures()?
            .into_iter()
            .map(|(_, capture)| capture);
        Ok(all.filter(|capture| is_kept(capture, now)).collect())
    }

    pub(super) fn drop_old_captures(&mut self, now: Millis) -> Result<()> {
        let captures = self.stored_captures()?;
        let (kept, old) = captures.split_at(
            captures
                .iter()
                .take_while(|(_, it)| is_kept(it, now))
                .count(),
        );
        self.state.oldest_capture_at = kept.last().map(|(_, capture)| capture.received_at);
        old.first().map_or(Ok(()), |(number, _)| {
            self.store.remove(Shelf::Captures, 0..=*number)
        })
    }

    fn stored_captures(&self) -> Result<Vec<(i64, Capture)>> {
        self.store.list(
            Shelf::Captures,
            EVERY_KEY,
            Direction::NewestFirst,
            CAPTURES_KEPT,
        )
    }
}

fn is_kept(capture: &Capture, now: Millis) -> bool {
    now < capture.received_at + CAPTURES_KEPT_FOR
}
