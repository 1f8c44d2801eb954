//! Webhooks, tests and the reading of deliveries.

use redial_tests::*;

use crate::checks::*;

#[test]
fn a_webhook_is_created_read_changed_and_deleted() {
    let workspace = Workspace::standard(json!({}));
    let (customer, url) = (
        workspace.token(&["webhooks:manage"]),
        workspace.receiver(200).url(),
    );
    let created = customer
        .post("/v1/webhooks", json!({"url": url}))
        .expect(201);
    let path = format!("/v1/webhooks/{}", text(&created["id"]));

    let read = customer.get(&path).expect(200);
    assert_fields(
        &read,
        json!({
            "url": url, "eventTypes": ["*"], "description": null, "status": "active", "circuit": "closed",
            "consecutiveFailures": 0, "disabledAt": null, "requiredScopes": [],
        }),
    );
    assert_eq!(read.get("secret"), None);
    assert_eq!(customer.list("/v1/webhooks"), [read]);

    pause(0.01);
    let change = json!({"url": format!("{url}?a=1"), "eventTypes": ["a.*"], "description": "<b>", "status": "paused"});
    let changed = customer.patch(&path, change.clone()).expect(200);
    assert_fields(&changed, change);
    assert_eq!(
        (changed.get("secret"), &changed["createdAt"]),
        (None, &created["createdAt"])
    );
    assert!(seconds(&changed["updatedAt"]) > seconds(&created["updatedAt"]));

    assert_eq!(customer.delete(&path).status, 204);
    customer.get(&path).refused(404, "not_found");
    customer.delete(&path).refused(404, "not_found");
    assert!(customer.list("/v1/webhooks").is_empty());
}

#[test]
fn a_bad_webhook_is_refused_by_field_and_not_stored() {
    let workspace = Workspace::standard(json!({}));
    let url = workspace.receiver(200).url();
    workspace.post("/v1/webhooks", json!({})).invalid("url");
    for (name, value) in [
        ("url", json!(5)),
        ("eventTypes", json!([])),
        ("eventTypes", json!(null)),
        ("eventTypes", json!("invoice.paid")),
        ("eventTypes", json!(["invoice paid"])),
        ("eventTypes", json!(["*.paid"])),
        ("signing", json!("rsa")),
        ("event_types", json!(["*"])),
    ] {
        workspace
            .post(
                "/v1/webhooks",
                merged(json!({"url": url}), json!({name: value})),
            )
            .invalid(name);
    }
    assert!(workspace.list("/v1/webhooks").is_empty());

    let webhook = workspace.webhook(200);
    webhook
        .patch("", json!({"description": "new", "status": "off"}))
        .invalid("status");
    webhook
        .patch("", json!({"eventTypes": null}))
        .invalid("eventTypes");
    assert_eq!(webhook.read()["description"], Value::Null);
}

#[test]
fn a_workspace_has_100_webhooks_which_list_newest_first() {
    let workspace = Workspace::on(&Redial::start(&[]), json!({}));
    let fields = json!({"url": workspace.receiver(200).url()});
    let create = || workspace.post("/v1/webhooks", fields.clone());
    let mut ids: Vec<_> = (0..100)
        .map(|_| text(&create().expect(201)["id"]))
        .collect();
    create().expect(400);

    ids.reverse();
    assert_eq!(column(&workspace.list("/v1/webhooks"), "id"), ids);
    let first = workspace.get("/v1/webhooks");
    assert_eq!(column(&first.items(), "id"), ids[..20]);
    let second = workspace.get(&format!(
        "/v1/webhooks?cursor={}",
        text(&first.json["meta"]["nextCursor"])
    ));
    assert_eq!(column(&second.items(), "id"), ids[20..40]);
}

#[test]
fn every_list_refuses_a_bad_limit_or_cursor() {
    let workspace = Workspace::standard(json!({}));
    let deliveries = format!("{}/deliveries", workspace.webhook(200).path());
    for list in [
        "/v1/workspaces",
        "/v1/tokens",
        "/v1/webhooks",
        "/v1/events",
        "/v1/notifications",
        &deliveries,
    ] {
        for limit in ["0", "101", "-1", "ten"] {
            workspace
                .get(&format!("{list}?limit={limit}"))
                .invalid("limit");
        }
        workspace
            .get(&format!("{list}?cursor=%27%20OR%201"))
            .invalid("cursor");
    }
}

#[test]
fn event_types_match_exactly_by_prefix_at_any_depth_or_all() {
    let workspace = Workspace::standard(json!({}));
    let types = [
        "invoice.paid",
        "invoice.line.added",
        "invoices.paid",
        "invoice.paid_late",
        "visit.completed",
    ];
    let cases: [(Value, &[usize]); 4] = [
        (json!(["invoice.paid"]), &[0]),
        (json!(["invoice.*"]), &[0, 1, 3]),
        (
            json!(["invoice.line.*", "visit.completed", "visit.*"]),
            &[1, 4],
        ),
        (json!(["*"]), &[0, 1, 2, 3, 4]),
    ];
    let cases = cases.map(|(patterns, wanted)| {
        (
            workspace.webhook_with(200, json!({"eventTypes": patterns})),
            wanted,
        )
    });
    for event_type in types {
        workspace.publish_type(event_type);
    }
    for (webhook, wanted) in cases {
        webhook.wait_for_count(wanted.len(), "succeeded");
        let wanted: Vec<_> = wanted.iter().rev().map(|&n| types[n]).collect();
        assert_eq!(column(&webhook.deliveries(), "eventType"), wanted);
    }
}

#[test]
fn family_scopes_guard_creating_changing_recovering_and_payloads() {
    let workspace = Workspace::standard(json!({}));
    workspace.update(json!({"familyScopes": {"invoice": "invoices:read", "visit": "visits:read"}}));
    let url = workspace.receiver(200).url();
    let accountant = workspace.token(&["webhooks:manage", "invoices:read"]);
    let outsider = workspace.token(&["webhooks:manage", "visits:read"]);
    let create = |types| accountant.post("/v1/webhooks", json!({"url": url, "eventTypes": types}));

    create(["*"]).refused(403, "insufficient_scope");
    assert_eq!(
        create(["note.added"]).expect(201)["requiredScopes"],
        json!([])
    );
    let created = create(["invoice.*"]).expect(201);
    assert_eq!(created["requiredScopes"], json!(["invoices:read"]));

    let path = format!("/v1/webhooks/{}", text(&created["id"]));
    let event = format!("/v1/events/{}", workspace.publish());
    for refused in [
        accountant.patch(&path, json!({"eventTypes": ["visit.*"]})),
        outsider.patch(&path, json!({"eventTypes": ["visit.*"]})),
        outsider.patch(&path, json!({"url": format!("{url}/mine")})),
        outsider.post(&format!("{path}/recover"), json!({"since": LONG_AGO})),
        outsider.post(&format!("{path}/replay"), json!({"since": LONG_AGO})),
    ] {
        refused.refused(403, "insufficient_scope");
    }
    assert!(accountant.get(&event).text.contains("total"));
    assert!(
        !outsider.get(&event).text.contains("total")
            && !outsider.get("/v1/events").text.contains("total")
    );
}

#[test]
fn a_test_is_one_signed_attempt_even_to_a_paused_or_disabled_webhook() {
    let workspace = Workspace::standard(json!({"retrySeconds": [0.1]}));
    let webhook = workspace.webhook_with([200, 200, 500], json!({"eventTypes": ["invoice.paid"]}));
    for (status, outcome) in [
        ("paused", "succeeded"),
        ("disabled", "succeeded"),
        ("active", "exhausted"),
    ] {
        webhook.set_status(status);
        let delivery = webhook.wait_for(&webhook.test(), outcome);
        assert_fields(
            &delivery,
            json!({"eventType": "webhook.test", "attempts": 1}),
        );
        assert_eq!(webhook.read()["status"], status);
    }
    webhook.receiver.settles_at(3);
    let request = webhook.receiver.request(1);
    assert_eq!(request.json()["type"], "webhook.test");
    assert!(stock_library_accepts(&request, &webhook.secret));
}

#[test]
fn a_delivery_is_found_by_id_event_or_type_and_lists_its_attempts() {
    let workspace = Workspace::standard(json!({"retrySeconds": [0.1, 0.1]}));
    let webhook = workspace.webhook([
        Reply::reset(),
        Reply::status(503).body("busy"),
        Reply::status(200).body("ok"),
    ]);
    let delivery = webhook.wait_for(&workspace.publish(), "succeeded");
    let other = webhook.wait_for(&workspace.publish_type("visit.completed"), "succeeded");

    assert_eq!(
        webhook
            .get(&format!("/deliveries/{}", text(&delivery["id"])))
            .expect(200),
        delivery
    );
    assert_eq!(
        webhook.list("/deliveries?eventType=visit.completed&status=succeeded"),
        [other]
    );
    for nothing in [
        "eventType=visit.completed&status=failed",
        "eventId=evt_unknown",
    ] {
        assert!(webhook.list(&format!("/deliveries?{nothing}")).is_empty());
    }
    let neighbour = workspace.webhook(200);
    neighbour
        .get(&format!("/deliveries/{}", text(&delivery["id"])))
        .refused(404, "not_found");

    let attempts = webhook.attempts(&delivery);
    assert_fields(
        &attempts[0],
        json!({"number": 1, "responseStatus": null, "error": "econnreset"}),
    );
    assert_fields(
        &attempts[1],
        json!({"number": 2, "responseStatus": 503, "error": "http_503", "responseExcerpt": "busy"}),
    );
    assert_fields(
        &attempts[2],
        json!({"number": 3, "responseStatus": 200, "error": null, "responseExcerpt": "ok"}),
    );
    assert!(seconds(&attempts[0]["startedAt"]) < seconds(&attempts[2]["startedAt"]));
}
