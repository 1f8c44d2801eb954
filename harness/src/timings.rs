//! The numbers of a contract that a target may shorten.

use crate::document::word;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    /// How soon an attempt that is due has to start.
    StartSeconds,
    RetrySeconds,
    /// The fraction by which a wait may differ, either way.
    Jitter,
    DnsTimeoutSeconds,
    ConnectTimeoutSeconds,
    IdleTimeoutSeconds,
    TotalTimeoutSeconds,
    /// With the total timeout, gives a range in which the sender may choose.
    ShortestTimeoutSeconds,
    BreakerThreshold,
    ProbeSeconds,
    DisableAfterSeconds,
    HeldSeconds,
    HeldPerMinute,
    ExpirySeconds,
    RetentionSeconds,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged, expecting = "expected a number or a list of numbers")]
pub enum Amount {
    One(f64),
    List(Vec<f64>),
}

impl Amount {
    pub fn numbers(&self) -> &[f64] {
        match self {
            Self::One(number) => std::slice::from_ref(number),
            Self::List(numbers) => numbers,
        }
    }

    pub fn to_json(&self) -> Value {
        // A sender that wants an integer would refuse `50.0`.
        let plain = |n: &f64| {
            if n.fract() == 0.0 {
                json!(*n as u64)
            } else {
                json!(n)
            }
        };
        match self {
            Self::One(number) => plain(number),
            Self::List(numbers) => numbers.iter().map(plain).collect(),
        }
    }
}

pub type Timings = BTreeMap<Timing, Amount>;

pub fn to_json(timings: &Timings) -> BTreeMap<String, Value> {
    timings
        .iter()
        .map(|(timing, amount)| (word(timing), amount.to_json()))
        .collect()
}

pub fn validate(timings: &Timings) -> Result<()> {
    for (timing, amount) in timings {
        let key = format!("timings.{}", word(timing));
        let numbers = amount.numbers();
        let is_list = matches!(amount, Amount::List(_));
        match timing {
            Timing::RetrySeconds | Timing::ProbeSeconds => {
                ensure!(
                    is_list && !numbers.is_empty(),
                    "{key}: expected a list, as in [1, 2]"
                )
            }
            _ => ensure!(!is_list, "{key}: expected one number"),
        }
        let (least, most) = match timing {
            Timing::Jitter => (0.0, 1.0),
            Timing::BreakerThreshold => (2.0, 1000.0),
            _ => (0.001, 1e9),
        };
        let in_range = numbers.iter().all(|number| (least..=most).contains(number));
        ensure!(in_range, "{key}: expected from {least} to {most}");
    }
    Ok(())
}
