//! Managing subscriptions, the breaker and cancelling.

use redial_tests::*;

use super::{CANCELLED, Subscription};
use crate::checks::*;

/// Publishes events, and waits until the log has `total` exhausted deliveries.
#[track_caller]
fn exhaust(workspace: &Workspace, subscription: &Subscription, events: usize, total: usize) {
    workspace.publish_many(events);
    subscription.webhook.wait_for_count(total, "exhausted");
}

#[test]
fn a_subscription_is_created_listed_changed_and_deleted() {
    let workspace = Workspace::casexchange(json!({}));
    let (key, url) = (workspace.key("full"), workspace.receiver(200).url());
    let created = key
        .post("/webhooks", json!({"url": url, "description": "Intake"}))
        .expect(201);
    assert_uuid(&created["id"]);
    let path = format!("/webhooks/{}", text(&created["id"]));

    let read = key.get(&path).expect(200);
    let expected = json!({
        "id": created["id"], "url": url, "description": "Intake", "isActive": true, "isEchoActive": false,
        "originalUrl": null, "createdAt": created["createdAt"], "updatedAt": created["updatedAt"],
    });
    assert_eq!(read, expected);
    assert_eq!(
        created,
        merged(expected, json!({"secret": text(&created["secret"])}))
    );
    let list = key.get("/webhooks");
    assert_eq!(list.items(), [read]);
    assert_eq!(
        list.json["pagination"],
        json!({"page": 1, "limit": 20, "total": 1, "totalPages": 1})
    );

    pause(0.01);
    let change = json!({"url": format!("{url}/moved"), "description": null});
    let changed = key.patch(&path, change.clone()).expect(200);
    assert_fields(&changed, change);
    assert!(seconds(&changed["updatedAt"]) > seconds(&created["updatedAt"]));

    assert_eq!(key.delete(&path).status, 204);
    assert!(key.get("/webhooks").items().is_empty());
    for answer in [
        key.get(&path),
        key.delete(&path),
        key.get(&format!("{path}/deliveries")),
    ] {
        answer.refused(404, "not_found");
    }
}

#[test]
fn the_view_names_what_is_wrong_with_a_call() {
    let workspace = Workspace::casexchange(json!({}));
    let subscription = Subscription::new(&workspace, 200);
    let (key, url) = (workspace.key("standard"), subscription.receiver().url());

    key.post("/webhooks", json!({})).invalid("url");
    key.post("/webhooks", json!({"url": url, "events": ["*"]}))
        .invalid("events");
    key.post(
        "/webhooks",
        json!({"url": url, "description": "é".repeat(256)}),
    )
    .invalid("description");
    key.get("/webhooks/not-a-uuid").invalid("UUID");
    key.get("/webhooks?limit=101").invalid("limit");
    subscription
        .view
        .patch("", json!({"isActive": "yes"}))
        .invalid("isActive");
    subscription
        .view
        .patch("", json!({"description": "é".repeat(255)}))
        .expect(200);

    let empty = subscription.view.patch("", json!({}));
    empty.invalid("isActive");
    assert_same_shape(
        &empty.json["meta"],
        &json!({"requestId": "", "timestamp": ""}),
    );
    assert_eq!(key.get("/webhooks").items().len(), 1);
}

#[test]
fn v1_keeps_the_contract_in_a_casexchange_workspace() {
    let workspace = Workspace::casexchange(json!({}));
    let webhook = workspace.webhook(200);
    webhook
        .patch("", json!({"status": "paused"}))
        .invalid("status");
    webhook
        .patch("", json!({"eventTypes": ["note.*"]}))
        .invalid("eventTypes");
    workspace
        .post("/v1/events", json!({"type": "a.b", "record": "notes/1"}))
        .invalid("record");
    workspace
        .post(
            "/v1/events",
            json!({"type": "a.b", "id": "evt_1", "data": 1}),
        )
        .invalid("id");

    let url = json!({"url": webhook.receiver.url()});
    for _ in 0..4 {
        workspace.post("/v1/webhooks", url.clone()).expect(201);
    }
    workspace
        .post("/v1/webhooks", url)
        .refused(400, "subscription_limit_reached");
}

#[test]
fn cx_15_the_10th_exhausted_delivery_deactivates_and_the_9th_does_not() {
    let workspace = Workspace::casexchange(json!({"retrySeconds": [0.1, 0.1, 0.1, 0.1]}));
    let subscription = Subscription::new(&workspace, 500);
    exhaust(&workspace, &subscription, 9, 9);
    assert_eq!(subscription.receiver().count(), 45);
    assert!(subscription.is_active());

    exhaust(&workspace, &subscription, 1, 10);
    assert!(!subscription.is_active());
    let listed = workspace.key("read_only").get("/webhooks").items();
    assert_fields(
        &listed[0],
        json!({"id": subscription.webhook.id, "isActive": false}),
    );
    for record in subscription.records() {
        assert_fields(
            &record,
            json!({"status": "EXHAUSTED", "attempts": 5, "lastError": "HTTP 500"}),
        );
    }
}

#[test]
fn cx_16_one_delivered_resets_the_count() {
    let workspace = Workspace::casexchange(one_attempt());
    let subscription = Subscription::new(&workspace, 500);
    exhaust(&workspace, &subscription, 9, 9);
    subscription.receiver().answer([200, 500]);
    subscription.wait_for(&workspace.publish(), "DELIVERED");
    exhaust(&workspace, &subscription, 9, 18);
    assert!(subscription.is_active());
}

#[test]
fn cx_16_cancelled_deliveries_do_not_count() {
    let workspace = Workspace::casexchange(no_retry_soon());
    let subscription = Subscription::new(&workspace, 500);
    workspace.publish_many(12);
    subscription.webhook.wait_for_count(12, "failed");
    subscription.set_active(false).expect(200);
    subscription.webhook.wait_for_count(12, "exhausted");
    assert_eq!(subscription.webhook.read()["consecutiveFailures"], 0);
}

#[test]
fn cx_17_an_inactive_subscription_gets_no_delivery_and_no_test() {
    let workspace = Workspace::casexchange(json!({}));
    let subscription = Subscription::new(&workspace, 200);
    subscription.set_active(false).expect(200);
    workspace.publish();
    subscription
        .view
        .post("/test", Value::Null)
        .refused(409, "subscription_inactive");
    subscription
        .webhook
        .post("/test", Value::Null)
        .refused(409, "subscription_inactive");

    subscription.set_active(true).expect(200);
    let later = workspace.publish();
    subscription.receiver().settles_at(1);
    assert_eq!(column(&subscription.records(), "eventId"), [later]);
}

#[test]
fn cx_18_reactivating_starts_the_count_again() {
    let workspace = Workspace::casexchange(one_attempt());
    let subscription = Subscription::new(&workspace, 500);
    exhaust(&workspace, &subscription, 10, 10);
    assert!(!subscription.is_active());

    assert_eq!(subscription.set_active(true).expect(200)["isActive"], true);
    exhaust(&workspace, &subscription, 9, 19);
    assert!(subscription.is_active());
}

#[test]
fn cx_18_five_subscriptions_may_be_active_and_not_six() {
    let workspace = Workspace::casexchange(json!({}));
    let five = [(); 5].map(|()| Subscription::new(&workspace, 200));
    let key = workspace.key("standard");
    let create = || key.post("/webhooks", json!({"url": five[0].receiver().url()}));
    create().refused(400, "subscription_limit_reached");
    five[0].set_active(true).expect(200);

    five[0].set_active(false).expect(200);
    let racing = at_once(4, |_| create().status);
    assert_eq!(sorted(racing), [201, 400, 400, 400]);
    five[0]
        .set_active(true)
        .refused(400, "subscription_limit_reached");

    five[1].view.delete("").expect(204);
    five[0].set_active(true).expect(200);
}

#[test]
fn cx_18_the_breaker_frees_a_place() {
    let workspace =
        Workspace::casexchange(json!({"retrySeconds": [], "breaker": {"threshold": 1}}));
    let five = [500, 200, 200, 200, 200].map(|status| Subscription::new(&workspace, status));
    exhaust(&workspace, &five[0], 1, 1);
    assert!(!five[0].is_active());
    Subscription::new(&workspace, 200);
    five[0]
        .set_active(true)
        .refused(400, "subscription_limit_reached");
}

#[test]
fn cx_19_disabling_cancels_failed_and_pending_deliveries() {
    let policy = merged(
        no_retry_soon(),
        json!({"webhookConcurrency": 1, "idleTimeoutMs": null}),
    );
    let workspace = Workspace::casexchange(policy);
    let subscription = Subscription::new(&workspace, [Reply::status(500), Reply::stall()]);
    let events = workspace.publish_many(3);
    subscription.receiver().wait_for(2);
    subscription.set_active(false).expect(200);

    for (event, attempts) in [(&events[0], 1), (&events[2], 0)] {
        assert_fields(
            &subscription.wait_for(event, "EXHAUSTED"),
            json!({"lastError": CANCELLED, "attempts": attempts, "nextRetryAt": null}),
        );
    }
}

#[test]
fn cx_19_the_breaker_cancels_what_waits() {
    let workspace = Workspace::casexchange(merged(
        no_retry_soon(),
        json!({"breaker": {"threshold": 1}}),
    ));
    let subscription = Subscription::new(&workspace, 500);
    let waiting = text(&fail_once(&workspace, &subscription.webhook)["eventId"]);
    workspace.set_policy(one_attempt());
    workspace.publish();
    assert_eq!(
        subscription.wait_for(&waiting, "EXHAUSTED")["lastError"],
        CANCELLED
    );
}

#[test]
fn cx_19_deleting_stops_the_ladder() {
    let workspace = Workspace::casexchange(json!({"retrySeconds": [0.1, 0.1]}));
    let gate = Gate::default();
    let subscription = Subscription::new(&workspace, Reply::status(500).behind(&gate));
    workspace.publish();
    subscription.receiver().wait_for(1);
    subscription.view.delete("").expect(204);
    gate.open();
    subscription.receiver().settles_at(1);
}
