//! Kinds of fault that other senders have shipped. Four more have their tests elsewhere: a starving
//! webhook (`rd_08`), a setting without effect (`api::policy`), a stall after a restart
//! (`proofs::wake_ups`) and two readings of one secret (`sw_02`).

use redial_tests::*;

use crate::checks::*;

fn quick_retry() -> Value {
    json!({"retrySeconds": [0.1]})
}

#[test]
fn json_is_never_decoded_and_encoded_again() {
    in_every_profile(quick_retry(), |workspace| {
        let webhook = workspace.webhook([500, 200]);
        let data = r#"{"z":1,"2":0, "a":9007199254740993,"f":1.10,"e":"\u00e9\/\ud800","z":1E400}"#;
        let event = format!(r#"{{"type":"a.b","data":{data}}}"#);
        workspace.send("POST", "/v1/events", &event).expect(202);
        webhook.receiver.wait_for(2);
        workspace
            .send(
                "POST",
                "/v1/events/batch",
                format!(r#"{{"events":[{event}]}}"#),
            )
            .expect(202);
        for request in webhook.receiver.wait_for(3) {
            assert!(
                request.text().ends_with(&format!(r#""data":{data}}}"#)),
                "{}",
                request.text()
            );
        }
    });
}

#[test]
fn a_nul_character_is_kept_whole() {
    const TEXT: &str = "before\u{0}after";
    let workspace = Workspace::standard(quick_retry());
    let answers = [500, 200, 500, 200].map(|status| Reply::status(status).body(TEXT));
    let webhook = workspace.webhook_with(answers, json!({"description": TEXT}));
    assert_eq!(workspace.update(json!({"name": TEXT}))["name"], TEXT);
    for field in ["data", "body"] {
        let event = workspace.publish_event(json!({"type": "a.b", field: TEXT}));
        assert!(
            text(&webhook.wait_for(&event, "succeeded")["lastResponseExcerpt"]).ends_with("after")
        );
        assert_eq!(
            workspace.get(&format!("/v1/events/{event}")).expect(200)[field],
            TEXT
        );
    }
    assert_eq!(webhook.receiver.request(2).json()["data"], TEXT);
    assert_eq!(webhook.receiver.request(4).text(), TEXT);
    assert_eq!(webhook.read()["description"], TEXT);
}

#[test]
fn a_raw_body_is_the_whole_signed_body() {
    let workspace = Workspace::standard(quick_retry());
    let webhook = workspace.webhook([500, 200]);
    let form = "application/x-www-form-urlencoded";
    workspace.publish_event(json!({"type": "a.b", "body": "a=1&b=2", "contentType": form}));
    for request in webhook.receiver.wait_for(2) {
        assert_eq!(
            (request.text(), request.header("content-type")),
            ("a=1&b=2", form)
        );
        assert!(stock_library_accepts(&request, &webhook.secret));
    }
}

#[test]
fn large_events_arrive_whole_on_a_retry_through_the_queue() {
    let workspace = Workspace::standard(json!({"retrySeconds": [1.5]}));
    let webhook = workspace.webhook(200);
    for length in [140_000, MIB - 16] {
        let data = "é😀ab".repeat(length / 8);
        webhook.receiver.answer([500, 200]);
        let event = workspace.publish_event(json!({"type": "a.b", "data": data}));
        assert_eq!(webhook.wait_for(&event, "succeeded")["attempts"], 2);
        assert!(
            webhook
                .receiver
                .requests()
                .iter()
                .rev()
                .take(2)
                .all(|request| request.json()["data"] == data)
        );
    }
}

#[test]
fn one_id_ten_times_at_once_makes_one_delivery() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook(200);
    at_once(10, |_| {
        workspace.publish_event(json!({"id": "same", "type": "a.b", "data": 1}))
    });
    webhook.receiver.settles_at(1);
    assert_eq!(webhook.deliveries().len(), 1);
}

#[test]
fn a_huge_answer_leaves_the_log_readable() {
    let workspace = Workspace::standard(no_retry_soon());
    let webhook = workspace
        .webhook([200, 500].map(|status| Reply::status(status).body("word ".repeat(200_000))));
    for (status, error) in [
        ("succeeded", Value::Null),
        ("failed", json!("response_truncated")),
    ] {
        let delivery = webhook.wait_for(&workspace.publish(), status);
        assert_fields(
            &delivery,
            json!({"lastError": error, "lastResponseExcerpt": "word ".repeat(100)}),
        );
    }
}

fn assert_redirects_fail(profile: &str, error_prefix: &str) {
    let workspace = Workspace::with_profile(profile, no_retry_soon());
    let target = workspace.receiver(200);
    let webhooks = [301, 302, 303, 307, 308].map(|status| {
        (
            status,
            workspace.webhook(Reply::status(status).header("location", &target.url())),
        )
    });
    let event = workspace.publish();
    for (status, webhook) in webhooks {
        let expected =
            json!({"lastError": format!("{error_prefix}{status}"), "lastResponseStatus": status});
        assert_fields(&webhook.wait_for(&event, "failed"), expected);
    }
    target.settles_at(0);
}

#[test]
fn sw_05_a_redirect_is_not_followed() {
    assert_redirects_fail("standard", "http_");
}

#[test]
fn sc_03_a_redirect_is_not_followed() {
    assert_redirects_fail("shortcut", "http_");
}

#[test]
fn cx_03_a_redirect_is_not_followed() {
    assert_redirects_fail("casexchange", "Redirect not allowed: ");
}

#[test]
fn a_receiver_that_is_down_then_up_is_logged_retried_and_reached() {
    in_every_profile(json!({"retrySeconds": [3, 3, 3, 3]}), |workspace| {
        let port = ClosedPort::default();
        let webhook = workspace.webhook_at(&port.url());
        let event = text(&fail_once(workspace, &webhook)["eventId"]);
        let receiver = port.open(200);
        let delivery = webhook.wait_for(&event, "succeeded");
        assert!(webhook.attempts(&delivery)[0]["error"].is_string());
        assert_eq!(receiver.event_ids(), [event]);
    });
}

#[test]
fn sending_ends_with_the_ladder_and_every_request_is_logged() {
    in_every_profile(json!({"retrySeconds": [0.1, 0.1, 0.1]}), |workspace| {
        let webhook = workspace.webhook(403);
        let delivery = webhook.wait_for(&workspace.publish(), "exhausted");
        webhook.receiver.settles_at(4);
        assert_eq!(webhook.attempts(&delivery).len(), 4);
    });
}

#[test]
fn recover_twice_at_once_sends_only_its_webhooks_deliveries_each_once() {
    let workspace = Workspace::standard(one_attempt());
    let webhooks = [(); 2].map(|()| workspace.webhook(500));
    let events = workspace.publish_many(5);
    for webhook in &webhooks {
        webhook.wait_for_count(5, "exhausted");
        webhook.receiver.answer(200);
    }
    let [recovered, bystander] = webhooks;
    at_once(2, |_| {
        recovered
            .post("/recover", json!({"since": LONG_AGO}))
            .expect(200)
    });

    recovered.receiver.settles_at(10);
    assert_eq!(
        sorted(recovered.receiver.event_ids().split_off(5)),
        sorted(events)
    );
    assert_eq!(bystander.receiver.count(), 5);
}

#[test]
fn masking_ignores_letter_case() {
    let workspace = Workspace::standard(no_retry_soon());
    let webhook =
        workspace.webhook(Reply::status(401).body("you sent AUTHORIZATION: bEaReR hunter2hunter2"));
    let excerpt = text(&fail_once(&workspace, &webhook)["lastResponseExcerpt"]);
    assert!(
        excerpt.starts_with("you sent") && !excerpt.contains("hunter2"),
        "{excerpt}"
    );
}

#[test]
fn retention_keeps_a_payload_that_a_paused_webhook_still_needs() {
    let retention =
        json!({"recordSeconds": 1, "succeededPayloadSeconds": 1, "exhaustedPayloadSeconds": 1});
    let workspace = Workspace::standard(json!({"retention": retention}));
    let (quick, paused) = (workspace.webhook(200), workspace.webhook(200));
    paused.set_status("paused");
    workspace.publish_event(json!({"type": "a.b", "data": "x".repeat(100 * KIB)}));
    let first = quick.receiver.request(1);
    wait_until(|| quick.deliveries(), Vec::is_empty);
    pause(2.0);

    paused.set_status("active");
    assert!(paused.receiver.request(1).body == first.body);
}
