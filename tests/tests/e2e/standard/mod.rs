//! The `standard` profile: the Standard Webhooks rules, the circuit, and what it adds to both.

mod circuit;
mod features;
mod history;
mod operator;
mod specification;

use redial_tests::*;

/// A policy whose circuit opens at this many failures and is probed at this interval.
/// No rung comes due during a test.
fn breaker(threshold: u32, probe_seconds: f64) -> Value {
    let breaker = json!({"threshold": threshold, "probeSeconds": [probe_seconds]});
    json!({"retrySeconds": [3600, 3600], "breaker": breaker})
}
