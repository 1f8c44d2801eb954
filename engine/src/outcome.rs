//! How an attempt ends, and the words that each profile has for it.

use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use crate::time::{DAY, Millis, SECOND};

/// At most this much of an answer is read.
pub const ANSWER_LIMIT: usize = 64 * 1024;

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// A whole answer, or as much of one as Redial reads.
    Answered(Answer),
    /// The receiver's failure. `status` is present where its headers had arrived.
    Failed { cause: Cause, status: Option<u16> },
    /// Nothing was sent, and nothing ever will be.
    Ended(Cause),
    /// Not the receiver's failure: it uses no rung and the breaker does not count it.
    Deferred(&'static str),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    pub status: u16,
    pub retry_after: Option<String>,
    pub body: Vec<u8>,
    /// The body went on past [`ANSWER_LIMIT`].
    pub truncated: bool,
}

/// Why an attempt failed or a delivery ended. It is stored by position: add new ones last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    Status(u16),
    Truncated(u16),
    Silence,
    Deadline(Millis),
    ConnectTimeout,
    Unresolvable,
    Forbidden(String),
    Network(String),
    ObjectNotFound,
    TypeUnsubscribed,
    Disabled,
    ScopeMissing,
    Expired,
    HeldExpired,
    SecretUnavailable,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wording {
    Codes,
    Sentences,
}

impl Wording {
    pub fn text(self, cause: &Cause) -> String {
        let sentence = (self == Self::Sentences).then(|| cause.sentence());
        sentence.flatten().unwrap_or_else(|| cause.code())
    }
}

impl Cause {
    pub fn code(&self) -> String {
        match self {
            Self::Status(status) => return format!("http_{status}"),
            Self::Network(code) => code,
            Self::Truncated(_) => "response_truncated",
            Self::Silence | Self::Deadline(_) => "timeout",
            Self::ConnectTimeout => "connect_timeout",
            Self::Unresolvable => "unresolvable",
            Self::Forbidden(_) => "private_address",
            Self::ObjectNotFound => "object_not_found",
            Self::TypeUnsubscribed => "event_type_unsubscribed",
            Self::Disabled => "subscription_disabled",
            Self::ScopeMissing => "scope_missing",
            Self::Expired => "expired",
            Self::HeldExpired => "held_expired",
            Self::SecretUnavailable => "secret_unavailable",
        }
        .into()
    }

    fn sentence(&self) -> Option<String> {
        Some(match self {
            Self::Status(status @ 300..400) | Self::Truncated(status @ 300..400) => {
                format!("Redirect not allowed: {status}")
            }
            Self::Status(status) | Self::Truncated(status) => format!("HTTP {status}"),
            Self::Silence | Self::ConnectTimeout => "Request timed out".into(),
            Self::Deadline(limit) => {
                format!("Webhook request exceeded the {limit}ms absolute deadline")
            }
            Self::Unresolvable => "SSRF check failed: the host name does not resolve".into(),
            Self::Forbidden(reason) => format!("SSRF check failed: {reason}"),
            Self::Disabled => {
                "Subscription is no longer active (deleted or disabled) — delivery cancelled".into()
            }
            _ => return None,
        })
    }
}

impl Outcome {
    pub fn unanswered(cause: Cause) -> Self {
        Self::Failed {
            cause,
            status: None,
        }
    }

    /// Reads the runtime's message for a request that failed. `None` is a lost connection, which
    /// it reports in the same words whether that was refused or dropped.
    pub fn of_runtime_error(message: &str) -> Option<Self> {
        let message = message.to_ascii_lowercase();
        let says = |words: &[&str]| words.iter().any(|it| message.contains(it));
        let network = |code: &str| Self::unanswered(Cause::Network(code.into()));
        Some(
            if says(&[
                "too many",
                "limit exceeded",
                "exceeded",
                "overloaded",
                "durable object",
            ]) {
                Self::Deferred("platform_limit")
            } else if says(&["connection lost", "disconnected"]) {
                return None;
            } else if says(&["restrictpeers", "not allowed", "disallowed"]) {
                let reason = "the host resolves to an address that is not public";
                Self::unanswered(Cause::Forbidden(reason.into()))
            } else if says(&["dns"]) {
                Self::unanswered(Cause::Unresolvable)
            } else if says(&["tls", "ssl", "certificate"]) {
                network("tls_error")
            } else {
                network("connection_failed")
            },
        )
    }

    /// Cloudflare reports a failure to reach the receiver as an answer with its own status.
    pub fn of_gateway_status(status: u16) -> Option<Self> {
        let network = |code: &str| Cause::Network(code.into());
        Some(Self::unanswered(match status {
            521 => network("econnrefused"),
            522 => Cause::ConnectTimeout,
            523 => network("ehostunreach"),
            525 | 526 => network("tls_error"),
            530 => Cause::Unresolvable,
            _ => return None,
        }))
    }

    /// The outcome of a lost connection, given whether a new one could be opened.
    pub fn of_lost_connection(reachable: bool) -> Self {
        let code = if reachable {
            "econnreset"
        } else {
            "econnrefused"
        };
        Self::unanswered(Cause::Network(code.into()))
    }

    /// The outcome of an answer whose body failed part of the way. One that only cannot be
    /// decoded is judged by its status.
    pub fn of_broken_body(answer: Answer, is_encoded: bool, runtime_error: &str) -> Self {
        let was_dropped = Self::of_runtime_error(runtime_error).is_none();
        if is_encoded && !was_dropped {
            return Self::Answered(answer);
        }
        Self::Failed {
            cause: Cause::Network("econnreset".into()),
            status: Some(answer.status),
        }
    }

    /// Reads the record source's answer: the record's JSON, or what becomes of the attempt.
    pub fn of_record(answer: Answer) -> Result<Vec<u8>, Self> {
        let json = crate::api::without_bom(&answer.body).trim_ascii();
        let is_json = || serde_json::from_slice::<&serde_json::value::RawValue>(json).is_ok();
        match answer.status {
            200 if !answer.truncated && is_json() => Ok(json.to_vec()),
            404 | 410 => Err(Self::Ended(Cause::ObjectNotFound)),
            _ => Err(Self::Deferred("record_source_failed")),
        }
    }
}

impl Answer {
    /// `None` is success.
    pub fn cause(&self) -> Option<Cause> {
        match self.status {
            200..300 => None,
            status if self.truncated => Some(Cause::Truncated(status)),
            status => Some(Cause::Status(status)),
        }
    }

    /// The wait that `Retry-After` asks for, in seconds or as a date, cut to a day.
    pub fn asked_wait(&self, now: Millis) -> Option<Millis> {
        let text = self.retry_after.as_deref()?.trim();
        let wait = match text.parse::<f64>() {
            Ok(seconds) if seconds >= 0.0 && seconds.is_finite() => {
                (seconds * SECOND as f64) as Millis
            }
            Ok(_) => return None,
            Err(_) => {
                let date = httpdate::parse_http_date(text).ok()?;
                date.duration_since(UNIX_EPOCH).ok()?.as_millis() as Millis - now
            }
        };
        Some(wait.clamp(0, DAY))
    }
}
