//! The numbers of a profile, and a workspace's overrides of them.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::error::require;
use crate::profile::Profile;
use crate::time::{DAY, MINUTE, Millis};
use crate::{Error, Result};

/// No attempt outlasts this, even with its time limits off.
pub const LONGEST_ATTEMPT: Millis = 10 * MINUTE;
const LONGEST_PERIOD: Millis = 3650 * DAY;
const MOST_RUNGS: usize = 100;
const MOST_WEBHOOKS: u32 = 1000;

/// A number that may be a fraction, and is shown without one when it has none.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(transparent)]
#[cfg_attr(feature = "schema", schemars(inline))]
pub struct Amount(pub f64);

impl Amount {
    /// This many seconds, in milliseconds.
    pub fn millis(self) -> Millis {
        (self.0 * 1000.0).round() as Millis
    }

    pub fn check_seconds(self, field: &str) -> Result<()> {
        let holds = self.0 >= 0.0 && self.millis() <= LONGEST_PERIOD;
        require(holds, field, "use seconds from 0 to 10 years")
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() && self.0.fract() == 0.0 {
            serializer.serialize_i64(self.0 as i64)
        } else {
            serializer.serialize_f64(self.0)
        }
    }
}

/// The numbers in force in a workspace. `None` turns a limit off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Policy {
    pub retry_seconds: Vec<Amount>,
    pub jitter: Option<Amount>,
    pub dns_timeout_ms: Option<u32>,
    pub connect_timeout_ms: Option<u32>,
    pub idle_timeout_ms: Option<u32>,
    pub total_timeout_ms: Option<u32>,
    pub webhook_concurrency: Option<u32>,
    pub workspace_concurrency: Option<u32>,
    pub max_webhooks: Option<u32>,
    pub breaker: BreakerPolicy,
    pub held_seconds: Option<Amount>,
    pub held_per_minute: Option<Amount>,
    pub expiry_seconds: Option<Amount>,
    pub rotation_overlap_seconds: Option<Amount>,
    pub retention: Retention,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BreakerPolicy {
    pub threshold: Option<u32>,
    pub probe_seconds: Option<Vec<Amount>>,
    pub disable_after_seconds: Option<Amount>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Retention {
    pub record_seconds: Option<Amount>,
    pub succeeded_payload_seconds: Option<Amount>,
    pub exhausted_payload_seconds: Option<Amount>,
}

impl Policy {
    /// The profile's numbers with `overrides` laid over them.
    pub fn resolve(profile: &Profile, overrides: &Value) -> Result<Self> {
        let mut merged: Value = serde_json::from_str(profile.policy).map_err(Error::storage)?;
        if !overrides.is_null() {
            require(overrides.is_object(), "policy", "use an object, or null")?;
            merge(&mut merged, overrides);
        }
        let policy: Self = crate::api::read_json(merged.to_string().as_bytes())
            .map_err(|error| without_position(error).within("policy"))?;
        policy
            .check(profile)
            .map_err(|error| error.within("policy"))?;
        Ok(policy)
    }

    fn check(&self, profile: &Profile) -> Result<()> {
        let Self {
            breaker, retention, ..
        } = self;
        let probes = breaker.probe_seconds.as_deref();
        for (field, waits) in [
            ("retrySeconds", &self.retry_seconds[..]),
            ("breaker.probeSeconds", probes.unwrap_or_default()),
        ] {
            require(waits.len() <= MOST_RUNGS, field, "list at most 100 waits")?;
            waits
                .iter()
                .try_for_each(|wait| wait.check_seconds(field))?;
        }
        for (field, period) in [
            ("breaker.disableAfterSeconds", breaker.disable_after_seconds),
            ("heldSeconds", self.held_seconds),
            ("expirySeconds", self.expiry_seconds),
            ("rotationOverlapSeconds", self.rotation_overlap_seconds),
            ("retention.recordSeconds", retention.record_seconds),
            (
                "retention.succeededPayloadSeconds",
                retention.succeeded_payload_seconds,
            ),
            (
                "retention.exhaustedPayloadSeconds",
                retention.exhausted_payload_seconds,
            ),
        ] {
            period.map_or(Ok(()), |period| period.check_seconds(field))?;
        }
        for (field, value, most) in [
            ("dnsTimeoutMs", self.dns_timeout_ms, LONGEST_ATTEMPT as u32),
            (
                "connectTimeoutMs",
                self.connect_timeout_ms,
                LONGEST_ATTEMPT as u32,
            ),
            (
                "idleTimeoutMs",
                self.idle_timeout_ms,
                LONGEST_ATTEMPT as u32,
            ),
            (
                "totalTimeoutMs",
                self.total_timeout_ms,
                LONGEST_ATTEMPT as u32,
            ),
            ("webhookConcurrency", self.webhook_concurrency, 1000),
            ("workspaceConcurrency", self.workspace_concurrency, 1000),
            ("maxWebhooks", self.max_webhooks, MOST_WEBHOOKS),
            ("breaker.threshold", breaker.threshold, 1_000_000_000),
        ] {
            if value.is_some_and(|value| !(1..=most).contains(&value)) {
                return Err(Error::invalid(field, format!("use 1 to {most}, or null")));
            }
        }
        let jitter_fits = self.jitter.is_none_or(|it| (0.0..=1.0).contains(&it.0));
        require(jitter_fits, "jitter", "use a fraction from 0 to 1")?;
        let pace_fits = self
            .held_per_minute
            .is_none_or(|it| (0.001..=1e9).contains(&it.0));
        require(pace_fits, "heldPerMinute", "use 0.001 or more, or null")?;

        if profile.probes {
            let listed = probes.is_some_and(|waits| !waits.is_empty());
            require(listed, "breaker.probeSeconds", "list at least one wait")?;
        } else {
            profile.refuse(probes.is_some(), "breaker.probeSeconds")?;
            profile.refuse(
                breaker.disable_after_seconds.is_some(),
                "breaker.disableAfterSeconds",
            )?;
        }
        let overlaps = self.rotation_overlap_seconds.is_some_and(|it| it.0 > 0.0);
        profile.refuse(
            overlaps && !profile.rotation_overlap,
            "rotationOverlapSeconds",
        )
    }

    /// The wait after a failure on `rung`, or `None` past the ladder's end. `luck` is in `0..1`.
    pub fn wait_after(&self, rung: u32, luck: f64) -> Option<Millis> {
        let wait = self.retry_seconds.get(rung as usize)?;
        let spread = self.jitter.map_or(0.0, |jitter| jitter.0) * (2.0 * luck - 1.0);
        Some(Amount(wait.0 * (1.0 + spread)).millis())
    }

    /// The wait before the probe that follows `failed_probes` failed ones.
    pub fn wait_for_probe(&self, failed_probes: u32) -> Millis {
        let waits = self.breaker.probe_seconds.as_deref().unwrap_or_default();
        let wait = waits.get(failed_probes as usize).or(waits.last());
        wait.map_or(0, |wait| wait.millis())
    }

    pub fn total_timeout(&self) -> Millis {
        self.total_timeout_ms.map_or(LONGEST_ATTEMPT, Millis::from)
    }

    pub fn most_webhooks(&self) -> usize {
        self.max_webhooks.unwrap_or(MOST_WEBHOOKS) as usize
    }
}

/// Lays `patch` over `base`, key by key. A null is a value here: it turns a limit off.
pub fn merge(base: &mut Value, patch: &Value) {
    match (base, patch) {
        (Value::Object(base), Value::Object(patch)) => {
            for (key, value) in patch {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, patch) => *base = patch.clone(),
    }
}

/// A position in the merged text would mislead: the caller never saw that text.
fn without_position(mut error: Error) -> Error {
    if let Some(at) = error.message.rfind(" at line ") {
        error.message.truncate(at);
    }
    error
}
