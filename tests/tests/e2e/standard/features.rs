//! Headers, a send rate, order and filters: alone, together, and through pause, breaker and restart.

use redial_tests::*;

use super::breaker;
use crate::checks::*;

#[test]
fn custom_headers_are_sent_and_their_values_never_shown() {
    let workspace = Workspace::standard(no_retry_soon());
    let repeating =
        Script::by(|request| Reply::status(500).body(format!("got {}", request.header("x-gate"))));
    let webhook = workspace.webhook_with(repeating, json!({"headers": {"X-Gate": "open sesame"}}));
    assert_eq!(
        fail_once(&workspace, &webhook)["lastResponseExcerpt"],
        "got [redacted]"
    );
    assert_eq!(webhook.receiver.request(1).header("x-gate"), "open sesame");
    assert_eq!(
        text(&webhook.read()["headerNames"][0]).to_lowercase(),
        "x-gate"
    );
    assert!(!workspace.get("/v1/webhooks").text.contains("sesame"));

    webhook.receiver.answer(200);
    webhook.update(json!({"headers": {}}));
    workspace.publish();
    assert!(!webhook.receiver.request(2).headers.contains_key("x-gate"));
}

#[test]
fn headers_that_redial_or_http_owns_or_that_break_a_line_are_refused() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook(200);
    for name in [
        "Webhook-Id",
        "WEBHOOK-SIGNATURE",
        "host",
        "Content-Length",
        "transfer-ENCODING",
        "a b",
        "",
    ] {
        webhook
            .patch("", json!({"headers": {name: "x"}}))
            .invalid("headers");
    }
    for value in ["a\r\nX-Other: b", "a\u{0}b"] {
        webhook
            .patch("", json!({"headers": {"X-Note": value}}))
            .invalid("headers");
    }
}

#[test]
fn other_profiles_lack_these_fields() {
    let extras = json!({
        "headers": {"X-A": "b"}, "ratePerSecond": 5, "ordered": true, "filter": {"/a": [1]}, "signing": "ed25519",
    });
    for profile in ["shortcut", "casexchange"] {
        let workspace = Workspace::with_profile(profile, json!({}));
        let webhook = workspace.webhook(200);
        for (name, value) in extras.as_object().unwrap() {
            workspace
                .post(
                    "/v1/webhooks",
                    json!({"url": webhook.receiver.url(), name: value}),
                )
                .invalid(name);
        }
        webhook
            .post("/rotate-secret", json!({"overlapSeconds": 60}))
            .invalid("overlapSeconds");
        for bulk in ["/recover", "/replay"] {
            webhook
                .post(bulk, json!({"since": LONG_AGO}))
                .invalid(profile);
        }
    }
}

/// Asserts that no second saw more than `rate` of the webhook's attempts start.
#[track_caller]
fn assert_rate(webhook: &Webhook, rate: usize) {
    let attempts = webhook
        .deliveries()
        .into_iter()
        .flat_map(|delivery| webhook.attempts(&delivery));
    let starts = sorted(
        attempts
            .map(|attempt| (seconds(&attempt["startedAt"]) * 1000.0).round() as u64)
            .collect(),
    );
    assert!(starts.len() > rate);
    assert!(
        starts
            .windows(rate + 1)
            .all(|run| run[rate] - run[0] >= 1000),
        "{starts:?}"
    );
}

#[test]
fn a_send_rate_spreads_attempts_and_retries_and_drops_none() {
    let workspace = Workspace::standard(json!({"retrySeconds": [0.1]}));
    let webhook = workspace.webhook_with([500, 500, 500, 200], json!({"ratePerSecond": 4}));
    let started = now();
    workspace.publish_many(14);
    webhook.receiver.wait_for(17);
    assert!(now() - started >= 4.0);
    webhook.wait_for_count(14, "succeeded");
    assert_rate(&webhook, 4);
    webhook
        .patch("", json!({"ratePerSecond": 0}))
        .invalid("ratePerSecond");
}

#[test]
fn lifting_a_send_rate_frees_the_backlog() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook_with(200, json!({"ratePerSecond": 1}));
    workspace.publish_many(200);
    webhook.receiver.wait_for(2);
    webhook.update(json!({"ratePerSecond": null}));
    webhook.receiver.wait_for(200);
}

#[test]
fn an_ordered_webhook_holds_back_what_follows_a_failure_until_it_is_final() {
    let workspace = Workspace::standard(json!({"retrySeconds": [0.3, 0.3]}));
    let rejecting_the_second = Script::by(|request| {
        Reply::status(if request.json()["data"]["n"] == 1 {
            500
        } else {
            200
        })
        .after(0.02)
    });
    let webhook = workspace.webhook_with(rejecting_the_second, json!({"ordered": true}));
    let mut events = workspace.publish_many(3);
    events.push(workspace.publish());

    webhook.wait_for_count(3, "succeeded");
    assert_eq!(
        webhook.receiver.event_ids(),
        [0, 1, 1, 1, 2, 3].map(|n| events[n].clone())
    );
    assert_eq!(webhook.receiver.peak_in_flight(), 1);
}

#[test]
fn a_filter_passes_the_events_in_which_every_pointer_matches() {
    let workspace = Workspace::standard(json!({}));
    workspace.record_source(Reply::json(json!({"currency": "USD"})));
    let filter = json!({"/currency": ["EUR", "GBP"], "/lines/0/a~1b": [1, null]});
    let webhook = workspace.webhook_with(200, json!({"filter": filter}));
    assert_eq!(webhook.read()["filter"], filter);
    let publish =
        |content| workspace.publish_event(merged(json!({"type": "invoice.paid"}), content));

    publish(json!({"data": {"currency": "USD", "lines": [{"a/b": 1}]}}));
    publish(json!({"data": {"currency": "EUR", "lines": [{"a/b": "1"}]}}));
    publish(json!({"data": {"currency": "EUR"}}));
    publish(json!({"data": "EUR"}));
    let passing = vec![
        publish(json!({"data": {"currency": "EUR", "lines": [{"a/b": 1}]}})),
        publish(json!({"data": {"currency": "GBP", "lines": [{"a/b": null}]}})),
        publish(json!({"body": r#"{"currency":"USD"}"#})),
        publish(json!({"record": "invoices/7"})),
    ];
    webhook.receiver.settles_at(4);
    assert_eq!(
        sorted(column(&webhook.deliveries(), "eventId")),
        sorted(passing)
    );

    for bad in [
        json!({"currency": ["EUR"]}),
        json!({"/currency": "EUR"}),
        json!({"/currency": []}),
    ] {
        webhook.patch("", json!({"filter": bad})).invalid("filter");
    }
}

#[test]
fn all_features_hold_together_through_breaker_restart_and_pause() {
    let redial = Redial::start(&[]);
    let policy = merged(breaker(2, 0.3), json!({"retrySeconds": vec![0.2; 20]}));
    let workspace = Workspace::on(&redial, json!({"policy": policy}));
    let even: Vec<_> = (0..30).step_by(2).collect();
    let features = json!({
        "ordered": true, "ratePerSecond": 3, "filter": {"/n": even}, "headers": {"X-Tenant": "blue"},
        "signing": "ed25519",
    });
    let webhook = workspace.webhook_with([200, 200, 500, 500, 500, 500, 200], features);
    let wanted: Vec<_> = workspace.publish_many(30).into_iter().step_by(2).collect();

    webhook.receiver.wait_for(5);
    redial.restart();
    webhook.receiver.wait_for(10);
    webhook.set_status("paused");
    pause(1.0);
    let at_the_pause = webhook.receiver.count();
    redial.restart();
    webhook.receiver.settles_at(at_the_pause);
    webhook.set_status("active");
    webhook.wait_for_count(15, "succeeded");

    let mut order = webhook.receiver.event_ids();
    order.dedup();
    assert_eq!(order, wanted);
    assert_rate(&webhook, 3);
    for request in webhook.receiver.requests() {
        assert_eq!(request.header("x-tenant"), "blue");
        assert!(request.header("webhook-signature").starts_with("v1a,"));
    }
}
