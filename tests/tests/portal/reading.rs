//! What the pages say about health, deliveries and notifications.

use redial_tests::*;

use crate::visitor::{Page, Visitor, between, exhausted, home, page_of};

#[test]
fn the_list_shows_each_webhooks_health() {
    let workspace =
        Workspace::standard(json!({"breaker": {"threshold": 2, "probeSeconds": [600]}}));
    let (healthy, down) = (workspace.webhook(200), workspace.webhook(503));
    workspace.publish_many(2);
    healthy.wait_for_count(2, "succeeded");
    down.wait_until("circuit", "open");
    let support = Visitor::enter(&workspace, "support");

    let list = support.get(&home(&workspace));
    let row = |webhook: &Webhook| between(&list.text, &webhook.id, "</li>");
    for (webhook, texts) in [
        (&healthy, ["Healthy", ">100%", "2 succeeded, 0 failed"]),
        (&down, ["2 waiting", ">0%", "0 succeeded, 2 failed"]),
    ] {
        assert!(
            texts.iter().all(|it| row(webhook).contains(it)),
            "{}",
            row(webhook)
        );
    }
    let week = support.get(&format!("{}?range=week", page_of(&workspace, &down)));
    week.shows(
        200,
        &["seems to be down", "last 7 days: 0 succeeded, 2 failed"],
    );
}

#[test]
fn deliveries_are_filtered_paged_and_found_by_event_id() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook([500, 200]);
    let (lost, delivery) = exhausted(&workspace, &webhook);
    let events = workspace.publish_many(21);
    let other = workspace.publish_type("order.shipped");
    webhook.wait_for_count(22, "succeeded");
    let (visitor, path) = (
        Visitor::enter(&workspace, "support"),
        page_of(&workspace, &webhook),
    );

    let first = visitor.get(&format!("{path}?status=succeeded&eventType=invoice.paid"));
    first
        .shows(200, &[&events[20], &events[1]])
        .lacks(&[&events[0], &other]);
    let older = between(&first.text, r#"class="button older" href=""#, "#").replace("&amp;", "&");
    visitor
        .get(&older)
        .shows(200, &[&events[0], "Newest"])
        .lacks(&[&events[1], &lost, "Older"]);
    for address in [
        format!("{path}?status=exhausted"),
        format!("{path}?eventId=+{lost}+"),
        format!("{}/search?eventId={lost}", home(&workspace)),
    ] {
        visitor
            .get(&address)
            .shows(200, &[&delivery])
            .lacks(&[&other]);
    }
    visitor
        .get(&format!("{path}?eventId=none"))
        .shows(200, &["No deliveries match"]);
}

#[test]
fn a_failed_delivery_says_why_what_to_do_and_when_it_is_tried_again() {
    let workspace = Workspace::standard(json!({"retrySeconds": [7200], "jitter": 0}));
    let webhook = workspace.webhook(Reply::status(401).body("bad signature"));
    let body = r#"{"type":"invoice.paid","data":{"z":9007199254740993,"a":1.10}}"#;
    let event = text(&workspace.send("POST", "/v1/events", body).expect(202)["id"]);
    let id = text(&webhook.wait_for(&event, "failed")["id"]);
    let path = format!("{}/deliveries/{id}", page_of(&workspace, &webhook));
    let texts = [
        "Your endpoint denied access (401)",
        "verifies the signature",
        "The next attempt is due in 2 hours",
        "bad signature",
        "9007199254740993,\n  &quot;a&quot;: 1.10",
    ];
    Visitor::enter(&workspace, "admin")
        .get(&path)
        .shows(200, &texts);
}

#[test]
fn a_notification_names_the_host_and_the_reason() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook(410);
    let visitor = Visitor::enter(&workspace, "support");
    let path = format!("{}/notifications", home(&workspace));
    visitor.get(&path).shows(200, &["Nothing to report"]);
    workspace.publish();
    let page = wait_until(
        || visitor.get(&path),
        |page| page.text.contains(&webhook.id),
    );
    page.shows(200, &["127.0.0.1 was turned off", "410 Gone"]);
}
