//! The forms have the effect that the API's calls have.

use redial_tests::*;

use crate::visitor::{Page, Visitor, between, exhausted, home, page_of};

fn shown_secret(page: &Answer) -> String {
    format!("whsec_{}", between(&page.text, "whsec_", "<"))
}

#[test]
fn a_webhook_is_added_edited_and_deleted() {
    let workspace = Workspace::standard(json!({}));
    workspace.publish_type("order.shipped");
    let (admin, receiver) = (Visitor::enter(&workspace, "admin"), workspace.receiver(200));
    let (new, url) = (format!("{}/webhooks/new", home(&workspace)), receiver.url());
    admin
        .get(&new)
        .shows(200, &[r#"name="type" value="order.shipped""#]);

    let fields = [
        ("url", url.as_str()),
        ("description", "Café\r\nledger"),
        ("events", "chosen"),
        ("type", "order.shipped"),
        ("eventTypes", " invoice.*,\r\norder.shipped "),
        ("ratePerSecond", "5"),
        ("ordered", "on"),
        ("headers", "X-Api-Key: a:b\r\n\r\n"),
        ("filter", r#"{"/total": [42]}"#),
    ];
    admin
        .post(&new, &fields)
        .shows(200, &["The webhook was added.", "whsec_"]);
    let stored = || workspace.list("/v1/webhooks").remove(0);
    let expected = json!({
        "description": "Café\nledger", "eventTypes": ["order.shipped", "invoice.*"],
        "ratePerSecond": 5, "ordered": true, "filter": {"/total": [42]},
    });
    assert_fields(&stored(), expected);
    workspace.publish();
    assert_eq!(receiver.wait_for(1)[0].header("x-api-key"), "a:b");

    let path = format!("{}/webhooks/{}", home(&workspace), text(&stored()["id"]));
    let edit = format!("{path}/edit");
    admin
        .get(&edit)
        .shows(200, &["invoice.*", "/total"])
        .lacks(&["a:b"]);
    admin
        .post(&edit, &[("url", &url)])
        .shows(200, &["saved"])
        .lacks(&["whsec_"]);
    let expected = json!({
        "description": null, "eventTypes": ["*"], "ratePerSecond": null, "ordered": false, "filter": null,
    });
    assert_fields(&stored(), expected);
    assert_eq!(stored()["headerNames"].as_array().unwrap().len(), 1);
    let fields = [
        ("url", url.as_str()),
        ("removeHeaders", "on"),
        ("signing", "ed25519"),
    ];
    admin
        .post(&edit, &fields)
        .shows(200, &["whpk_"])
        .lacks(&["whsk_"]);
    assert_eq!(stored()["headerNames"], json!([]));

    admin
        .post(&format!("{path}/delete"), &[])
        .shows(200, &["was deleted", "No webhooks yet"]);
}

#[test]
fn a_refused_form_comes_back_with_its_fault_and_its_text() {
    let workspace = Workspace::standard(json!({}));
    let admin = Visitor::enter(&workspace, "admin");
    let url = workspace.receiver(200).url();
    for (name, value, marked) in [
        ("url", "http://127.0.0.2:9/", "url"),
        ("events", "chosen", "eventTypes"),
        ("ratePerSecond", "fast", "ratePerSecond"),
        ("headers", "Host: elsewhere", "headers"),
        ("filter", "{", "filter"),
    ] {
        let fields = [(name, value), ("url", &url), ("description", "Still here")];
        let fault = format!(r#"<div id="{marked}-note"><p class="fault">"#);
        admin
            .post(&format!("{}/webhooks/new", home(&workspace)), &fields)
            .shows(400, &[&fault, "Still here"]);
    }
    assert_eq!(workspace.list("/v1/webhooks"), Vec::<Value>::new());
}

#[test]
fn a_rotated_secret_signs_and_is_shown_once() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook(200);
    let (admin, path) = (
        Visitor::enter(&workspace, "admin"),
        page_of(&workspace, &webhook),
    );
    for (sent, (old_secret, signatures)) in [("keep", 2), ("end", 1)].into_iter().enumerate() {
        let secret =
            shown_secret(&admin.post(&format!("{path}/rotate"), &[("oldSecret", old_secret)]));
        admin.get(&path).lacks(&["whsec_"]);
        admin
            .post(&format!("{path}/test"), &[])
            .shows(200, &["webhook.test"]);
        let request = webhook.receiver.wait_for(sent + 1).remove(sent);
        let time = request.header("webhook-timestamp").parse().unwrap();
        let signer = standardwebhooks::Webhook::new(&secret).unwrap();
        let expected = signer.sign(
            request.header("webhook-id"),
            time,
            request.text().as_bytes(),
        );
        let given: Vec<_> = request.header("webhook-signature").split(' ').collect();
        assert_eq!(
            (given[0], given.len()),
            (expected.unwrap().as_str(), signatures)
        );
    }
}

#[test]
fn a_notice_is_of_no_use_to_another_session() {
    let workspace = Workspace::standard(json!({}));
    let path = page_of(&workspace, &workspace.webhook(200));
    let [admin, support] = ["admin", "support"].map(|role| Visitor::enter(&workspace, role));
    let body = format!("formToken={}", admin.form_token.borrow());
    let rotated = admin.request("POST", &format!("{path}/rotate"), &body);
    let notice = between(rotated.header("set-cookie"), "", ";");
    assert!(!notice.contains("whsec_"));
    let cookies = format!("{notice}; {}", support.cookies(&path));
    support
        .api
        .with_header("cookie", &cookies)
        .get(&path)
        .shows(200, &[])
        .lacks(&["whsec_"]);
    admin.get(&path).shows(200, &["whsec_"]);
}

#[test]
fn pausing_holds_and_resuming_delivers() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook(200);
    let (admin, path) = (
        Visitor::enter(&workspace, "admin"),
        page_of(&workspace, &webhook),
    );
    admin
        .post(&format!("{path}/pause"), &[])
        .shows(200, &["Resume"]);
    let event = workspace.publish();
    let id = text(&webhook.wait_for(&event, "held")["id"]);
    admin
        .get(&format!("{path}/deliveries/{id}"))
        .shows(200, &["until the webhook is resumed"]);
    admin
        .post(&format!("{path}/activate"), &[])
        .shows(200, &["Pause"]);
    webhook.wait_for(&event, "succeeded");
}

#[test]
fn recovery_sends_what_ended_since_the_time_given() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook([500, 200]);
    let (event, _) = exhausted(&workspace, &webhook);
    let admin = Visitor::enter(&workspace, "admin");
    let recover = format!("{}/recover", page_of(&workspace, &webhook));
    let yesterday = between(
        &admin.get(&recover).text,
        r#"name="since" required value=""#,
        "\"",
    );

    admin
        .post(&recover, &[("since", "soon")])
        .shows(400, &["give a date and a time"]);
    admin
        .post(&recover, &[("since", "2999-01-01T00:00")])
        .shows(200, &["nothing to send again"]);
    admin
        .post(&recover, &[("since", &yesterday)])
        .shows(200, &["1 delivery is being sent again"]);
    webhook.wait_for(&event, "succeeded");
    admin
        .post(&recover, &[("since", &yesterday), ("which", "all")])
        .expect(200);
    webhook.wait_for_count(2, "succeeded");
}

#[test]
fn casexchange_has_no_payload_pause_event_types_retry_or_recovery() {
    let workspace = Workspace::casexchange(json!({}));
    let webhook = workspace.webhook(500);
    let (_, delivery) = exhausted(&workspace, &webhook);
    let (admin, path) = (
        Visitor::enter(&workspace, "admin"),
        page_of(&workspace, &webhook),
    );

    admin
        .get(&path)
        .shows(200, &["Turn off"])
        .lacks(&["Pause", "Recover"]);
    admin
        .get(&format!("{path}/edit"))
        .shows(200, &[])
        .lacks(&["Events to send", "Advanced"]);
    let page = admin.get(&delivery);
    page.shows(200, &["had an error (500)", "will not be sent again"])
        .lacks(&["total", "Payload", "Retry"]);
    admin
        .get(&format!("{delivery}/payload"))
        .shows(400, &[])
        .lacks(&["total"]);
    admin.post(&format!("{delivery}/retry"), &[]).expect(409);
    admin.post(&format!("{path}/pause"), &[]).expect(400);
    admin
        .post(&format!("{path}/recover"), &[("since", "2020-01-01T00:00")])
        .expect(400);

    let fields = [("url", &*webhook.receiver.url()), ("description", "Cases")];
    admin
        .post(&format!("{path}/edit"), &fields)
        .shows(200, &["Cases"]);
    admin
        .post(&format!("{path}/turn-off"), &[])
        .shows(200, &["Turn back on"])
        .lacks(&["Send test"]);
    assert_eq!(webhook.read()["status"], "disabled");
}
