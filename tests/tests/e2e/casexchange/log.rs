//! The delivery log, its statuses and its retention.

use redial_tests::*;

use super::Subscription;
use crate::checks::*;

#[test]
fn cx_12_only_a_failed_record_has_a_next_retry() {
    let policy =
        json!({"retrySeconds": [0.1, 3600], "webhookConcurrency": 1, "idleTimeoutMs": null});
    let workspace = Workspace::casexchange(policy);
    let gate = Gate::default();
    let subscription = Subscription::new(
        &workspace,
        [500.into(), Reply::status(500).behind(&gate), 200.into()],
    );
    let retrying = workspace.publish();
    subscription.receiver().wait_for(2);
    assert_fields(
        &subscription.record(&retrying),
        json!({"status": "IN_PROGRESS", "nextRetryAt": null}),
    );

    let queued = workspace.publish();
    assert_fields(
        &subscription.wait_for(&queued, "PENDING"),
        json!({"attempts": 0, "nextRetryAt": null, "lastError": null, "lastStatusCode": null}),
    );
    gate.open();
    assert_eq!(
        subscription.wait_for(&queued, "DELIVERED")["nextRetryAt"],
        Value::Null
    );
    assert!(seconds(&subscription.wait_for(&retrying, "FAILED")["nextRetryAt"]) > now() + 3000.0);
}

#[test]
fn cx_12_an_attempt_cut_off_by_a_restart_returns_to_pending() {
    let redial = Redial::start(&[]);
    let policy = json!({"retrySeconds": [], "idleTimeoutMs": null});
    let workspace = Workspace::on(&redial, json!({"profile": "casexchange", "policy": policy}));
    let gate = Gate::default();
    let subscription = Subscription::new(&workspace, Reply::status(200).behind(&gate));
    let events = workspace.publish_many(2);
    subscription.receiver().wait_for(2);

    // With room for one attempt, the other stays where the restart left it.
    workspace.set_policy(json!({"webhookConcurrency": 1}));
    redial.restart();
    subscription.receiver().wait_for(3);
    assert_eq!(
        sorted(column(&subscription.records(), "status")),
        ["IN_PROGRESS", "PENDING"]
    );

    gate.open();
    for event in events {
        assert_eq!(subscription.wait_for(&event, "DELIVERED")["attempts"], 1);
    }
}

#[test]
fn cx_13_the_pages_example_request_gets_its_fields_and_types() {
    let workspace = Workspace::casexchange(one_attempt());
    let subscription = Subscription::new(&workspace, [Reply::reset(), 200.into(), 503.into()]);
    subscription.wait_for(&workspace.publish(), "EXHAUSTED");
    subscription.wait_for(&workspace.publish(), "DELIVERED");
    workspace.set_policy(no_retry_soon());
    subscription.wait_for(&workspace.publish(), "FAILED");

    let path = format!(
        "/webhooks/{}/deliveries?page=1&limit=20",
        subscription.webhook.id
    );
    let page = workspace.key("read_only").get(&path).json;
    let record = |differences| {
        let common = json!({
            "id": "", "eventType": "", "eventId": "", "status": "", "attempts": 0, "lastStatusCode": 0,
            "lastError": "", "deliveredAt": null, "nextRetryAt": null, "createdAt": "",
        });
        merged(common, differences)
    };
    let pagination = json!({"page": 1, "limit": 20, "total": 3, "totalPages": 1});
    let example = json!({
        "data": [
            record(json!({"nextRetryAt": ""})),
            record(json!({"lastError": null, "deliveredAt": ""})),
            record(json!({"lastStatusCode": null})),
        ],
        "pagination": pagination,
        "meta": {"requestId": "", "timestamp": ""},
    });
    assert_same_shape(&page, &example);
    assert_eq!(page["pagination"], pagination);
    assert_matches("req_[0-9a-f]+", &text(&page["meta"]["requestId"]));
    assert_between(now() - seconds(&page["meta"]["timestamp"]), 0.0, 60.0);
}

#[test]
fn cx_13_the_log_pages_newest_first() {
    let workspace = Workspace::casexchange(json!({}));
    let subscription = Subscription::new(&workspace, 200);
    let mut events = workspace.publish_many(25);
    subscription.webhook.wait_for_count(25, "succeeded");
    events.reverse();

    for (query, range, page, limit, pages) in [
        ("", 0..20, 1, 20, 2),
        ("?page=2", 20..25, 2, 20, 2),
        ("?page=2&limit=7", 7..14, 2, 7, 4),
        ("?limit=100", 0..25, 1, 100, 1),
        ("?page=9", 0..0, 9, 20, 2),
    ] {
        let answer = subscription.view.get(&format!("/deliveries{query}"));
        assert_eq!(column(&answer.items(), "eventId"), events[range]);
        let pagination = json!({"page": page, "limit": limit, "total": 25, "totalPages": pages});
        assert_eq!(answer.json["pagination"], pagination);
    }
    for (query, field) in [
        ("limit=101", "limit"),
        ("limit=0", "limit"),
        ("page=0", "page"),
        ("page=x", "page"),
    ] {
        subscription
            .view
            .get(&format!("/deliveries?{query}"))
            .invalid(field);
    }
}

#[test]
fn cx_14_no_call_shows_a_payload() {
    let workspace = Workspace::casexchange(no_retry_soon());
    let subscription = Subscription::new(&workspace, 500);
    let event = workspace.publish_event(json!({"type": "note.created", "data": "privileged"}));
    let delivery = format!(
        "/deliveries/{}",
        text(&subscription.wait_for(&event, "FAILED")["id"])
    );

    for answer in [
        subscription.view.get("/deliveries"),
        subscription.webhook.get("/deliveries"),
        subscription.webhook.get(&delivery),
        subscription.webhook.get(&format!("{delivery}/attempts")),
        workspace.get("/v1/events"),
        workspace.get(&format!("/v1/events/{event}")),
    ] {
        assert!(
            answer.status < 500 && !answer.text.contains("privileged"),
            "{answer:?}"
        );
    }
}

/// No call shows a payload, so the size of the storage tells when one has gone.
#[test]
fn cx_21_delivered_payloads_exhausted_payloads_and_records_each_have_their_retention() {
    let workspace = Workspace::casexchange(one_attempt());
    let subscription = Subscription::new(&workspace, [200, 500]);
    let stored = || usage(&workspace, "storageBytes") / MIB as f64;
    for status in ["DELIVERED", "EXHAUSTED"] {
        let event =
            workspace.publish_event(json!({"type": "note.created", "body": "x".repeat(MIB)}));
        subscription.wait_for(&event, status);
    }
    let retain = |period: &str| workspace.set_policy(json!({"retention": {period: 1}}));

    let with_both = stored();
    retain("succeededPayloadSeconds");
    let with_one = wait_until(stored, |size| *size < with_both - 0.9);
    assert!(with_one >= 1.0, "the exhausted payload is still there");
    retain("exhaustedPayloadSeconds");
    wait_until(stored, |size| *size < 0.9);
    assert_eq!(subscription.records().len(), 2);
    retain("recordSeconds");
    wait_until(|| subscription.webhook.deliveries(), Vec::is_empty);
    assert_eq!(
        subscription.view.get("/deliveries").json["pagination"]["total"],
        0
    );
}
