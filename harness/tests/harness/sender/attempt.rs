//! Signs and sends one request, and reads its answer.

use super::{IDLE_TIMEOUT, Profile, State, TOTAL_TIMEOUT, now};
use crate::faults::Fault::{self, *};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use std::time::Duration;
use tokio::time::timeout;

const ANSWER_LIMIT: usize = 65536;
const NEVER: u64 = 3600;

pub struct Attempt {
    profile: Profile,
    fault: Option<Fault>,
    url: String,
    headers: Vec<(&'static str, String)>,
    body: String,
}

#[derive(Default)]
pub struct Outcome {
    pub started_at: f64,
    pub status: Option<u16>,
    pub error: Option<String>,
    pub retry_after: Option<f64>,
    pub body: Vec<u8>,
}

fn sign(key: &[u8], text: String) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes())
}

impl State {
    pub fn prepare(&self, index: usize) -> Attempt {
        let delivery = &self.deliveries[index];
        let webhook = &self.webhooks[delivery.webhook];
        let time = match self.fault {
            Some(ReusesTimestamp) => delivery.created_at as u64,
            Some(CountsMilliseconds) => (now() * 1000.0) as u64,
            _ => now() as u64,
        };
        let id = |id: &str, fault| {
            if self.has(fault) {
                format!("{id}{}", delivery.attempts)
            } else {
                id.to_owned()
            }
        };
        let event_id = id(&delivery.event_id, ChangesEventId);
        let delivery_id = if self.has(SharesDeliveryId) {
            event_id.clone()
        } else {
            id(&delivery.id, ChangesDeliveryId)
        };
        let signed = if self.has(SignsOtherBytes) {
            delivery.body.replace(' ', "")
        } else {
            delivery.body.clone()
        };
        let secret = if self.has(KeepsOldSecret) {
            &delivery.first_secret
        } else {
            webhook.secrets.last().unwrap()
        };
        let digest = sign(secret.as_bytes(), format!("{time}.{signed}"));
        let digest = if self.has(SignsInCapitals) {
            hex::encode_upper(digest)
        } else {
            hex::encode(digest)
        };
        let signature = format!("t={time},v1={digest}");

        let headers = match self.profile {
            Profile::Standard => {
                let secrets = webhook
                    .secrets
                    .iter()
                    .rev()
                    .take(if self.has(HasNoOverlap) { 1 } else { 5 });
                let signatures = secrets.map(|secret| {
                    let decoded = BASE64_STANDARD.decode(&secret["whsec_".len()..]).unwrap();
                    let key = if self.has(LeavesKeyUndecoded) {
                        secret.as_bytes()
                    } else {
                        &decoded
                    };
                    format!(
                        "v1,{}",
                        BASE64_STANDARD.encode(sign(key, format!("{event_id}.{time}.{signed}")))
                    )
                });
                let signatures = signatures.collect::<Vec<_>>().join(" ");
                vec![
                    ("webhook-id", event_id),
                    ("webhook-timestamp", time.to_string()),
                    ("webhook-signature", signatures),
                ]
            }
            Profile::Shortcut => {
                vec![
                    ("shortcut-event-id", event_id),
                    ("shortcut-delivery-id", delivery_id),
                    ("shortcut-signature", signature),
                ]
            }
            Profile::CaseXchange => vec![
                ("x-casexchange-event-id", event_id),
                ("x-casexchange-delivery", delivery_id),
                ("x-casexchange-event", "harness.event".into()),
                ("x-casexchange-signature", signature),
            ],
        };
        Attempt {
            profile: self.profile,
            fault: self.fault,
            url: webhook.url.clone(),
            headers,
            body: delivery.body.clone(),
        }
    }
}

impl Attempt {
    pub async fn send(self, client: &reqwest::Client) -> Outcome {
        let mut outcome = Outcome {
            started_at: now(),
            ..Outcome::default()
        };
        let total = if self.fault == Some(HasNoDeadline) {
            NEVER
        } else {
            TOTAL_TIMEOUT
        };
        let exchanged = timeout(
            Duration::from_secs(total),
            self.exchange(client, &mut outcome),
        )
        .await;
        let deadline = self.words(
            "timeout",
            &format!("Webhook request exceeded the {total}000ms absolute deadline"),
        );
        outcome.error = exchanged.unwrap_or(Err(deadline)).err();
        outcome
    }

    fn words(&self, usual: &str, casexchange: &str) -> String {
        if self.profile == Profile::CaseXchange {
            casexchange
        } else {
            usual
        }
        .to_owned()
    }

    async fn await_bytes<T>(
        &self,
        read: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, String> {
        let has_limit = self.profile == Profile::CaseXchange && self.fault != Some(HasNoIdleLimit);
        match timeout(
            Duration::from_secs(if has_limit { IDLE_TIMEOUT } else { NEVER }),
            read,
        )
        .await
        {
            Err(_) => Err("Request timed out".into()),
            Ok(Err(error)) if error.is_timeout() => Err("connect_timeout".into()),
            Ok(Err(error)) if error.is_connect() => Err("econnrefused".into()),
            Ok(result) => result.map_err(|_| "econnreset".into()),
        }
    }

    async fn exchange(
        &self,
        client: &reqwest::Client,
        outcome: &mut Outcome,
    ) -> Result<(), String> {
        let post = |url: &str| {
            let request = client.post(url).body(self.body.clone());
            let request = self.headers.iter().fold(request, |request, (name, value)| {
                request.header(*name, value)
            });
            self.await_bytes(request.send())
        };
        let mut response = post(&self.url).await?;
        if response.status() == 307 && self.fault == Some(Follows307) {
            response = post(response.headers()["location"].to_str().unwrap()).await?;
        }
        let status = response.status().as_u16();
        outcome.status = Some(status);
        outcome.retry_after = response
            .headers()
            .get("retry-after")
            .and_then(|value| self.retry_after(value.to_str().ok()?));
        while (outcome.body.len() <= ANSWER_LIMIT || self.fault == Some(ReadsWholeAnswer))
            && let Some(piece) = self.await_bytes(response.chunk()).await?
        {
            outcome.body.extend(piece);
        }
        match (status, self.fault) {
            (299, Some(Retries299)) => Err("http_299".into()),
            (200..300, _) | (404, Some(Accepts404)) => Ok(()),
            (_, Some(LogsVagueError)) => Err("failed".into()),
            _ if outcome.body.len() > ANSWER_LIMIT => Err("response_truncated".into()),
            (300..400, _) => {
                Err(self.words("http_", "Redirect not allowed: ") + &status.to_string())
            }
            _ => Err(self.words("http_", "HTTP ") + &status.to_string()),
        }
    }

    fn retry_after(&self, text: &str) -> Option<f64> {
        let date = httpdate::parse_http_date(text)
            .ok()
            .filter(|_| self.fault != Some(IgnoresRetryAfterDate));
        let from_date = date.map(|date| {
            date.duration_since(std::time::UNIX_EPOCH)
                .unwrap()
                .as_secs_f64()
                - now()
        });
        text.parse()
            .ok()
            .or(from_date)
            .filter(|_| self.profile == Profile::Standard)
    }
}
