//! The ALL rules, but for those about addresses.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use redial_tests::*;

use crate::checks::*;

#[test]
fn all_01_a_later_event_overtakes_one_that_waits() {
    in_every_profile(no_retry_soon(), |workspace| {
        let webhook = workspace.webhook([500, 200]);
        let earlier = fail_once(workspace, &webhook);
        webhook.wait_for(&workspace.publish(), "succeeded");
        assert_eq!(
            webhook.delivery(&text(&earlier["eventId"]))["status"],
            "failed"
        );
    });
}

#[test]
fn all_03_an_outage_of_the_record_source_is_not_the_receivers_failure() {
    let workspace = Workspace::shortcut(one_attempt());
    let source = workspace.record_source([Reply::status(503), Reply::json(json!({"id": 7}))]);
    let webhook = workspace.webhook(500);
    let event = workspace.publish_event(json!({"type": "invoice.paid", "record": "invoices/7"}));

    let delivery = webhook.wait_for(&event, "exhausted");
    assert_fields(&delivery, json!({"attempts": 1, "lastError": "http_500"}));
    assert_eq!(webhook.read()["consecutiveFailures"], 1);
    let reads = source.wait_for(2);
    assert_between(reads[1].seconds_after(&reads[0]), 0.0, 30.0);
}

#[test]
fn all_03_an_outage_of_the_resolver_is_not_the_receivers_failure() {
    let workspace = Workspace::standard(one_attempt());
    let dns = &workspace.redial.dns;
    let host = dns.add(Resolution::Outage);
    let webhook = workspace.webhook_at(&format!("https://{host}/in"));
    let at_creation = dns.lookups(&host);
    let event = workspace.publish();

    wait_until(|| dns.lookups(&host), |count| *count >= at_creation + 2);
    assert_fields(
        &webhook.delivery(&event),
        json!({"status": "pending", "attempts": 0}),
    );
    assert_eq!(webhook.read()["consecutiveFailures"], 0);

    webhook.update(json!({"url": webhook.receiver.url()}));
    assert_eq!(webhook.wait_for(&event, "succeeded")["attempts"], 1);
}

#[test]
fn all_04_a_retry_uses_the_url_headers_and_secret_of_its_moment() {
    let workspace = Workspace::standard(json!({"retrySeconds": [0.2]}));
    let gate = Gate::default();
    let old_headers = json!({"headers": {"X-Tenant": "old"}});
    let webhook = workspace.webhook_with(Reply::status(500).behind(&gate), old_headers);
    workspace.publish();
    assert_eq!(webhook.receiver.request(1).header("x-tenant"), "old");

    let moved = workspace.receiver(200);
    webhook.update(json!({"url": moved.url(), "headers": {"X-Tenant": "new"}}));
    let secret = webhook.rotate(json!({"overlapSeconds": 0}));
    gate.open();

    let retry = moved.request(1);
    assert_eq!(retry.header("x-tenant"), "new");
    assert!(stock_library_accepts(&retry, &secret));
    assert!(!stock_library_accepts(&retry, &webhook.secret));
}

#[test]
fn all_04_a_new_url_drops_a_retry_after() {
    let workspace = Workspace::standard(json!({"retrySeconds": [0.2]}));
    let webhook = workspace.webhook(Reply::status(429).header("retry-after", "3000"));
    let delayed = text(&fail_once(&workspace, &webhook)["eventId"]);

    webhook.update(json!({"url": workspace.receiver(200).url()}));
    webhook.wait_for(&delayed, "succeeded");
    webhook.wait_for(&workspace.publish(), "succeeded");
}

#[test]
fn all_04_a_new_url_is_probed_at_once_though_no_rung_is_due() {
    let breaker = json!({"threshold": 1, "probeSeconds": [3600]});
    let workspace = Workspace::standard(json!({"retrySeconds": [3600], "breaker": breaker}));
    let webhook = workspace.webhook(500);
    let event = workspace.publish();
    webhook.wait_until("circuit", "open");

    webhook.update(json!({"url": workspace.receiver(200).url()}));
    webhook.wait_for(&event, "succeeded");
    assert_eq!(webhook.read()["circuit"], "closed");
}

fn gzipped(status: u16, body: &[u8]) -> Reply {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(body).unwrap();
    Reply::status(status)
        .header("content-encoding", "gzip")
        .body(encoder.finish().unwrap())
}

#[test]
fn all_05_the_limit_on_an_answer_counts_after_decompression() {
    let workspace = Workspace::shortcut(no_retry_soon());
    let words = |length| {
        b"so "
            .iter()
            .copied()
            .cycle()
            .take(length)
            .collect::<Vec<_>>()
    };
    let within = workspace.webhook(gzipped(500, &words(64 * KIB)));
    let beyond = workspace.webhook(gzipped(500, &words(64 * KIB + 1)));
    let event = workspace.publish();

    let delivery = within.wait_for(&event, "failed");
    assert_eq!(delivery["lastError"], "http_500");
    assert!(text(&delivery["lastResponseExcerpt"]).starts_with("so so so"));
    assert_eq!(
        beyond.wait_for(&event, "failed")["lastError"],
        "response_truncated"
    );
}

#[test]
fn all_05_bytes_that_are_not_text_are_replaced_in_the_excerpt() {
    let workspace = Workspace::standard(no_retry_soon());
    let webhook = workspace.webhook(Reply::status(500).body(*b"before \xff after"));
    assert_eq!(
        fail_once(&workspace, &webhook)["lastResponseExcerpt"],
        "before \u{fffd} after"
    );
}

#[test]
fn all_05_a_body_that_cannot_be_decoded_leaves_a_2xx_a_success() {
    in_every_profile(one_attempt(), |workspace| {
        let mislabelled = Reply::status(200)
            .header("content-encoding", "gzip")
            .body("plain text");
        let webhook = workspace.webhook(mislabelled);
        assert_eq!(
            webhook.wait_for_attempts(&workspace.publish(), 1)["status"],
            "succeeded"
        );
    });
}

#[test]
fn all_06_retention_starts_at_the_final_status() {
    let retention =
        json!({"recordSeconds": 4, "succeededPayloadSeconds": 1, "exhaustedPayloadSeconds": 1});
    let workspace = Workspace::standard(json!({"retrySeconds": [3600], "retention": retention}));
    let webhook = workspace.webhook([500, 200]);
    let waiting = fail_once(&workspace, &webhook);
    let event = text(&waiting["eventId"]);

    // A younger delivery that is final goes, while the waiting one stays whole.
    let finished = workspace.publish();
    webhook.receiver.wait_for(2);
    wait_until(|| webhook.delivery(&finished), Value::is_null);
    let retried_at = now();
    webhook.retry(&waiting).expect(200);
    let requests = webhook.receiver.wait_for(3);
    assert_eq!(requests[2].text(), requests[0].text());

    wait_until(|| webhook.delivery(&event), Value::is_null);
    assert!(now() - retried_at >= 4.0);
}

#[test]
fn all_06_a_delivery_whose_payload_is_gone_cannot_be_retried() {
    let retention = json!({"succeededPayloadSeconds": 1, "exhaustedPayloadSeconds": 1});
    let workspace = Workspace::standard(json!({"retrySeconds": [], "retention": retention}));
    let webhook = workspace.webhook(500);
    let delivery = webhook.wait_for(&workspace.publish(), "exhausted");
    pause(4.0);
    webhook
        .retry(&delivery)
        .refused(409, "delivery_not_retryable");
}

#[test]
fn all_07_an_attempt_in_flight_finishes_and_no_other_starts() {
    let stops: [fn(&Webhook) -> Value; 3] = [
        |webhook| webhook.set_status("paused"),
        |webhook| webhook.set_status("disabled"),
        |webhook| webhook.delete("").expect(204),
    ];
    at_once(stops.len(), |n| {
        let workspace = Workspace::standard(json!({"webhookConcurrency": 1}));
        let gate = Gate::default();
        let webhook = workspace.webhook(Reply::status(200).behind(&gate));
        workspace.publish_many(5);
        let in_flight = webhook.receiver.request(1).event_id();

        stops[n](&webhook);
        pause(0.3);
        gate.open();
        webhook.receiver.settles_at(1);
        assert_eq!(webhook.receiver.hang_ups(), 0);
        if webhook.get("").status == 200 {
            webhook.wait_for(&in_flight, "succeeded");
        }
    });
}

#[test]
fn all_08_a_test_changes_neither_status_nor_circuit_nor_count() {
    let breaker = json!({"threshold": 1, "probeSeconds": [3600]});
    let workspace = Workspace::standard(json!({"retrySeconds": [3600], "breaker": breaker}));
    let webhook = workspace.webhook([410, 500, 200]);

    webhook.wait_for(&webhook.test(), "exhausted");
    let healthy = json!({"status": "active", "circuit": "closed", "consecutiveFailures": 0});
    assert_fields(&webhook.read(), healthy);

    workspace.publish();
    webhook.wait_until("circuit", "open");
    webhook.wait_for(&webhook.test(), "succeeded");
    assert_fields(
        &webhook.read(),
        json!({"circuit": "open", "consecutiveFailures": 1}),
    );
}

#[test]
fn all_08_in_casexchange_a_test_counts_toward_the_breaker() {
    let workspace =
        Workspace::casexchange(json!({"retrySeconds": [], "breaker": {"threshold": 1}}));
    let webhook = workspace.webhook(500);
    webhook.test();
    webhook.wait_until("status", "disabled");
}
