//! The SW rules, and RD-07, which makes SW-09 exact.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use base64::prelude::*;
use ed25519_dalek::{Signature, SigningKey, VerifyingKey};
use redial_tests::*;

use crate::checks::*;

fn signatures(request: &Request) -> Vec<&str> {
    request.header("webhook-signature").split(' ').collect()
}

fn decode(text: &str, prefix: &str) -> Vec<u8> {
    BASE64_STANDARD
        .decode(text.strip_prefix(prefix).expect(prefix))
        .unwrap()
}

fn secret_of(length: usize) -> String {
    format!("whsec_{}", BASE64_STANDARD.encode(vec![0xfb; length]))
}

#[test]
fn sw_01_a_request_has_the_three_headers_and_the_envelope() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook(200);
    let event = workspace.publish();
    let request = webhook.receiver.request(1);

    assert_eq!(request.header("webhook-id"), event);
    assert_between(
        now()
            - request
                .header("webhook-timestamp")
                .parse::<u32>()
                .map(f64::from)
                .unwrap(),
        -1.0,
        60.0,
    );
    assert_matches("v1,[A-Za-z0-9+/]{43}=", request.header("webhook-signature"));
    assert_eq!(request.header("content-type"), "application/json");
    let time = &request.json()["timestamp"];
    assert_between(now() - seconds(time), 0.0, 60.0);
    let envelope = format!(
        r#"{{"id":"{event}","type":"invoice.paid","timestamp":{time},"data":{{"total":42}}}}"#
    );
    assert_eq!(request.text(), envelope);
}

#[test]
fn sw_02_the_stock_library_accepts_the_signature_and_refuses_a_changed_body() {
    let workspace = Workspace::standard(json!({}));
    let (webhook, other) = (workspace.webhook(200), workspace.webhook(200));
    workspace.publish_event(json!({"type": "invoice.paid", "data": "naïve 😀"}));
    let mut request = webhook.receiver.request(1);

    assert!((24..=64).contains(&decode(&webhook.secret, "whsec_").len()));
    assert!(stock_library_accepts(&request, &webhook.secret));
    assert!(!stock_library_accepts(&request, &other.secret));
    request.body.push(b' ');
    assert!(!stock_library_accepts(&request, &webhook.secret));
}

#[test]
fn sw_02_a_chosen_secret_has_24_to_64_bytes() {
    let workspace = Workspace::standard(json!({}));
    let webhooks = [24, 64].map(|length| {
        (
            length,
            workspace.webhook_with(200, json!({"secret": secret_of(length)})),
        )
    });
    workspace.publish();
    for (length, webhook) in &webhooks {
        assert!(stock_library_accepts(
            &webhook.receiver.request(1),
            &secret_of(*length)
        ));
    }
    let webhook = &webhooks[0].1;
    for secret in [
        secret_of(23),
        secret_of(65),
        "whsec_not base64".to_owned(),
        String::new(),
    ] {
        workspace
            .post(
                "/v1/webhooks",
                json!({"url": webhook.receiver.url(), "secret": secret}),
            )
            .invalid("secret");
        webhook
            .post("/rotate-secret", json!({"secret": secret}))
            .invalid("secret");
    }
}

#[test]
fn sw_03_a_retry_keeps_the_id_and_is_signed_anew() {
    let workspace = Workspace::standard(json!({"retrySeconds": [1.5]}));
    let webhook = workspace.webhook([500, 200]);
    workspace.publish();
    let (first, retry) = (webhook.receiver.request(1), webhook.receiver.request(2));

    assert_eq!(first.header("webhook-id"), retry.header("webhook-id"));
    assert!(first.header("webhook-timestamp") < retry.header("webhook-timestamp"));
    assert!(stock_library_accepts(&retry, &webhook.secret));
}

#[test]
fn sw_04_a_2xx_is_sent_once_and_all_else_is_retried() {
    let workspace =
        Workspace::standard(json!({"retrySeconds": [0.1, 0.1], "totalTimeoutMs": 4000}));
    let successes = [200, 204, 299].map(|status| workspace.webhook(status));
    let failures = [
        302.into(),
        400.into(),
        500.into(),
        Reply::stall(),
        Reply::reset(),
    ]
    .map(|failure| workspace.webhook([failure, 200.into()]));
    let event = workspace.publish();

    for webhook in failures {
        assert_eq!(webhook.wait_for(&event, "succeeded")["attempts"], 2);
    }
    for webhook in successes {
        assert_eq!(webhook.receiver.count(), 1);
    }
}

#[test]
fn sw_06_the_waits_grow_over_days_within_a_tenth_of_the_ladder() {
    let workspace = Workspace::standard(json!({"breaker": {"threshold": 100}}));
    let webhook = workspace.webhook(500);
    let event = workspace.publish();
    assert_waited(&webhook.receiver.wait_for(2), &[4.9]);

    let minutes = [5.0, 30.0, 120.0, 300.0, 600.0, 840.0, 1200.0, 1440.0];
    for (attempts, minutes) in (2..).zip(minutes) {
        let delivery = webhook.wait_for_attempts(&event, attempts);
        assert_between(
            scheduled_wait(&webhook, &delivery) / 60.0,
            minutes * 0.899,
            minutes * 1.101,
        );
        webhook.retry(&delivery).expect(200);
    }
    assert_eq!(webhook.wait_for(&event, "exhausted")["attempts"], 10);
}

#[test]
fn sw_06_deliveries_that_fail_together_are_not_retried_together() {
    let workspace = Workspace::standard(no_retry_soon());
    let webhook = workspace.webhook(500);
    workspace.publish_many(8);
    let failed = webhook.wait_for_count(8, "failed");
    let waits: BTreeSet<_> = failed
        .iter()
        .map(|delivery| scheduled_wait(&webhook, delivery) as u32)
        .collect();
    assert!(waits.len() >= 5, "{waits:?}");
}

#[test]
fn sw_07_an_attempt_times_out_after_15_seconds() {
    let workspace = Workspace::standard(no_retry_soon());
    let webhook = workspace.webhook(Reply::stall());
    let delivery = fail_once(&workspace, &webhook);
    assert_eq!(delivery["lastError"], "timeout");
    assert_gave_up_after(&webhook, &delivery, 15.0);
}

#[test]
fn sw_08_a_410_disables_the_webhook_and_notifies_its_admins() {
    let workspace = Workspace::standard(json!({"retrySeconds": [0.1]}));
    let webhook = workspace.webhook(410);
    let event = workspace.publish();
    assert!(webhook.wait_until("status", "disabled")["disabledAt"].is_string());
    assert_fields(
        &webhook.wait_for(&event, "exhausted"),
        json!({"attempts": 1, "lastResponseStatus": 410}),
    );
    let notifications = wait_until(
        || workspace.list("/v1/notifications"),
        |all| !all.is_empty(),
    );
    assert_eq!(column(&notifications, "webhookId"), [webhook.id]);
}

fn retry_after(status: u16, value: &str) -> Reply {
    Reply::status(status).header("retry-after", value)
}

#[test]
fn sw_09_retry_after_is_honoured_as_seconds_and_as_a_date() {
    let workspace = Workspace::standard(json!({"retrySeconds": [0.1]}));
    let in_seconds = workspace.webhook([retry_after(500, "3"), 200.into()]);
    let as_a_date = workspace.webhook(Script::by(|_| {
        retry_after(
            500,
            &httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(4)),
        )
    }));
    workspace.publish();
    for webhook in [in_seconds, as_a_date] {
        assert_waited(&webhook.receiver.wait_for(2), &[3.0]);
    }
}

#[test]
fn rd_07_retry_after_is_capped_at_a_day_and_never_shortens_a_rung() {
    let workspace = Workspace::standard(json!({"retrySeconds": [600], "jitter": 0}));
    let cases = [
        ("1", 600.0),
        ("soon", 600.0),
        ("-5", 600.0),
        ("7200", 7200.0),
        ("99999999999", 86400.0),
    ]
    .map(|(value, wait)| (workspace.webhook(retry_after(500, value)), wait));
    let event = workspace.publish();
    for (webhook, wait) in cases {
        let delivery = webhook.wait_for(&event, "failed");
        assert_between(scheduled_wait(&webhook, &delivery), wait - 1.0, wait + 1.0);
    }
}

#[test]
fn rd_07_only_a_429_or_503_delays_the_whole_webhook() {
    at_once(2, |n| {
        let workspace = Workspace::standard(no_retry_soon());
        let webhook = workspace.webhook([retry_after([429, 503][n], "5"), 200.into()]);
        fail_once(&workspace, &webhook);
        workspace.publish();
        assert_waited(&webhook.receiver.wait_for(2), &[5.0]);
    });
    let workspace = Workspace::standard(no_retry_soon());
    let webhook = workspace.webhook([retry_after(500, "3000"), 200.into()]);
    fail_once(&workspace, &webhook);
    webhook.wait_for(&workspace.publish(), "succeeded");
}

#[test]
fn rd_07_a_429_502_or_504_leaves_one_request_in_flight_until_a_success() {
    let cases = [(429, 1), (502, 1), (504, 1), (500, 6)];
    at_once(cases.len(), |n| {
        let (status, in_flight) = cases[n];
        let workspace =
            Workspace::standard(merged(no_retry_soon(), json!({"totalTimeoutMs": 60000})));
        let gate = Gate::default();
        let webhook = workspace.webhook([
            status.into(),
            Reply::status(200).behind(&gate),
            Reply::stall(),
        ]);
        fail_once(&workspace, &webhook);
        workspace.publish_many(10);
        webhook.receiver.settles_at(1 + in_flight);

        gate.open();
        webhook.receiver.settles_at(2 + 6);
    });
}

/// Publishes an event, and returns the request that carries it.
fn next_request(workspace: &Workspace, webhook: &Webhook) -> Request {
    let before = webhook.receiver.count();
    workspace.publish();
    webhook.receiver.request(before + 1)
}

#[test]
fn sw_10_the_old_secret_signs_beside_the_new_until_its_time_is_up() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook(200);
    let second = webhook.rotate(Value::Null);
    let third = webhook.rotate(json!({"overlapSeconds": 6}));
    let accepted = || {
        let request = next_request(&workspace, &webhook);
        let accepted = [&webhook.secret, &second, &third]
            .map(|secret| stock_library_accepts(&request, secret));
        (signatures(&request).len(), accepted)
    };
    assert_eq!(accepted(), (3, [true, true, true]));
    pause(6.0);
    assert_eq!(accepted(), (2, [true, false, true]));

    webhook.rotate(json!({"overlapSeconds": 0}));
    assert_eq!(accepted(), (1, [false, false, false]));
}

#[test]
fn sw_10_at_most_five_old_secrets_sign() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook(200);
    let secrets = [(); 6].map(|()| webhook.rotate(json!({})));
    let request = next_request(&workspace, &webhook);
    assert_eq!(signatures(&request).len(), 6);
    assert!(
        secrets
            .iter()
            .all(|secret| stock_library_accepts(&request, secret))
    );
    assert!(!stock_library_accepts(&request, &webhook.secret));
}

fn ed25519_accepts(request: &Request, public_key: &Value) -> bool {
    let key = VerifyingKey::try_from(&decode(&text(public_key), "whpk_")[..]).unwrap();
    let (id, time) = (
        request.header("webhook-id"),
        request.header("webhook-timestamp"),
    );
    let signed = format!("{id}.{time}.{}", request.text());
    signatures(request).into_iter().any(|signature| {
        let signature = Signature::from_slice(&decode(signature, "v1a,")).unwrap();
        key.verify_strict(signed.as_bytes(), &signature).is_ok()
    })
}

#[test]
fn sw_13_an_ed25519_library_accepts_v1a_also_during_a_rotation() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook_with(200, json!({"signing": "ed25519"}));
    let old_key = &webhook.read()["publicKey"];
    let seed = decode(&webhook.secret, "whsk_")[..32].try_into().unwrap();
    assert_eq!(
        decode(&text(old_key), "whpk_"),
        SigningKey::from_bytes(&seed).verifying_key().as_bytes()
    );
    let before = next_request(&workspace, &webhook);
    assert!(ed25519_accepts(&before, old_key));

    webhook.rotate(json!({}));
    let new_key = &webhook.read()["publicKey"];
    let after = next_request(&workspace, &webhook);
    assert!(ed25519_accepts(&after, old_key) && ed25519_accepts(&after, new_key));
    assert!(!ed25519_accepts(&before, new_key));
}
