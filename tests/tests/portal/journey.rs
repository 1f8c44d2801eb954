//! A customer's whole way through the portal, in a real browser.

use redial_tests::*;

use crate::chromium::{Chromium, ENTER};
use crate::visitor::link;

#[test]
fn sc_42_from_an_empty_workspace_to_a_recovered_delivery_in_chromium() {
    let workspace = Workspace::standard(json!({"retrySeconds": [0.1]}));
    let receiver = workspace.receiver(Reply::status(503).body("<b>deploying</b>"));
    let browser = Chromium::start();

    // The admin arrives from another site, and adds an endpoint that turns out to be failing.
    let url = link(&workspace, "admin");
    browser.open(&format!(
        "data:text/html,<main><a href='{url}'>Webhook settings</a></main>"
    ));
    browser.click("Webhook settings");
    browser.wait_for("No webhooks yet");
    let styled = browser.run("return [getComputedStyle(document.body).margin, document.cookie]");
    assert_eq!(
        styled,
        json!(["0px", ""]),
        "the style applies, and scripts see no cookie"
    );
    browser.click("Add webhook");
    browser.click("Only the types that I choose");
    browser.fill("Add types", "invoice.*");
    browser.fill("Endpoint URL", &format!("{}{ENTER}", receiver.url()));
    assert!(
        browser
            .wait_for("The webhook was added.")
            .contains("whsec_")
    );
    let webhook_page = browser.url();
    let mut created = workspace.list("/v1/webhooks").remove(0);
    assert_eq!(created["eventTypes"], json!(["invoice.*"]));
    created["secret"] = json!("");
    let webhook = Webhook::new(&workspace, created, receiver);

    let events = workspace.publish_many(2);
    webhook.wait_for_count(2, "exhausted");
    browser.open(&webhook_page);
    assert!(
        !browser
            .wait_for("4 failed attempts in a row")
            .contains("whsec_")
    );
    browser.fill("Event id", &format!("{}{ENTER}", events[0]));
    wait_until(|| browser.url(), |url| url.contains(&events[0]));
    browser.click("invoice.paid");
    let shown = browser.wait_for("Retry now");
    assert!(
        shown.contains("Your server was unavailable (503)") && shown.contains("<b>deploying</b>")
    );
    let delivery_page = browser.url();

    // Support sees the same, without the button. A form made by hand is refused.
    browser.open(&link(&workspace, "support"));
    browser.open(&delivery_page);
    let shown = browser.wait_for("View only");
    assert!(shown.contains("Your server was unavailable (503)") && !shown.contains("Retry now"));
    browser.run(
        "const form = document.forms[0]; form.action = location.pathname + '/retry'; form.submit()",
    );
    browser.wait_for("You have view-only access");
    assert_fields(
        &webhook.delivery(&events[0]),
        json!({"status": "exhausted", "attempts": 2}),
    );

    // The endpoint is mended. The admin retries one delivery, and recovers the other.
    webhook.receiver.answer(200);
    browser.open(&link(&workspace, "admin"));
    browser.open(&delivery_page);
    browser.click("Retry now");
    browser.wait_for("after 3 attempts");
    browser.open(&webhook_page);
    browser.click("Recover");
    browser.click("Recover deliveries");
    browser.wait_for("1 delivery is being sent again.");
    webhook.wait_for_count(2, "succeeded");
    browser.open(&webhook_page);
    browser.wait_for("Healthy");
    assert_eq!(webhook.receiver.event_ids()[4..], events);

    let console = browser.console();
    assert!(
        console.contains("403") && !console.contains("Content Security Policy"),
        "{console}"
    );
}
