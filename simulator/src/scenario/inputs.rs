//! Random policies, webhooks, receivers and names.

use std::net::Ipv4Addr;

use redial_engine::dns::Resolution;
use redial_engine::outcome::{Cause, Outcome};
use redial_engine::time::SECOND;
use serde_json::{Value, json};

use crate::audit::CANARY;
use crate::receiver::PUBLIC_ADDRESS;
use crate::{Arrival, Dice, Reply};

pub const TYPES: [&str; 3] = ["invoice.paid", "invoice.item.added", "visit.completed"];
/// The resolver is down whenever it is asked for this name.
pub const UNLUCKY_NAME: &str = "unlucky.example";

pub fn odd_names() -> [(String, Resolution); 3] {
    let private = Ipv4Addr::new(10, 0, 0, 7).to_ipv6_mapped().into();
    [
        (
            "mixed.example".into(),
            Resolution::Found(vec![PUBLIC_ADDRESS, private]),
        ),
        ("missing.example".into(), Resolution::Nothing),
        (UNLUCKY_NAME.into(), Resolution::ResolverDown),
    ]
}

/// Each of `options` with this chance.
fn some_of<const N: usize>(dice: &mut Dice, chance: f64, options: [(&str, Value); N]) -> Value {
    let mut fields = json!({});
    for (name, values) in options {
        if dice.chance(chance) {
            fields[name] = dice.pick(values.as_array().expect("a list of values"));
        }
    }
    fields
}

pub fn policy(dice: &mut Dice, profile: &str) -> Value {
    let mut policy = some_of(
        dice,
        0.25,
        [
            (
                "retrySeconds",
                json!([[], [0], [0.2, 1, 2], [1, 60, 200000]]),
            ),
            ("webhookConcurrency", json!([1, 3, 6, null])),
            ("totalTimeoutMs", json!([300, 15000])),
            (
                "breaker",
                json!([{"threshold": 1}, {"threshold": 3}, {"threshold": null}]),
            ),
            ("heldSeconds", json!([30, 3600, null])),
            ("heldPerMinute", json!([30, 6000, null])),
            ("expirySeconds", json!([20, 3600, null])),
            (
                "retention",
                json!([{"recordSeconds": 60}, {"succeededPayloadSeconds": 0, "exhaustedPayloadSeconds": 30}, {"recordSeconds": 86400}]),
            ),
        ],
    );
    if profile == "standard" && dice.chance(0.3) {
        policy["breaker"] =
            json!({"probeSeconds": [0.5, 2, 100], "disableAfterSeconds": dice.pick(&[0, 3600])});
    }
    policy
}

pub fn url(dice: &mut Dice) -> Value {
    let host = if dice.chance(0.85) {
        "receiver.example"
    } else {
        dice.pick(&["mixed.example", "missing.example", UNLUCKY_NAME])
    };
    json!(format!("https://{host}/{}", dice.below(1000)))
}

pub fn webhook(dice: &mut Dice, profile: &str) -> Value {
    let mut fields = some_of(
        dice,
        if profile == "standard" { 0.2 } else { 0.0 },
        [
            ("ordered", json!([true, true, false])),
            ("ratePerSecond", json!([1, 20, 500, null])),
            ("filter", json!([{"/currency": ["EUR"]}, null])),
            ("headers", json!([{"X-Tenant": CANARY}, null])),
            ("signing", json!(["ed25519", "hmac", "hmac"])),
        ],
    );
    if profile != "casexchange" && dice.chance(0.3) {
        fields["eventTypes"] = dice.pick(&[
            json!(["*"]),
            json!(["invoice.*"]),
            json!(["invoice.paid", "visit.completed"]),
        ]);
    }
    fields
}

/// A receiver that fails some share of its requests, in every way that there is.
pub fn receiver(
    dice: &mut Dice,
    secret: String,
) -> impl FnMut(&Arrival, &mut Dice) -> Reply + use<> {
    let failing = dice.pick(&[0.0, 0.0, 0.0, 0.05, 0.3, 0.9, 1.0]);
    let slowest = dice.pick(&[2, 50, 50, 4 * SECOND]);
    move |arrival, dice| {
        let reply = match if dice.chance(failing) {
            dice.below(100)
        } else {
            100
        } {
            0 => Reply::status(410),
            1..5 => return Reply::hang(),
            5..15 => Reply::reset(),
            15..25 => Reply::status(dice.pick(&[429, 503, 500])).retry_after(dice.span(200_000)),
            25..30 => Reply::status(401)
                .body(&format!("{secret} is not {:?}", arrival.header("X-Tenant"))),
            30..100 => Reply::status(dice.pick(&[500, 500, 502, 429, 302, 404])),
            _ => Reply::status(200).body("ok"),
        };
        reply.after(dice.span(slowest))
    }
}

pub fn record_source(seed: u64) -> impl FnMut(&str) -> Result<Vec<u8>, Outcome> {
    let mut dice = Dice::new(seed);
    move |_| match dice.below(10) {
        0 => Err(Outcome::Ended(Cause::ObjectNotFound)),
        1..4 => Err(Outcome::Deferred("record_source_failed")),
        version => Ok(format!(r#"{{"version":{version}}}"#).into()),
    }
}
