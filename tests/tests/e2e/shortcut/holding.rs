//! Deliveries that wait, and the ways in which they end unsent.

use std::time::Instant;

use redial_tests::*;

use crate::checks::*;

/// A paused webhook that holds this many deliveries.
fn holding(policy: Value, count: usize) -> (Workspace, Webhook, Vec<String>) {
    let workspace = Workspace::shortcut(policy);
    let webhook = workspace.webhook(200);
    webhook.set_status("paused");
    let events = workspace.publish_many(count);
    webhook.wait_for_count(count, "held");
    (workspace, webhook, events)
}

/// Asserts that the delivery ended for this reason, unsent and at no cost to the receiver (SC-35).
#[track_caller]
fn assert_ends_unsent(webhook: &Webhook, event: &str, reason: &str) {
    assert_fields(
        &webhook.wait_for(event, "exhausted"),
        json!({"lastError": reason, "attempts": 0, "nextAttemptAt": null}),
    );
    assert!(!webhook.receiver.event_ids().iter().any(|id| id == event));
    assert_eq!(webhook.read()["consecutiveFailures"], 0);
}

#[test]
fn sc_26_a_pause_holds_failed_pending_and_new_deliveries() {
    let policy = json!({"retrySeconds": [3600], "webhookConcurrency": 1, "heldPerMinute": null});
    let workspace = Workspace::shortcut(policy);
    let gate = Gate::default();
    let webhook = workspace.webhook([Reply::status(500), Reply::status(200).behind(&gate)]);
    let failed = text(&fail_once(&workspace, &webhook)["eventId"]);
    workspace.publish();
    webhook.receiver.wait_for(2);
    let pending = workspace.publish();
    webhook.wait_for(&pending, "pending");

    webhook.set_status("paused");
    gate.open();
    for event in [failed, pending, workspace.publish()] {
        webhook.wait_for(&event, "held");
    }
    webhook.receiver.settles_at(2);

    webhook.set_status("active");
    webhook.wait_for_count(4, "succeeded");
}

#[test]
fn sc_27_an_attempt_in_flight_at_a_pause_finishes_and_its_retry_is_held() {
    let workspace = Workspace::shortcut(json!({"retrySeconds": [0.1]}));
    let gate = Gate::default();
    let webhook = workspace.webhook(Reply::status(500).behind(&gate));
    let event = workspace.publish();
    webhook.receiver.wait_for(1);
    webhook.set_status("paused");
    gate.open();

    let delivery = webhook.wait_for_attempts(&event, 1);
    assert_fields(
        &delivery,
        json!({"status": "held", "lastError": "http_500"}),
    );
    webhook.receiver.settles_at(1);
}

#[test]
fn sc_28_a_resume_sends_two_held_deliveries_and_new_events_overtake_the_rest() {
    let (workspace, webhook, _) = holding(json!({}), 6);
    webhook.set_status("active");
    webhook.receiver.settles_at(2);
    let pair = webhook.receiver.requests();
    assert!(pair[1].seconds_after(&pair[0]) < 15.0, "two at a time");
    webhook.wait_for(&workspace.publish(), "succeeded");
    pause(3.0);
    assert_eq!(webhook.receiver.count(), 3);
}

#[test]
fn sc_28_held_deliveries_drain_at_the_pace_of_the_policy() {
    let (_workspace, webhook, events) = holding(json!({"heldPerMinute": 120}), 8);
    let resumed = Instant::now();
    webhook.set_status("active");
    let last = webhook.receiver.request(8);
    assert!(
        last.at.duration_since(resumed).as_secs_f64() > 2.9,
        "four pairs, a second apart"
    );
    assert_eq!(sorted(webhook.receiver.event_ids()), sorted(events));
}

#[test]
fn sc_29_a_suspension_holds_deliveries_and_its_end_sends_them_at_full_speed() {
    in_every_profile(json!({}), |workspace| {
        let webhook = workspace.webhook(200);
        let customer = workspace.token(&["webhooks:manage"]);
        let publisher = workspace.token(&["events:publish"]);
        assert_eq!(
            workspace.update(json!({"suspended": true}))["suspended"],
            true
        );

        customer
            .get("/v1/webhooks")
            .refused(403, "workspace_suspended");
        customer
            .post(&format!("{}/test", webhook.path()), Value::Null)
            .refused(403, "workspace_suspended");
        publisher
            .post("/v1/events", json!({"type": "invoice.paid", "data": 1}))
            .expect(202);
        workspace.publish_many(9);
        webhook.wait_for_count(10, "held");
        webhook.receiver.settles_at(0);

        workspace.update(json!({"suspended": false}));
        webhook.wait_for_count(10, "succeeded");
        customer.get("/v1/webhooks").expect(200);
    });
}

#[test]
fn sc_30_a_delivery_held_for_too_long_ends() {
    let started = now();
    let (_workspace, webhook, events) = holding(json!({"heldSeconds": 6}), 1);
    assert_ends_unsent(&webhook, &events[0], "held_expired");
    assert!(now() - started >= 6.0);
}

#[test]
fn sc_31_a_delivery_that_is_not_sent_once_due_expires() {
    let workspace = Workspace::shortcut(json!({"expirySeconds": 2}));
    let source = workspace.record_source(503);
    let webhook = workspace.webhook(200);
    let started = now();
    let event = workspace.publish_event(json!({"type": "invoice.paid", "record": "invoices/7"}));
    assert_ends_unsent(&webhook, &event, "expired");
    assert!(now() - started >= 2.0);

    // A manual retry starts the time again.
    source.answer(Reply::json(json!({"id": 7})));
    workspace.set_policy(json!({"expirySeconds": 3}));
    pause(2.0);
    webhook.retry(&webhook.delivery(&event)).expect(200);
    webhook.wait_for(&event, "succeeded");
}

#[test]
fn sc_31_held_time_does_not_count_toward_expiry() {
    let (_workspace, webhook, events) = holding(json!({"expirySeconds": 3}), 1);
    pause(4.0);
    assert_eq!(webhook.delivery(&events[0])["status"], "held");
    webhook.set_status("active");
    webhook.wait_for(&events[0], "succeeded");
}

#[test]
fn sc_31_waiting_for_order_or_rate_does_not_count_toward_expiry() {
    let workspace = Workspace::standard(json!({"expirySeconds": 3}));
    let ordered = workspace.webhook_with(Reply::status(200).after(1.0), json!({"ordered": true}));
    let limited = workspace.webhook_with(200, json!({"ratePerSecond": 1}));
    workspace.publish_many(7);
    ordered.wait_for_count(7, "succeeded");
    limited.wait_for_count(7, "succeeded");
}

#[test]
fn sc_32_a_record_that_is_gone_ends_the_delivery() {
    for status in [404, 410] {
        let workspace = Workspace::shortcut(json!({}));
        workspace.record_source(status);
        let webhook = workspace.webhook(200);
        let event =
            workspace.publish_event(json!({"type": "invoice.paid", "record": "invoices/7"}));
        assert_ends_unsent(&webhook, &event, "object_not_found");
    }
}

#[test]
fn sc_33_a_type_removed_before_the_send_ends_the_delivery() {
    let (workspace, webhook, events) = holding(json!({"heldPerMinute": null}), 1);
    let still_wanted = workspace.publish_type("visit.completed");
    webhook.update(json!({"eventTypes": ["visit.*"], "status": "active"}));
    webhook.wait_for(&still_wanted, "succeeded");
    assert_ends_unsent(&webhook, &events[0], "event_type_unsubscribed");
}

#[test]
fn sc_34_a_family_outside_the_required_scopes_ends_the_delivery() {
    let workspace = Workspace::shortcut(json!({}));
    let source = workspace.record_source(Reply::json(json!({"id": 7})));
    let webhook = workspace.webhook(200);
    workspace.update(json!({"familyScopes": {"invoice": "invoices:read"}}));
    assert_eq!(webhook.read()["requiredScopes"], json!([]));

    for content in [
        json!({"record": "invoices/7"}),
        json!({"data": 7}),
        json!({"body": "7"}),
    ] {
        let event = workspace.publish_event(merged(json!({"type": "invoice.paid"}), content));
        assert_ends_unsent(&webhook, &event, "scope_missing");
    }
    assert_eq!(source.count(), 0);
    webhook.wait_for(&workspace.publish_type("visit.completed"), "succeeded");

    let renewed = webhook.update(json!({"eventTypes": ["*"]}));
    assert_eq!(renewed["requiredScopes"], json!(["invoices:read"]));
    webhook.wait_for(&workspace.publish(), "succeeded");
}

#[test]
fn sc_35_a_request_that_cannot_be_signed_ends_the_delivery() {
    let redial = Redial::start(&[]);
    let workspace = Workspace::on(&redial, json!({"profile": "shortcut"}));
    let webhook = workspace.webhook(200);
    redial.restart_with(&[("REDIAL_MASTER_KEY", &xtask::secrets::new_master_key())]);
    redial
        .admin()
        .post("/v1/reseal", json!({"abandonLostKey": true}))
        .expect(200);

    let event = workspace.publish();
    assert_ends_unsent(&webhook, &event, "secret_unavailable");

    let secret = webhook.rotate(json!({}));
    webhook.retry(&webhook.delivery(&event)).expect(200);
    assert_signed(&webhook.receiver.request(1), "shortcut-signature", &secret);
}
