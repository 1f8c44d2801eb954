//! Echo mode.

use redial_tests::*;

use super::{SIGNATURE, Subscription};
use crate::checks::*;

/// A subscription in echo mode, and a caller of its `echoUrl` that has no key.
fn echoing(workspace: &Workspace) -> (Subscription, Api) {
    let subscription = Subscription::new(workspace, 200);
    let url = text(
        &subscription
            .view
            .post("/echo/enable", Value::Null)
            .expect(200)["echoUrl"],
    );
    let path = url
        .strip_prefix(&workspace.redial.url())
        .expect("a URL of this server");
    let endpoint = workspace.redial.anonymous().under(path);
    (subscription, endpoint)
}

fn captures(subscription: &Subscription) -> Vec<Value> {
    subscription.view.get("/echo/captures?limit=100").items()
}

#[test]
fn cx_23_echo_mode_captures_deliveries_instead_of_sending_them() {
    let workspace = Workspace::casexchange(json!({}));
    let (subscription, _) = echoing(&workspace);
    let original = subscription.receiver().url();
    assert_fields(
        &subscription.view.get("").expect(200),
        json!({"isEchoActive": true, "originalUrl": original}),
    );

    let event = workspace.publish();
    let record = subscription.wait_for(&event, "DELIVERED");
    let capture = &captures(&subscription)[0];
    assert_uuid(&capture["id"]);
    assert_fields(
        capture,
        json!({"subscriptionId": subscription.webhook.id, "signatureValid": true}),
    );
    assert_eq!(capture["headers"]["x-casexchange-delivery"], record["id"]);
    assert_eq!(capture["body"]["eventId"], event);
    assert_between(now() - seconds(&capture["receivedAt"]), 0.0, 120.0);

    let details = &capture["signatureDetails"];
    let time = details["timestamp"]
        .to_string()
        .trim_matches('"')
        .parse()
        .unwrap();
    let signature = timestamped_signature(
        &subscription.webhook.secret,
        time,
        &text(&capture["rawBody"]),
    );
    assert_eq!(capture["headers"][SIGNATURE], signature);
    assert_fields(details, json!({"received": signature, "match": true}));
    assert_eq!(subscription.receiver().count(), 0);
}

#[test]
fn cx_23_turning_echo_off_deletes_the_captures_and_restores_the_url() {
    let workspace = Workspace::casexchange(json!({}));
    let (subscription, endpoint) = echoing(&workspace);
    subscription.wait_for(&workspace.publish(), "DELIVERED");

    let disabled = subscription.view.post("/echo/disable", Value::Null);
    assert_eq!(
        (disabled.status, disabled.json.get("data")),
        (200, Some(&Value::Null))
    );
    assert_fields(
        &subscription.view.get("").expect(200),
        json!({"isEchoActive": false, "originalUrl": null, "url": subscription.receiver().url()}),
    );
    subscription
        .view
        .get("/echo/captures")
        .refused(400, "echo_not_active");
    endpoint.send("POST", "", "{}").refused(404, "not_found");
    let event = workspace.publish();
    assert_eq!(subscription.receiver().request(1).event_id(), event);

    subscription
        .view
        .post("/echo/enable", Value::Null)
        .expect(200);
    assert!(captures(&subscription).is_empty());
}

#[test]
fn cx_23_the_newest_50_captures_are_kept() {
    let workspace = Workspace::casexchange(json!({}));
    let (subscription, endpoint) = echoing(&workspace);
    for n in 0..51 {
        endpoint.send("POST", "", n.to_string()).expect(200);
    }
    let newest: Vec<_> = (1..51).rev().map(|n| n.to_string()).collect();
    assert_eq!(column(&captures(&subscription), "rawBody"), newest);
}

#[test]
fn cx_23_a_body_over_16_kb_is_refused() {
    let workspace = Workspace::casexchange(no_retry_soon());
    let (subscription, endpoint) = echoing(&workspace);
    endpoint.send("POST", "", "x".repeat(16 * KIB)).expect(200);
    endpoint
        .send("POST", "", "x".repeat(16 * KIB + 1))
        .expect(413);

    let event =
        workspace.publish_event(json!({"type": "note.created", "data": "x".repeat(16 * KIB)}));
    assert_eq!(
        subscription.wait_for(&event, "FAILED")["lastError"],
        "HTTP 413"
    );
    assert_eq!(captures(&subscription).len(), 1);
}

#[test]
fn a_capture_is_valid_under_the_present_or_the_previous_secret() {
    let workspace = Workspace::casexchange(json!({}));
    let (subscription, endpoint) = echoing(&workspace);
    let rotated = subscription.webhook.rotate(json!({}));
    for (secret, valid) in [
        (rotated.as_str(), true),
        (&subscription.webhook.secret, true),
        ("whsec_other", false),
    ] {
        let signature = timestamped_signature(secret, now() as i64, "{}");
        endpoint
            .with_header("X-CaseXchange-Signature", &signature)
            .send("POST", "", "{}")
            .expect(200);
        assert_eq!(captures(&subscription)[0]["signatureValid"], valid);
    }
}

#[test]
fn echo_mode_keeps_its_url_and_needs_an_active_subscription() {
    let workspace = Workspace::casexchange(json!({}));
    let subscription = Subscription::new(&workspace, 200);
    let enable = || subscription.view.post("/echo/enable", Value::Null);
    subscription.set_active(false).expect(200);
    enable().refused(400, "echo_requires_active");

    subscription.set_active(true).expect(200);
    let first = enable().expect(200);
    assert!(text(&first["echoUrl"]).contains(&text(&first["echoToken"])));
    assert_eq!(enable().expect(200), first);
    let new_url = json!({"url": workspace.receiver(200).url()});
    subscription
        .view
        .patch("", new_url)
        .refused(400, "echo_mode_active");
    subscription
        .view
        .patch("", json!({"description": "still allowed"}))
        .expect(200);
}
