//! What counts as delivered, the caps in flight, the ladder and the request.

use redial_tests::*;

use crate::checks::*;

#[test]
fn sc_01_any_2xx_is_success_after_one_post() {
    let workspace = Workspace::shortcut(json!({"retrySeconds": [0.1]}));
    let webhooks = [200, 201, 202, 204, 299].map(|status| {
        let body = if status == 204 {
            ""
        } else {
            r#"{"ok":false,"error":"failed"}"#
        };
        (status, workspace.webhook(Reply::status(status).body(body)))
    });
    let event = workspace.publish();
    for (status, webhook) in &webhooks {
        let delivery = webhook.wait_for(&event, "succeeded");
        assert_fields(
            &delivery,
            json!({"attempts": 1, "lastResponseStatus": status, "lastError": null, "nextAttemptAt": null}),
        );
        assert!(seconds(&delivery["deliveredAt"]) >= seconds(&delivery["createdAt"]));
        assert_eq!(webhook.receiver.request(1).method, "POST");
        assert_eq!(webhook.receiver.count(), 1);
    }
}

#[test]
fn sc_02_any_other_status_fails_with_its_number() {
    let workspace = Workspace::shortcut(no_retry_soon());
    let statuses = [300, 304, 400, 401, 404, 410, 429, 500, 503, 522, 599];
    let webhooks = statuses.map(|status| workspace.webhook(status));
    let event = workspace.publish();
    for (status, webhook) in statuses.iter().zip(&webhooks) {
        assert_fields(
            &webhook.wait_for(&event, "failed"),
            json!({"lastError": format!("http_{status}"), "lastResponseStatus": status, "deliveredAt": null}),
        );
        assert_eq!(webhook.read()["status"], "active");
    }
}

#[test]
fn sc_04_an_answer_that_is_not_whole_after_15_seconds_is_a_timeout() {
    let workspace = Workspace::shortcut(no_retry_soon());
    let silent = workspace.webhook(Reply::stall());
    let trickling = workspace.webhook(Reply::status(200).body("x".repeat(100)).trickle(1.0));
    let slow = workspace.webhook(Reply::status(200).after(11.0));
    let event = workspace.publish();

    slow.wait_for(&event, "succeeded");
    for webhook in [silent, trickling] {
        let delivery = webhook.wait_for(&event, "failed");
        assert_eq!(delivery["lastError"], "timeout");
        assert_gave_up_after(&webhook, &delivery, 15.0);
        wait_until(|| webhook.receiver.hang_ups(), |count| *count == 1);
    }
}

#[test]
fn sc_05_no_connection_in_5_seconds_is_a_connect_timeout() {
    let listener = FullBacklog::default();
    let workspace = Workspace::shortcut(no_retry_soon());
    let webhook = workspace.webhook_at(&listener.url());
    let delivery = fail_once(&workspace, &webhook);
    assert_eq!(delivery["lastError"], "connect_timeout");
    assert_gave_up_after(&webhook, &delivery, 5.0);
}

#[test]
fn sc_08_refused_and_dropped_connections_have_their_own_codes() {
    let closed = ClosedPort::default();
    let workspace = Workspace::shortcut(no_retry_soon());
    let refusing = workspace.webhook_at(&closed.url());
    let dropping = workspace.webhook(Reply::reset());
    let event = workspace.publish();
    for (webhook, code) in [(refusing, "econnrefused"), (dropping, "econnreset")] {
        assert_fields(
            &webhook.wait_for(&event, "failed"),
            json!({"lastError": code, "lastResponseStatus": null, "attempts": 1}),
        );
    }
}

#[test]
fn sc_09_reading_stops_after_64_kib() {
    let workspace = Workspace::shortcut(no_retry_soon());
    let sized = |status, length| Reply::status(status).body(vec![b'.'; length]);
    let cases = [
        (sized(500, 64 * KIB), json!("http_500")),
        (sized(500, 64 * KIB + 1), json!("response_truncated")),
        (sized(200, 64 * KIB + 1), Value::Null),
        (Reply::status(500).endless(), json!("response_truncated")),
        (Reply::status(200).endless(), Value::Null),
    ]
    .map(|(reply, error)| (workspace.webhook(reply), error));
    let event = workspace.publish();

    for (webhook, error) in &cases {
        let status = if error.is_null() {
            "succeeded"
        } else {
            "failed"
        };
        let delivery = webhook.wait_for_attempts(&event, 1);
        assert_fields(&delivery, json!({"status": status, "lastError": error}));
    }
    for (endless, _) in &cases[3..] {
        wait_until(|| endless.receiver.hang_ups(), |count| *count == 1);
    }
}

fn excerpt_of(answer: impl FnOnce(&Webhook) -> String) -> String {
    let workspace = Workspace::shortcut(no_retry_soon());
    let webhook = workspace.webhook(500);
    webhook
        .receiver
        .answer(Reply::status(500).body(answer(&webhook)));
    let delivery = fail_once(&workspace, &webhook);
    assert_eq!(
        webhook.attempts(&delivery)[0]["responseExcerpt"],
        delivery["lastResponseExcerpt"]
    );
    text(&delivery["lastResponseExcerpt"])
}

#[test]
fn sc_10_the_excerpt_is_the_first_500_characters() {
    assert_eq!(
        excerpt_of(|_| "é😀 ".repeat(200)),
        format!("{}é😀", "é😀 ".repeat(166))
    );
}

#[test]
fn sc_10_secrets_and_contact_details_are_redacted() {
    let excerpt = excerpt_of(|webhook| {
        format!(
            "order 17 rejected: secret {} sent by Bearer abc123def456ghi789, \
             {{\"api_key\":\"opensesame\"}}, mail someone@example.com or call +1 415 555 0132",
            webhook.secret
        )
    });
    assert!(excerpt.starts_with("order 17 rejected"), "{excerpt}");
    for hidden in ["whsec_", "abc123", "opensesame", "someone", "0132"] {
        assert!(!excerpt.contains(hidden), "{excerpt}");
    }
    assert_eq!(excerpt.matches("[redacted]").count(), 5, "{excerpt}");
}

#[test]
fn sc_10_redaction_comes_before_the_cut() {
    let lead = "so ".repeat(163);
    let excerpt = excerpt_of(|_| format!("{lead}a.very.long.name@example.com"));
    assert_eq!(excerpt, format!("{lead}[redacted]"));
}

/// Backs deliveries up behind one receiver, and returns the most that were in flight there.
fn peak_in_flight(policy: Value, webhooks: usize, expected: usize) -> usize {
    let workspace = Workspace::shortcut(merged(json!({"totalTimeoutMs": 60000}), policy));
    let gate = Gate::default();
    let receiver = workspace.receiver(Reply::status(200).after(0.05).behind(&gate));
    for _ in 0..webhooks {
        workspace.webhook_at(&receiver.url());
    }
    workspace.publish_many(5);
    receiver.settles_at(expected);
    gate.open();
    receiver.settles_at(5 * webhooks);
    receiver.peak_in_flight()
}

#[test]
fn sc_11_two_requests_are_in_flight_to_a_webhook() {
    assert_eq!(peak_in_flight(json!({}), 1, 2), 2);
}

#[test]
fn sc_12_ten_requests_are_in_flight_in_a_workspace() {
    assert_eq!(peak_in_flight(json!({}), 8, 10), 10);
    assert_eq!(
        peak_in_flight(json!({"workspaceConcurrency": null}), 8, 16),
        16
    );
}

#[test]
fn sc_11_tests_and_manual_retries_stay_within_the_cap() {
    let workspace = Workspace::shortcut(merged(no_retry_soon(), json!({"totalTimeoutMs": 60000})));
    let gate = Gate::default();
    let webhook = workspace.webhook([Reply::status(500), Reply::status(200).behind(&gate)]);
    let failed = fail_once(&workspace, &webhook);
    workspace.publish_many(2);
    webhook.receiver.wait_for(3);

    webhook.retry(&failed).expect(200);
    std::thread::scope(|scope| {
        scope.spawn(|| webhook.test());
        webhook.receiver.settles_at(3);
        gate.open();
    });
    webhook.wait_for_count(4, "succeeded");
    assert_eq!(webhook.receiver.peak_in_flight(), 2);
}

/// Manual retries climb the real ladder without waiting for it.
#[test]
fn sc_13_the_waits_are_1m_5m_30m_2h_and_12h() {
    let workspace = Workspace::shortcut(json!({}));
    let webhook = workspace.webhook(500);
    let event = workspace.publish();
    for (attempts, wait) in (1..).zip([60.0, 300.0, 1800.0, 7200.0, 43200.0]) {
        let delivery = webhook.wait_for_attempts(&event, attempts);
        assert_between(scheduled_wait(&webhook, &delivery), wait * 0.9, wait * 1.1);
        webhook.retry(&delivery).expect(200);
    }
    assert_eq!(webhook.wait_for(&event, "exhausted")["attempts"], 6);
}

#[test]
fn sc_13_a_wait_runs_from_the_failure_before_it() {
    let workspace = Workspace::shortcut(json!({"retrySeconds": [1, 2]}));
    let webhook = workspace.webhook(Reply::status(500).after(1.0));
    workspace.publish();
    assert_waited(&webhook.receiver.wait_for(3), &[2.0, 3.0]);
}

#[test]
fn sc_14_the_sixth_failure_exhausts_a_delivery() {
    let workspace = Workspace::shortcut(json!({"retrySeconds": [0.1, 0.1, 0.1, 0.1, 0.1]}));
    let failing = workspace.webhook(500);
    let just_in_time = workspace.webhook([500, 500, 500, 500, 500, 200]);
    let event = workspace.publish();

    assert_fields(
        &failing.wait_for(&event, "exhausted"),
        json!({"attempts": 6, "lastError": "http_500", "nextAttemptAt": null}),
    );
    assert_eq!(just_in_time.wait_for(&event, "succeeded")["attempts"], 6);
    failing.receiver.settles_at(6);
}

#[test]
fn sc_15_every_attempt_carries_the_ids_of_the_log() {
    let workspace = Workspace::shortcut(json!({"retrySeconds": [0.1, 0.1]}));
    let webhook = workspace.webhook(500);
    let delivery = webhook.wait_for(&workspace.publish(), "exhausted");
    for request in webhook.receiver.wait_for(3) {
        assert_eq!(request.header("shortcut-event-id"), delivery["eventId"]);
        assert_eq!(request.header("shortcut-delivery-id"), delivery["id"]);
    }
}

#[test]
fn sc_16_webhooks_share_the_event_id_and_not_the_delivery_id() {
    let workspace = Workspace::shortcut(json!({}));
    let receiver = workspace.receiver(200);
    workspace.webhook_at(&receiver.url());
    workspace.webhook_at(&receiver.url());
    let event = workspace.publish();

    let requests = receiver.wait_for(2);
    for request in &requests {
        assert_eq!(request.json()["id"], event);
        assert_eq!(request.header("shortcut-event-id"), event);
    }
    assert_ne!(
        requests[0].header("shortcut-delivery-id"),
        requests[1].header("shortcut-delivery-id")
    );
}

#[test]
fn sc_17_every_attempt_is_signed_afresh() {
    let workspace = Workspace::shortcut(json!({"retrySeconds": [1.5]}));
    let webhook = workspace.webhook([500, 200]);
    workspace.publish();
    let signed_at = |number| {
        assert_signed(
            &webhook.receiver.request(number),
            "shortcut-signature",
            &webhook.secret,
        )
    };
    assert!(signed_at(1) < signed_at(2));

    let rotated = webhook.rotate(json!({}));
    workspace.publish();
    assert_signed(&webhook.receiver.request(3), "shortcut-signature", &rotated);
}

#[test]
fn sc_18_every_attempt_carries_the_record_of_its_moment() {
    let workspace = Workspace::shortcut(json!({"retrySeconds": [0.1, 3600]}));
    let cacheable =
        |version| Reply::json(json!({"version": version})).header("cache-control", "max-age=600");
    workspace.record_source([1, 2, 3].map(cacheable));
    let webhook = workspace.webhook(500);
    let event = workspace.publish_event(json!({"type": "invoice.paid", "record": "invoices/7"}));
    webhook
        .retry(&webhook.wait_for_attempts(&event, 2))
        .expect(200);

    for (version, request) in (1..).zip(webhook.receiver.wait_for(3)) {
        assert_fields(
            &request.json(),
            json!({"id": event, "data": {"version": version}}),
        );
        assert_signed(&request, "shortcut-signature", &webhook.secret);
    }
}

#[test]
fn sc_19_a_late_or_lost_2xx_leads_to_another_attempt() {
    let workspace =
        Workspace::shortcut(json!({"retrySeconds": [0.1, 0.1], "totalTimeoutMs": 4000}));
    let webhook = workspace.webhook([Reply::status(200).after(12.0), Reply::reset(), 200.into()]);
    let event = workspace.publish();
    assert_eq!(webhook.wait_for(&event, "succeeded")["attempts"], 3);
    assert_eq!(webhook.receiver.event_ids(), [event.as_str(); 3]);
}
