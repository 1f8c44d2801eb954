//! What the operator sees: operational events, log lines and the OpenAPI file.

use redial_tests::*;

use super::breaker;
use crate::checks::*;

/// A server of its own, and a receiver for all events of its `operator` workspace.
fn watched() -> (std::sync::Arc<Redial>, Receiver) {
    let redial = Redial::start(&[]);
    let watcher = Receiver::new(200);
    redial
        .admin_in("operator")
        .post("/v1/webhooks", json!({"url": watcher.url()}))
        .expect(201);
    (redial, watcher)
}

#[test]
fn the_operator_hears_of_circuits_exhaustion_and_disabling() {
    let (redial, watcher) = watched();
    let workspace = Workspace::on(&redial, json!({"policy": breaker(1, 0.2)}));
    let webhook = workspace.webhook([500, 200]);
    let heard = |number, event_type: &str| {
        let envelope = watcher.request(number).json();
        assert_eq!(envelope["type"], event_type);
        let subject =
            json!({"workspaceId": workspace.id, "webhookId": webhook.id, "host": "127.0.0.1"});
        assert_fields(&envelope["data"], subject);
        envelope["data"].clone()
    };

    workspace.publish();
    heard(1, "webhook.circuit_opened");
    workspace.publish();
    heard(2, "webhook.circuit_closed");
    webhook.wait_for_count(2, "succeeded");

    workspace.set_policy(merged(breaker(100, 0.2), one_attempt()));
    webhook.receiver.answer(500);
    let exhausted = webhook.wait_for(&workspace.publish(), "exhausted");
    assert_eq!(
        heard(3, "delivery.exhausted")["delivery"]["id"],
        exhausted["id"]
    );

    // The deliveries that end with their webhook make no event of their own.
    workspace.set_policy(no_retry_soon());
    fail_once(&workspace, &webhook);
    webhook.receiver.answer(410);
    workspace.publish();
    assert!(heard(4, "webhook.disabled")["reason"].is_string());
    webhook.wait_for(&workspace.publish(), "exhausted");
    watcher.settles_at(4);
}

#[test]
fn failures_in_the_operator_workspace_make_no_events() {
    let (redial, watcher) = watched();
    watcher.answer(500);
    redial
        .admin()
        .patch("/v1/workspaces/operator", json!({"policy": one_attempt()}))
        .expect(200);
    let workspace = Workspace::on(
        &redial,
        json!({"profile": "casexchange", "policy": one_attempt()}),
    );
    workspace.webhook(500);
    workspace.publish();
    watcher.settles_at(1);
    assert_eq!(redial.admin_in("operator").list("/v1/events").len(), 1);
}

#[test]
fn each_attempt_logs_one_line_without_the_payload() {
    let workspace = Workspace::standard(json!({"retrySeconds": [0.1]}));
    let webhook = workspace.webhook([Reply::status(503).body("the receiver's words"), 200.into()]);
    let event =
        workspace.publish_event(json!({"type": "invoice.paid", "data": "the payload's words"}));
    let delivery = webhook.wait_for(&event, "succeeded");

    let lines = wait_until(
        || workspace.redial.logged_attempts(&webhook.id),
        |lines| lines.len() >= 2,
    );
    assert_eq!(lines.len(), 2);
    assert_fields(
        &lines[0],
        json!({"number": 1, "responseStatus": 503, "error": "http_503"}),
    );
    assert_fields(
        &lines[1],
        json!({"number": 2, "responseStatus": 200, "error": null}),
    );
    for line in lines {
        let ids =
            json!({"workspaceId": workspace.id, "deliveryId": delivery["id"], "eventId": event});
        assert_fields(&line, ids);
        assert!(
            line["durationMs"].is_number() && !line.to_string().contains("words"),
            "{line}"
        );
    }
}

#[test]
fn a_portal_link_points_at_this_server_in_every_profile() {
    in_every_profile(json!({}), |workspace| {
        let link = |role| workspace.post("/v1/portal-links", json!({"role": role}));
        let urls = ["admin", "support"].map(|role| text(&link(role).expect(201)["url"]));
        assert!(
            urls.iter()
                .all(|url| url.starts_with(&workspace.redial.url()))
        );
        assert_ne!(urls[0], urls[1]);
        link("owner").invalid("role");
    });
}
