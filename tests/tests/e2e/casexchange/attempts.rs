//! Attempts, the ladder and the request.

use redial_tests::*;

use super::{SIGNATURE, Subscription};
use crate::checks::*;

#[test]
fn cx_01_an_event_makes_one_post_for_each_subscription_that_exists() {
    let workspace = Workspace::casexchange(json!({}));
    let early = [
        Subscription::new(&workspace, 200),
        Subscription::new(&workspace, 200),
    ];
    let event = workspace.publish();
    let late = Subscription::new(&workspace, 200);

    for subscription in &early {
        subscription.receiver().settles_at(1);
        let request = subscription.receiver().request(1);
        assert_eq!(
            (request.method.as_str(), request.event_id()),
            ("POST", event.clone())
        );
    }
    assert_eq!((late.receiver().count(), late.records().len()), (0, 0));
}

#[test]
fn cx_02_a_2xx_is_delivered_and_other_statuses_are_named() {
    let workspace = Workspace::casexchange(json!({"retrySeconds": [0.1, 3600]}));
    let recovering = Subscription::new(&workspace, [500, 204]);
    let failing = [401, 410, 503].map(|status| (status, Subscription::new(&workspace, status)));
    let event = workspace.publish();

    let record = recovering.wait_for(&event, "DELIVERED");
    assert_fields(
        &record,
        json!({"attempts": 2, "lastStatusCode": 204, "lastError": null, "nextRetryAt": null}),
    );
    assert!(seconds(&record["deliveredAt"]) > seconds(&record["createdAt"]));
    for (status, subscription) in failing {
        subscription.webhook.wait_for_attempts(&event, 2);
        assert_fields(
            &subscription.wait_for(&event, "FAILED"),
            json!({"lastError": format!("HTTP {status}"), "lastStatusCode": status, "deliveredAt": null}),
        );
        assert!(subscription.is_active());
    }
}

#[test]
fn cx_04_ten_seconds_of_silence_abort_the_connection() {
    let workspace = Workspace::casexchange(no_retry_soon());
    let before_the_head = Subscription::new(&workspace, Reply::stall());
    let in_the_body = Subscription::new(&workspace, Reply::status(200).body("ok").trickle(25.0));
    let event = workspace.publish();
    for subscription in [before_the_head, in_the_body] {
        let record = subscription.wait_for(&event, "FAILED");
        assert_eq!(record["lastError"], "Request timed out");
        assert_gave_up_after(&subscription.webhook, &record, 10.0);
        wait_until(|| subscription.receiver().hang_ups(), |count| *count == 1);
    }
}

#[test]
fn cx_04_the_head_and_each_byte_start_the_silence_again() {
    let workspace = Workspace::casexchange(one_attempt());
    let subscription = Subscription::new(
        &workspace,
        Reply::status(200).after(6.0).body("ok").trickle(6.0),
    );
    subscription.wait_for(&workspace.publish(), "DELIVERED");
}

#[test]
fn cx_05_thirty_seconds_end_an_answer_that_trickles() {
    let workspace = Workspace::casexchange(no_retry_soon());
    let subscription = Subscription::new(
        &workspace,
        Reply::status(200).body("x".repeat(99)).trickle(1.0),
    );
    let record = subscription.wait_for(&workspace.publish(), "FAILED");
    assert_eq!(
        record["lastError"],
        "Webhook request exceeded the 30000ms absolute deadline"
    );
    assert_gave_up_after(&subscription.webhook, &record, 30.0);
}

#[test]
fn cx_06_tls_and_connection_failures_are_failed_attempts_without_a_status() {
    let closed = ClosedPort::default();
    let workspace = Workspace::casexchange(json!({"retrySeconds": [0.1]}));
    let dropping = Subscription::new(&workspace, [Reply::status(503), Reply::reset()]);
    let (refusing, no_tls) = (
        Subscription::new(&workspace, 200),
        Subscription::new(&workspace, 200),
    );
    refusing.webhook.update(json!({"url": closed.url()}));
    no_tls
        .webhook
        .update(json!({"url": no_tls.receiver().url().replace("http:", "https:")}));
    let event = workspace.publish();

    for subscription in [dropping, refusing, no_tls] {
        let record = subscription.wait_for(&event, "EXHAUSTED");
        assert_fields(&record, json!({"attempts": 2, "lastStatusCode": null}));
        assert!(!text(&record["lastError"]).starts_with("HTTP"), "{record}");
    }
}

#[test]
fn cx_08_the_first_wait_is_30_seconds_and_retry_after_changes_nothing() {
    let workspace = Workspace::casexchange(json!({}));
    let webhook = workspace.webhook(Reply::status(503).header("retry-after", "600"));
    assert_between(
        scheduled_wait(&webhook, &fail_once(&workspace, &webhook)),
        29.9,
        30.1,
    );
    assert_eq!(
        workspace.update(json!({"name": "Firm"}))["policy"]["retrySeconds"],
        json!([30, 120, 600, 1800])
    );
}

#[test]
fn cx_08_the_fifth_failure_is_final() {
    let workspace = Workspace::casexchange(json!({"retrySeconds": [0.1, 0.2, 0.4, 1]}));
    let subscription = Subscription::new(&workspace, 500);
    let record = subscription.wait_for(&workspace.publish(), "EXHAUSTED");
    assert_fields(
        &record,
        json!({"attempts": 5, "lastError": "HTTP 500", "nextRetryAt": null}),
    );

    let retry = format!("/deliveries/{}/retry", text(&record["id"]));
    subscription
        .view
        .post(&retry, Value::Null)
        .refused(404, "not_found");
    subscription
        .webhook
        .retry(&record)
        .refused(409, "delivery_not_retryable");
    for bulk in ["/recover", "/replay"] {
        let status = subscription
            .webhook
            .post(bulk, json!({"since": LONG_AGO}))
            .status;
        assert!((400..500).contains(&status), "{bulk} answered {status}");
    }
    subscription.receiver().settles_at(5);
    assert_waited(&subscription.receiver().requests(), &[0.1, 0.2, 0.4, 1.0]);
}

#[test]
fn cx_09_attempts_carry_the_records_ids_and_the_same_bytes() {
    let workspace = Workspace::casexchange(json!({"retrySeconds": [1.1]}));
    let subscriptions = [(); 2].map(|()| Subscription::new(&workspace, [500, 200]));
    let time = "2026-09-03T14:12:09.612Z";
    let event = workspace
        .publish_event(json!({"type": "note.created", "occurredAt": time, "data": {"a": 1}}));
    let envelope = format!(
        r#"{{"schemaVersion":1,"event":"note.created","eventId":"{event}","occurredAt":"{time}","data":{{"a":1}}}}"#
    );

    let [first, second] = subscriptions.map(|subscription| {
        let record = subscription.wait_for(&event, "DELIVERED");
        assert_uuid(&record["id"]);
        assert_uuid(&record["eventId"]);
        for request in subscription.receiver().wait_for(2) {
            assert_eq!(request.header("x-casexchange-delivery"), record["id"]);
            assert_eq!(request.header("x-casexchange-event-id"), event);
            assert_eq!(request.header("x-casexchange-event"), "note.created");
            assert_eq!(request.text(), envelope);
        }
        record
    });
    assert_ne!(first["id"], second["id"]);
}

#[test]
fn cx_10_the_signature_is_an_hmac_under_the_whole_secret() {
    let workspace = Workspace::casexchange(json!({}));
    let subscription = Subscription::new(&workspace, 200);
    assert_matches("whsec_[0-9a-f]{64}", &subscription.webhook.secret);
    workspace.publish_event(json!({"type": "note.created", "data": "naïve 😀"}));
    assert_signed(
        &subscription.receiver().request(1),
        SIGNATURE,
        &subscription.webhook.secret,
    );
}

#[test]
fn cx_11_a_rotation_applies_to_deliveries_on_the_ladder() {
    let workspace = Workspace::casexchange(json!({"retrySeconds": [0.1]}));
    let gate = Gate::default();
    let subscription = Subscription::new(&workspace, Reply::status(500).behind(&gate));
    workspace.publish();
    assert_signed(
        &subscription.receiver().request(1),
        SIGNATURE,
        &subscription.webhook.secret,
    );

    let rotated = text(
        &subscription
            .view
            .post("/rotate-secret", Value::Null)
            .expect(200)["secret"],
    );
    assert_ne!(rotated, subscription.webhook.secret);
    gate.open();
    assert_signed(&subscription.receiver().request(2), SIGNATURE, &rotated);
}

#[test]
fn cx_20_deliveries_run_in_parallel_and_a_lost_answer_is_sent_again() {
    let workspace = Workspace::casexchange(json!({"retrySeconds": [0.1], "idleTimeoutMs": null}));
    let gate = Gate::default();
    let subscription = Subscription::new(&workspace, Reply::reset().behind(&gate));
    workspace.publish_many(7);
    subscription.receiver().settles_at(6);
    subscription.receiver().answer(200);
    gate.open();

    subscription.webhook.wait_for_count(7, "succeeded");
    assert_eq!(subscription.receiver().count(), 13);
    assert_eq!(subscription.receiver().peak_in_flight(), 6);
}

#[test]
fn cx_22_a_test_is_pending_at_first_and_climbs_the_ladder() {
    let workspace = Workspace::casexchange(json!({"retrySeconds": [0.1]}));
    let subscription = Subscription::new(&workspace, [500, 200]);
    let record = subscription.view.post("/test", Value::Null).expect(200);
    assert_fields(
        &record,
        json!({"status": "PENDING", "attempts": 0, "eventType": "webhook.test"}),
    );
    assert_uuid(&record["eventId"]);
    assert_eq!(
        subscription.wait_for(&text(&record["eventId"]), "DELIVERED")["attempts"],
        2
    );

    let requests = subscription.receiver().requests();
    let time = &requests[0].json()["timestamp"];
    assert_between(now() - seconds(time), 0.0, 120.0);
    let data = json!({"message": "This is a test webhook delivery", "subscriptionId": subscription.webhook.id});
    assert_eq!(
        requests[0].json(),
        json!({"event": "webhook.test", "timestamp": time, "data": data})
    );
    assert_eq!(requests[0].text(), requests[1].text());
}
