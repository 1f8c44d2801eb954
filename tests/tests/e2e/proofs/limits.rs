//! A full object, and Cloudflare's limits, which local runs do not enforce.

use redial_tests::*;

use crate::checks::*;

const CAP: usize = 4 * MIB;

fn with_small_objects() -> Workspace {
    Workspace::on(
        &Redial::start(&[("REDIAL_STORAGE_LIMIT_BYTES", &CAP.to_string())]),
        json!({}),
    )
}

fn bulky(event_type: &str) -> Value {
    json!({"type": event_type, "body": "x".repeat(100 * KIB)})
}

#[test]
fn near_the_storage_cap_the_oldest_finished_history_goes_first() {
    let workspace = with_small_objects();
    let webhook = workspace.webhook(200);
    let events: Vec<_> = (1..=120)
        .map(|number| {
            let event = workspace.publish_event(bulky("invoice.paid"));
            webhook.receiver.wait_for(number);
            event
        })
        .collect();

    let has_payload =
        |event: &str| workspace.get(&format!("/v1/events/{event}")).text.len() > 100 * KIB;
    assert!(!has_payload(&events[0]) && has_payload(&events[119]));
    assert!(usage(&workspace, "storageBytes") < 2.0 * CAP as f64);
}

#[test]
fn with_only_waiting_work_left_publishing_is_refused_and_nothing_is_lost() {
    let workspace = with_small_objects();
    let full = workspace.webhook_with(200, json!({"eventTypes": ["invoice.*"]}));
    let neighbour = workspace.webhook(200);
    full.set_status("paused");

    let mut stored = Vec::new();
    let refusal = loop {
        assert!(stored.len() < 200, "five times the cap was accepted");
        let answer = workspace.post("/v1/events", bulky("invoice.paid"));
        if answer.status != 202 {
            break answer;
        }
        stored.push(text(&answer.json["data"]["id"]));
        // The neighbour keeps up while the other webhook fills, and after it is full.
        neighbour.receiver.wait_for(stored.len());
    };
    refusal.refused(503, "storage_full");
    assert!(refusal.header("retry-after").parse::<u32>().unwrap() > 0);
    assert!(
        stored.len() > 20,
        "refused after only {} events",
        stored.len()
    );

    full.set_status("active");
    assert!(
        full.receiver
            .wait_for(stored.len())
            .iter()
            .all(|request| request.body.len() == 100 * KIB)
    );
    assert_eq!(sorted(full.receiver.event_ids()), sorted(stored));
    wait_until(
        || workspace.post("/v1/events", bulky("invoice.paid")).status,
        |status| *status == 202,
    );
}

#[test]
fn a_full_webhook_does_not_stop_the_events_of_its_neighbours() {
    let workspace = with_small_objects();
    let full = workspace.webhook_with(200, json!({"eventTypes": ["invoice.*"]}));
    let neighbour = workspace.webhook_with(200, json!({"eventTypes": ["visit.*"]}));
    full.set_status("paused");
    // More than its own object holds, so that some wait in the workspace's log.
    for _ in 0..45 {
        workspace.publish_event(bulky("invoice.paid"));
    }
    for number in 1..=100 {
        workspace.publish_event(bulky("visit.completed"));
        neighbour.receiver.wait_for(number);
    }
    full.set_status("active");
    full.receiver.settles_at(45);
}

#[test]
fn messages_rows_parameters_and_memory_stay_inside_the_platforms_limits() {
    let redial = Redial::start(&[("REDIAL_CONNECTION_LIMIT", "6")]);
    let three_days = json!({"retrySeconds": [259200], "breaker": {"threshold": 10000}});
    let workspace = Workspace::on(&redial, json!({"policy": three_days}));
    let failing = workspace.webhook_with(500, json!({"eventTypes": ["invoice.*"]}));
    let paused = workspace.webhook(200);
    paused.set_status("paused");
    workspace.publish_many(1000);
    let largest = json!({"type": "a.b", "body": "x".repeat(MIB - KIB)});
    for _ in 0..20 {
        workspace
            .post(
                "/v1/events/batch",
                json!({"events": [largest, largest, largest, largest]}),
            )
            .expect(202);
    }
    failing.receiver.wait_for(1000);
    paused.set_status("active");
    paused.receiver.wait_for(1080);

    let usage = workspace.get("/v1/usage").expect(200);
    println!("{usage}");
    for (counter, limit) in [
        ("peakQueueMessageBytes", 128_000),
        ("peakQueueDelaySeconds", 86_400),
        ("peakRowBytes", 2_000_000),
        ("peakBoundParameters", 100),
        ("peakConnections", 6),
        ("peakSubrequests", 10_000),
        // 80 MiB of payloads were waiting.
        ("memoryBytes", 64 * MIB),
    ] {
        assert!(
            (1.0..=limit as f64).contains(&number(&usage[counter])),
            "{counter} in {usage}"
        );
    }
    assert!(
        number(&usage["queueMessages"]) < 500.0,
        "one message stands for many deliveries: {usage}"
    );
}

#[test]
fn a_request_that_waits_for_a_connection_keeps_its_whole_time_limit() {
    let redial = Redial::start(&[("REDIAL_CONNECTION_LIMIT", "6")]);
    let policy = json!({"retrySeconds": [2], "totalTimeoutMs": 6000, "connectTimeoutMs": 1000});
    let workspace = Workspace::on(&redial, json!({"policy": policy}));
    let too_many = json!({"policy": {"webhookConcurrency": 7}});
    redial
        .admin()
        .patch(&workspace.path(), too_many)
        .invalid("webhookConcurrency");

    // Slow answers, their connection checks, record reads and Queue sends all compete.
    workspace.record_source(Reply::json(json!({})).after(0.3));
    let webhook = workspace.webhook([Reply::status(500), Reply::status(200).after(3.0)]);
    let events = vec![json!({"type": "a.b", "record": "a/1"}); 17];
    workspace
        .post("/v1/events/batch", json!({"events": events}))
        .expect(202);
    webhook.wait_for_count(17, "succeeded");
    assert_eq!(
        (webhook.receiver.count(), webhook.receiver.hang_ups()),
        (18, 0)
    );
    assert_between(usage(&workspace, "peakConnections"), 2.0, 6.0);
}

#[test]
fn a_long_drain_stays_inside_the_free_plans_50_subrequests() {
    let redial = Redial::start(&[
        ("REDIAL_CONNECTION_LIMIT", "6"),
        ("REDIAL_SUBREQUEST_LIMIT", "50"),
    ]);
    let workspace = Workspace::on(&redial, json!({}));
    let webhook = workspace.webhook(200);
    workspace.publish_many(1000);
    webhook.receiver.settles_at(1000);
    assert_between(usage(&workspace, "peakSubrequests"), 1.0, 50.0);
}

#[test]
fn a_call_reads_no_more_rows_after_a_long_history() {
    let redial = Redial::start(&[]);
    let workspace = Workspace::on(&redial, json!({"policy": one_attempt()}));
    let webhook = workspace.webhook([500, 200]);
    let oldest =
        text(&webhook.wait_for(&workspace.publish_type("visit.completed"), "exhausted")["eventId"]);
    let rows_read_after = |batches, size| {
        let before = webhook.receiver.count();
        for _ in 0..batches {
            workspace.publish_many(size);
        }
        webhook.receiver.settles_at(before + batches * size);
        webhook.get("/stats").expect(200);

        let start = usage(&workspace, "rowsRead");
        for query in [
            "",
            "?status=exhausted",
            "?eventType=visit.completed",
            &format!("?eventId={oldest}"),
        ] {
            assert!(
                !webhook
                    .get(&format!("/deliveries{query}"))
                    .items()
                    .is_empty()
            );
        }
        webhook.get("/stats").expect(200);
        workspace.get("/v1/events").expect(200);
        webhook.wait_for(&workspace.publish(), "succeeded");
        usage(&workspace, "rowsRead") - start
    };
    let (short, long) = (rows_read_after(1, 200), rows_read_after(5, 1000));
    assert!(
        long <= 2.0 * short + 100.0,
        "{short} rows read after 200 deliveries, {long} after 5,200"
    );
}

/// Where it cannot reach a receiver, Cloudflare answers in its place. Here the receiver plays that part.
#[test]
fn cloudflares_own_statuses_are_read_as_network_failures() {
    let workspace = Workspace::shortcut(no_retry_soon());
    let cases = [
        (521, "econnrefused"),
        (522, "connect_timeout"),
        (526, "tls_error"),
        (530, "unresolvable"),
        (502, "http_502"),
    ]
    .map(|(status, error)| {
        (
            workspace.webhook(Reply::status(status).header("server", "cloudflare")),
            error,
        )
    });
    let event = workspace.publish();
    for (webhook, error) in cases {
        assert_eq!(webhook.wait_for(&event, "failed")["lastError"], error);
    }
}
