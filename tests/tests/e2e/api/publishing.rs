//! Publishing: the three kinds of event, batches, idempotency and limits.

use redial_tests::*;

use crate::checks::*;

fn event(id: &str, data: Value) -> Value {
    json!({"id": id, "type": "invoice.paid", "data": data})
}

fn batch(workspace: &Workspace, events: &[Value]) -> Answer {
    workspace.post("/v1/events/batch", json!({"events": events}))
}

#[test]
fn data_may_be_any_json_and_a_body_may_be_empty() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook(200);
    for (n, data) in [json!(null), json!(false), json!(""), json!([])]
        .into_iter()
        .enumerate()
    {
        workspace.publish_event(json!({"type": "a.b", "data": data}));
        assert_eq!(
            webhook.receiver.request(n + 1).json().get("data"),
            Some(&data)
        );
    }
    workspace.publish_event(json!({"type": "a.b", "body": ""}));
    let empty = webhook.receiver.request(5);
    assert_eq!(
        (empty.text(), empty.header("content-type")),
        ("", "application/json")
    );
    assert!(stock_library_accepts(&empty, &webhook.secret));
}

#[test]
fn a_bad_event_is_refused_by_field_and_not_stored() {
    let workspace = Workspace::standard(json!({}));
    workspace.record_source(404);
    let refuse = |fields, cause| {
        workspace
            .post("/v1/events", merged(json!({"type": "a.b"}), fields))
            .invalid(cause)
    };

    workspace
        .post("/v1/events", json!({"data": 1}))
        .invalid("type");
    refuse(json!({}), "data");
    refuse(json!({"data": 1, "body": "1"}), "body");
    refuse(
        json!({"data": 1, "contentType": "text/plain"}),
        "contentType",
    );
    refuse(
        json!({"body": "1", "contentType": "text/plain\r\nX-Other: 1"}),
        "contentType",
    );
    refuse(json!({"body": {"a": 1}}), "body");
    refuse(json!({"data": 1, "occurredAt": "today"}), "occurredAt");
    refuse(json!({"data": 1, "payload": 1}), "payload");
    for event_type in ["", "a b", "a..b", ".a", "a.*", "a.b\n"] {
        refuse(json!({"type": event_type, "data": 1}), "type");
    }
    for id in ["", "a.b", "é", &"x".repeat(129)] {
        refuse(json!({"id": id, "data": 1}), "id");
    }
    for record in ["", "/a", "a/", "a//b", "a/../b", "./a", "a?b", "a%2fb"] {
        refuse(json!({"record": record}), "record");
    }
    assert!(workspace.list("/v1/events").is_empty());
    workspace.publish_event(event(&"x".repeat(128), json!(1)));
}

#[test]
fn a_repeated_id_makes_no_second_delivery_and_other_content_conflicts() {
    let (workspace, other) = (
        Workspace::standard(json!({})),
        Workspace::standard(json!({})),
    );
    let webhook = workspace.webhook(200);
    let first = event("first", json!(1));
    assert_eq!(workspace.publish_event(first.clone()), "first");
    webhook.wait_for("first", "succeeded");

    let second = event("second", json!(2));
    let stored = batch(&workspace, &[second.clone(), first.clone(), second]).expect(202);
    assert_eq!(
        column(stored.as_array().unwrap(), "id"),
        ["second", "first", "second"]
    );

    for conflicting in [
        event("first", json!(9)),
        merged(first, json!({"type": "invoice.voided"})),
    ] {
        workspace
            .post("/v1/events", conflicting.clone())
            .refused(409, "event_id_conflict");
        batch(&workspace, &[event("third", json!(3)), conflicting])
            .refused(409, "event_id_conflict");
    }
    batch(
        &workspace,
        &[event("fourth", json!(4)), event("fourth", json!(5))],
    )
    .refused(409, "event_id_conflict");
    other.publish_event(event("first", json!(9)));
    webhook.receiver.settles_at(2);
}

#[test]
fn an_id_is_remembered_past_retention_and_a_restart() {
    let redial = Redial::start(&[]);
    let retention =
        json!({"recordSeconds": 1, "succeededPayloadSeconds": 1, "exhaustedPayloadSeconds": 1});
    let workspace = Workspace::on(&redial, json!({"policy": {"retention": retention}}));
    let webhook = workspace.webhook(200);
    workspace.publish_event(event("once", json!(1)));
    webhook.receiver.wait_for(1);
    wait_until(|| webhook.deliveries(), Vec::is_empty);

    redial.restart();
    workspace.publish_event(event("once", json!(1)));
    workspace
        .post("/v1/events", event("once", json!(2)))
        .refused(409, "event_id_conflict");
    webhook.receiver.settles_at(1);
}

#[test]
fn one_invalid_event_refuses_its_batch_and_is_named_by_index() {
    let workspace = Workspace::standard(json!({}));
    let good = json!({"type": "a.b", "data": 1});
    for bad in [
        json!({"type": "a b", "data": 1}),
        json!({"type": "a.b", "data": 1, "extra": 1}),
        json!(7),
    ] {
        batch(&workspace, &[good.clone(), good.clone(), bad]).invalid("events[2]");
    }
    workspace
        .post("/v1/events/batch", json!({}))
        .invalid("events");
    assert!(workspace.list("/v1/events").is_empty());
}

#[test]
fn a_payload_has_1_mib_and_a_batch_1000_events_and_4_mib() {
    let workspace = Workspace::standard(json!({}));
    let sized = |length| json!({"type": "a.b", "body": "x".repeat(length)});
    for too_large in [
        sized(MIB + 1),
        json!({"type": "a.b", "data": "x".repeat(MIB - 1)}),
    ] {
        workspace
            .post("/v1/events", too_large)
            .refused(413, "payload_too_large");
    }
    batch(&workspace, &vec![sized(1); 1001]).refused(413, "payload_too_large");
    batch(&workspace, &vec![sized(MIB * 9 / 10); 5]).refused(413, "payload_too_large");
    assert!(workspace.list("/v1/events").is_empty());

    workspace.publish_event(sized(MIB));
    workspace.publish_event(json!({"type": "a.b", "data": "x".repeat(MIB - 2)}));
    // Escapes make this request six times as long as its payload.
    workspace.publish_event(json!({"type": "a.b", "body": "\u{1}".repeat(MIB)}));
    batch(&workspace, &vec![sized(1); 1000]).expect(202);
    batch(&workspace, &vec![sized(MIB - KIB); 4]).expect(202);
}

#[test]
fn a_record_is_read_with_the_sources_headers_and_carried_as_it_came() {
    let workspace = Workspace::shortcut(json!({}));
    let record = json!({"type": "invoice.paid", "record": "invoices/2026/a_b.c~7"});
    workspace
        .post("/v1/events", record.clone())
        .invalid("recordSource");

    let source = workspace.receiver(Reply::status(200).body(r#"{"z":1.10,"a":9007199254740993}"#));
    let shown = workspace.update(json!({
        "recordSource": {"url": source.url(), "headers": {"Authorization": "Bearer for-the-source"}},
        "familyScopes": {"invoice": "invoices:read"},
    }));
    assert!(!shown.to_string().contains("for-the-source"));
    let webhook = workspace.webhook(200);
    workspace.publish_event(record);

    assert!(
        webhook
            .receiver
            .request(1)
            .text()
            .ends_with(r#""data":{"z":1.10,"a":9007199254740993}}"#)
    );
    let read = source.request(1);
    assert_eq!(
        (read.method.as_str(), read.path.as_str()),
        ("GET", "/in/invoices/2026/a_b.c~7")
    );
    assert_eq!(read.header("authorization"), "Bearer for-the-source");
    assert_eq!(read.header("redial-workspace"), workspace.id);
    assert_eq!(read.header("redial-scopes"), "invoices:read");
}

#[test]
fn all_03_a_source_that_answers_anything_but_a_record_costs_no_attempt() {
    let elsewhere = Receiver::new(Reply::json(json!({})));
    let string_of = |length: usize| Reply::json(json!("x".repeat(length - 2)));
    let faults = [
        Reply::status(302).header("location", &elsewhere.url()),
        Reply::status(200).body("<html>"),
        Reply::status(201).body("{}"),
        Reply::status(403),
        Reply::status(200).endless(),
        Reply::reset(),
        string_of(MIB + 1),
    ];
    at_once(faults.len(), |n| {
        let workspace = Workspace::standard(one_attempt());
        let source = workspace.record_source([faults[n].clone(), string_of(MIB)]);
        let webhook = workspace.webhook(200);
        let event =
            workspace.publish_event(json!({"type": "invoice.paid", "record": "invoices/7"}));
        assert_eq!(webhook.wait_for(&event, "succeeded")["attempts"], 1);
        assert_eq!((source.count(), webhook.receiver.count()), (2, 1));
        assert_eq!(
            text(&webhook.receiver.request(1).json()["data"]).len(),
            MIB - 2
        );
    });
    assert_eq!(elsewhere.count(), 0);
}
