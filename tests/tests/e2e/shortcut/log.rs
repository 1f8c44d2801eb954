//! The delivery log and manual retries.

use redial_tests::*;

use crate::checks::*;

/// The fields and types of the published page's example of a failed delivery.
fn example_delivery() -> Value {
    json!({
        "id": "", "object": "", "webhookId": "", "eventId": "", "eventType": "", "status": "",
        "attempts": 0, "nextAttemptAt": "", "deliveredAt": null, "lastResponseStatus": 0,
        "lastError": "", "lastResponseExcerpt": "", "createdAt": "",
    })
}

/// The delivery of the page's examples: two attempts, each answered with a 503.
fn failed_twice() -> (Workspace, Webhook, Value) {
    let workspace = Workspace::shortcut(json!({"retrySeconds": [0.1, 3600]}));
    let webhook = workspace.webhook(Reply::status(503).body("Service Unavailable"));
    let delivery = webhook.wait_for_attempts(&workspace.publish(), 2);
    (workspace, webhook, delivery)
}

#[test]
fn sc_36_the_pages_example_request_gets_its_fields_and_types() {
    let (workspace, webhook, _) = failed_twice();
    let path = format!("{}/deliveries?status=failed&limit=20", webhook.path());
    let page = workspace.token(&["webhooks:read"]).get(&path).json;
    let example =
        json!({"data": [example_delivery()], "meta": {"nextCursor": null, "hasMore": false}});
    assert_same_shape(&page, &example);

    let delivery = &page["data"][0];
    assert_fields(
        delivery,
        json!({
            "object": "webhook_delivery", "webhookId": webhook.id, "eventType": "invoice.paid",
            "status": "failed", "attempts": 2, "lastResponseStatus": 503, "lastError": "http_503",
            "lastResponseExcerpt": "Service Unavailable",
        }),
    );
    assert_uuid(&delivery["id"]);
    assert_uuid(&delivery["webhookId"]);
    assert_matches("evt_[0-9a-f]{32}", &text(&delivery["eventId"]));
    assert!(seconds(&delivery["createdAt"]) < seconds(&delivery["nextAttemptAt"]));
}

#[test]
fn sc_36_the_log_pages_newest_first_and_includes_tests() {
    let workspace = Workspace::shortcut(json!({}));
    let webhook = workspace.webhook(200);
    let mut events = workspace.publish_many(24);
    webhook.wait_for_count(24, "succeeded");
    events.push(webhook.test());
    events.reverse();

    let first = webhook.get("/deliveries");
    assert_eq!(column(&first.items(), "eventId"), events[..20]);
    assert_eq!(first.items()[0]["eventType"], "webhook.test");
    assert_eq!(first.json["meta"]["hasMore"], true);

    // A delivery made between two pages shifts nothing.
    webhook.wait_for(&workspace.publish(), "succeeded");
    let cursor = text(&first.json["meta"]["nextCursor"]);
    let rest = webhook.get(&format!("/deliveries?limit=5&cursor={cursor}"));
    assert_eq!(column(&rest.items(), "eventId"), events[20..]);
    assert_eq!(
        rest.json["meta"],
        json!({"nextCursor": null, "hasMore": false})
    );
}

#[test]
fn sc_36_the_log_filters_by_each_of_five_statuses() {
    let policy = json!({"retrySeconds": [3600], "webhookConcurrency": 1, "totalTimeoutMs": 60000});
    let workspace = Workspace::shortcut(policy);
    let webhook = workspace.webhook([200.into(), 500.into(), 500.into(), Reply::stall()]);
    let only = |status| text(&webhook.wait_for_count(1, status)[0]["eventId"]);

    let succeeded = workspace.publish();
    assert_eq!(only("succeeded"), succeeded);
    let exhausted = webhook.test();
    assert_eq!(only("exhausted"), exhausted);
    let failed = workspace.publish();
    assert_eq!(only("failed"), failed);
    let pending = workspace.publish();
    assert_eq!(only("pending"), pending);

    webhook.set_status("paused");
    let held = workspace.publish();
    wait_until(
        || column(&webhook.list("/deliveries?status=held"), "eventId"),
        |all| all.contains(&held),
    );
    assert_eq!(
        (only("succeeded"), only("exhausted")),
        (succeeded, exhausted)
    );
    webhook
        .get("/deliveries?status=delivered")
        .invalid("status");
}

#[test]
fn sc_37_deliveries_are_deleted_after_their_retention() {
    let workspace = Workspace::shortcut(json!({"retention": {"recordSeconds": 5}}));
    let webhook = workspace.webhook(200);
    let delivery = webhook.wait_for(&workspace.publish(), "succeeded");
    wait_until(|| webhook.deliveries(), Vec::is_empty);
    assert!(now() - seconds(&delivery["deliveredAt"]) >= 5.0);
    webhook
        .get(&format!("/deliveries/{}", text(&delivery["id"])))
        .refused(404, "not_found");
}

#[test]
fn sc_37_deliveries_are_deleted_with_their_webhook() {
    let (_workspace, webhook, delivery) = failed_twice();
    webhook.delete("").expect(204);
    webhook.get("/deliveries").refused(404, "not_found");
    webhook
        .get(&format!("/deliveries/{}", text(&delivery["id"])))
        .refused(404, "not_found");
    webhook.retry(&delivery).refused(404, "not_found");
}

#[test]
fn sc_38_a_manual_retry_answers_as_on_the_page_and_keeps_the_ids() {
    let (_workspace, webhook, failed) = failed_twice();
    webhook.receiver.answer(200);
    let answer = webhook.retry(&failed);
    let retried = answer.expect(200);

    let example = merged(example_delivery(), json!({"lastError": null}));
    assert_same_shape(&answer.json, &json!({"data": example}));
    let due = &retried["nextAttemptAt"];
    let changes = json!({"status": "pending", "lastError": null, "nextAttemptAt": due});
    assert_eq!(retried, merged(failed.clone(), changes));
    assert_between(seconds(due) - now(), -60.0, 60.0);

    let request = webhook.receiver.request(3);
    assert_eq!(request.header("shortcut-delivery-id"), failed["id"]);
    assert_eq!(request.header("shortcut-event-id"), failed["eventId"]);
    assert_eq!(
        webhook.wait_for(&request.event_id(), "succeeded")["attempts"],
        3
    );
}

#[test]
fn sc_39_succeeded_pending_in_flight_and_test_deliveries_cannot_be_retried() {
    let policy = json!({"retrySeconds": [0.1], "webhookConcurrency": 1, "totalTimeoutMs": 60000});
    let workspace = Workspace::shortcut(policy);
    let webhook = workspace.webhook([200.into(), 500.into(), 500.into(), Reply::stall()]);
    let succeeded = webhook.wait_for(&workspace.publish(), "succeeded");
    let test = webhook.wait_for(&webhook.test(), "exhausted");
    let second_attempt = workspace.publish();
    webhook.receiver.wait_for(4);
    let pending = webhook.wait_for(&workspace.publish(), "pending");

    for delivery in [succeeded, test, webhook.delivery(&second_attempt), pending] {
        webhook
            .retry(&delivery)
            .refused(409, "delivery_not_retryable");
    }
}

#[test]
fn sc_39_nothing_is_retried_on_a_webhook_that_is_not_active() {
    let workspace = Workspace::shortcut(one_attempt());
    let webhook = workspace.webhook(500);
    let exhausted = webhook.wait_for(&workspace.publish(), "exhausted");
    for status in ["paused", "disabled"] {
        webhook.set_status(status);
        webhook.retry(&exhausted).refused(409, "webhook_not_active");
    }
    webhook.set_status("active");
    webhook.retry(&exhausted).expect(200);
}

#[test]
fn sc_40_a_manual_retry_needs_manage_and_the_required_scopes() {
    let workspace = Workspace::shortcut(no_retry_soon());
    workspace.update(json!({"familyScopes": {"invoice": "invoices:read"}}));
    let webhook = workspace.webhook(500);
    let failed = fail_once(&workspace, &webhook);
    let path = format!(
        "{}/deliveries/{}/retry",
        webhook.path(),
        text(&failed["id"])
    );
    let retry = |scopes| workspace.token(scopes).post(&path, Value::Null);

    retry(&["webhooks:read", "invoices:read"]).refused(403, "insufficient_scope");
    assert!(
        retry(&["webhooks:manage"])
            .refused(403, "insufficient_scope")
            .contains("invoices:read")
    );
    retry(&["webhooks:manage", "invoices:read"]).expect(200);
}

#[test]
fn sc_41_a_manual_retry_is_one_more_attempt_on_the_same_ladder() {
    let workspace = Workspace::shortcut(json!({"retrySeconds": [3600, 0.1, 0.1, 0.1, 0.1]}));
    let webhook = workspace.webhook(500);
    let event = workspace.publish();
    webhook
        .retry(&webhook.wait_for(&event, "failed"))
        .expect(200);
    let exhausted = webhook.wait_for(&event, "exhausted");
    assert_eq!(exhausted["attempts"], 6);

    webhook.retry(&exhausted).expect(200);
    assert_eq!(webhook.wait_for_attempts(&event, 7)["status"], "exhausted");
    webhook.receiver.settles_at(7);
}
