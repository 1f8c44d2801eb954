//! The circuit: opening, probing, closing and giving up.

use redial_tests::*;

use super::breaker;
use crate::checks::*;

/// A webhook whose first failure has opened its circuit, and the event that failed.
fn opened(policy: Value, script: impl Into<Script>) -> (Workspace, Webhook, String) {
    let workspace = Workspace::standard(policy);
    let webhook = workspace.webhook(script);
    let event = workspace.publish();
    webhook.wait_until("circuit", "open");
    (workspace, webhook, event)
}

#[test]
fn rd_01_the_10th_failure_opens_the_circuit_and_the_9th_does_not() {
    let workspace = Workspace::standard(merged(
        no_retry_soon(),
        json!({"breaker": {"probeSeconds": [3600]}}),
    ));
    let webhook = workspace.webhook(500);
    workspace.publish_many(9);
    webhook.wait_for_count(9, "failed");
    assert_fields(
        &webhook.read(),
        json!({"circuit": "closed", "consecutiveFailures": 9}),
    );

    workspace.publish();
    assert_eq!(webhook.wait_until("circuit", "open")["status"], "active");
    assert_eq!(
        webhook.wait_for(&workspace.publish(), "held")["attempts"],
        0
    );
    webhook.wait_for_count(11, "held");
    webhook.receiver.settles_at(10);
}

#[test]
fn rd_01_retried_and_recovered_deliveries_are_held_too() {
    let workspace = Workspace::standard(merged(breaker(2, 3600.0), one_attempt()));
    let webhook = workspace.webhook(500);
    workspace.publish_many(2);
    let exhausted = webhook.wait_for_count(2, "exhausted");

    assert_eq!(webhook.retry(&exhausted[0]).expect(200)["status"], "held");
    assert_eq!(
        webhook
            .post("/recover", json!({"since": LONG_AGO}))
            .expect(200)["count"],
        1
    );
    webhook.wait_for_count(2, "held");
    webhook.receiver.settles_at(2);
}

#[test]
fn rd_02_probes_go_one_at_a_time_at_growing_intervals_newest_first() {
    let breaker = json!({"threshold": 1, "probeSeconds": [5, 1, 2]});
    let (workspace, webhook, first) =
        opened(json!({"retrySeconds": [3600], "breaker": breaker}), 500);
    let mut events = workspace.publish_many(4);
    events.push(first);
    events.reverse();

    assert_waited(&webhook.receiver.wait_for(5), &[5.0, 1.0, 2.0, 2.0]);
    assert_eq!(webhook.receiver.event_ids(), events);
    assert_eq!(webhook.receiver.peak_in_flight(), 1);
}

#[test]
fn rd_02_without_an_untried_delivery_the_probe_is_the_one_due_longest() {
    let policy = merged(
        breaker(3, 4.0),
        json!({"retrySeconds": [2, 3600], "jitter": 0, "webhookConcurrency": 1}),
    );
    let workspace = Workspace::standard(policy);
    let webhook = workspace.webhook(Reply::status(500).after(0.05));
    let events = workspace.publish_many(3);
    assert_eq!(webhook.receiver.request(4).event_id(), events[0]);
    assert_eq!(webhook.receiver.request(5).event_id(), events[1]);
}

#[test]
fn rd_02_with_nothing_to_probe_the_next_event_goes_at_once() {
    let breaker = json!({"threshold": 1, "probeSeconds": [0.2, 3600]});
    let (workspace, webhook, _) = opened(json!({"retrySeconds": [3600], "breaker": breaker}), 500);
    webhook.receiver.settles_at(1);
    let event = workspace.publish();
    assert_eq!(webhook.receiver.request(2).event_id(), event);
}

#[test]
fn rd_02_an_ordered_webhook_probes_with_its_first() {
    let workspace = Workspace::standard(merged(
        breaker(1, 0.3),
        json!({"retrySeconds": [0.1, 0.1, 0.1]}),
    ));
    let webhook = workspace.webhook_with([500, 500, 500, 200], json!({"ordered": true}));
    let events = workspace.publish_many(3);
    webhook.wait_for_count(3, "succeeded");
    assert_eq!(
        webhook.receiver.event_ids(),
        [0, 0, 0, 0, 1, 2].map(|n| events[n].clone())
    );
}

#[test]
fn rd_03_an_outage_exhausts_nothing_in_a_busy_webhook() {
    let policy = merged(
        breaker(2, 0.5),
        json!({"retrySeconds": [0.1, 0.1], "webhookConcurrency": 1}),
    );
    let workspace = Workspace::standard(policy);
    let webhook = workspace.webhook([500, 500, 500, 500, 500, 500, 200]);
    workspace.publish_many(20);

    let attempts: f64 = webhook
        .wait_for_count(20, "succeeded")
        .iter()
        .map(|one| number(&one["attempts"]))
        .sum();
    assert_eq!((attempts, webhook.receiver.count()), (26.0, 26));
}

#[test]
fn rd_03_a_payload_that_is_always_rejected_ends_on_its_own_ladder() {
    let (_workspace, webhook, event) = opened(
        merged(breaker(1, 0.2), json!({"retrySeconds": [0.1, 1.5, 0.1]})),
        400,
    );
    assert_fields(
        &webhook.wait_for(&event, "exhausted"),
        json!({"attempts": 4, "lastError": "http_400"}),
    );
    assert_waited(&webhook.receiver.requests(), &[0.1, 1.4, 0.1]);
}

#[test]
fn rd_04_a_successful_probe_closes_the_circuit_and_the_backlog_drains() {
    let (workspace, webhook, _) = opened(
        breaker(1, 3.0),
        [Reply::status(500), Reply::status(200).after(0.1)],
    );
    workspace.publish_many(60);
    webhook.wait_for_count(61, "succeeded");
    assert_fields(
        &webhook.read(),
        json!({"circuit": "closed", "consecutiveFailures": 0}),
    );
    assert!(webhook.receiver.peak_in_flight() > 2);
}

#[test]
fn rd_04_setting_active_closes_the_circuit_but_a_retry_after_still_holds() {
    let workspace = Workspace::standard(breaker(2, 3600.0));
    let webhook = workspace.webhook([
        Reply::status(500).header("retry-after", "7200"),
        500.into(),
        200.into(),
    ]);
    let delayed = text(&fail_once(&workspace, &webhook)["eventId"]);
    let held = workspace.publish();
    webhook.wait_until("circuit", "open");

    assert_eq!(webhook.set_status("active")["circuit"], "closed");
    webhook.wait_for(&held, "succeeded");
    webhook.receiver.settles_at(3);
    assert_eq!(webhook.delivery(&delayed)["status"], "failed");
}

/// A policy that probes fast, with rungs to spare, and gives up after this time.
fn giving_up_after(seconds: f64) -> Value {
    let breaker = json!({"threshold": 1, "probeSeconds": [0.2], "disableAfterSeconds": seconds});
    json!({"retrySeconds": vec![0.1; 20], "breaker": breaker})
}

#[test]
fn rd_05_the_10th_failed_probe_disables_and_no_earlier_one() {
    let workspace = Workspace::standard(giving_up_after(0.1));
    let webhook = workspace.webhook(500);
    workspace.publish();
    webhook.wait_until("status", "disabled");
    webhook.receiver.settles_at(1 + 10);
}

#[test]
fn sw_12_a_webhook_that_keeps_failing_is_disabled_in_time_and_its_owner_told() {
    let started = now();
    let (workspace, webhook, _) = opened(giving_up_after(6.0), 500);
    workspace.publish_many(50);
    let disabled = webhook.wait_until("status", "disabled");
    assert!(seconds(&disabled["disabledAt"]) - started >= 6.0);
    webhook.wait_for_count(51, "exhausted");
    let notifications = wait_until(
        || workspace.list("/v1/notifications"),
        |all| !all.is_empty(),
    );
    assert_fields(
        &notifications[0],
        json!({"type": "webhook.disabled", "host": "127.0.0.1"}),
    );
}

#[test]
fn rd_05_a_suspension_stops_the_probes_and_the_clock() {
    let started = now();
    let (workspace, webhook, _) = opened(giving_up_after(8.0), 500);
    workspace.publish_many(100);
    workspace.update(json!({"suspended": true}));
    pause(0.5);
    let probes = webhook.receiver.count();
    pause(4.5);
    assert_eq!(webhook.receiver.count(), probes);

    workspace.update(json!({"suspended": false}));
    let disabled = webhook.wait_until("status", "disabled");
    assert!(seconds(&disabled["disabledAt"]) - started >= 8.0 + 5.0);
}

#[test]
fn rd_05_a_pause_stops_the_probes() {
    let (workspace, webhook, _) = opened(breaker(1, 0.2), 500);
    webhook.set_status("paused");
    workspace.publish_many(3);
    webhook.wait_for_count(4, "held");
    webhook.receiver.settles_at(1);
}

#[test]
fn rd_06_events_for_a_disabled_webhook_are_recorded_and_can_be_recovered() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook(200);
    webhook.set_status("disabled");
    let event = workspace.publish();
    assert_fields(
        &webhook.wait_for(&event, "exhausted"),
        json!({"lastError": "subscription_disabled", "attempts": 0}),
    );
    webhook
        .post("/recover", json!({"since": LONG_AGO}))
        .refused(409, "webhook_not_active");

    webhook.set_status("active");
    webhook.receiver.settles_at(0);
    assert_eq!(
        webhook
            .post("/recover", json!({"since": LONG_AGO}))
            .expect(200)["count"],
        1
    );
    assert_eq!(
        webhook.receiver.request(1).json()["data"],
        json!({"total": 42})
    );
}

#[test]
fn rd_08_200_events_for_a_webhook_that_hangs_delay_no_other() {
    let policy = json!({"totalTimeoutMs": 60000});
    let (workspace, elsewhere) = (Workspace::standard(policy), Workspace::standard(json!({})));
    let hanging = workspace.webhook(Reply::stall());
    workspace.publish_many(200);
    hanging.receiver.wait_for(6);

    for workspace in [&workspace, &elsewhere] {
        let healthy = workspace.webhook(200);
        healthy.wait_for(&workspace.publish(), "succeeded");
    }
    assert_eq!(
        (hanging.receiver.count(), hanging.receiver.hang_ups()),
        (6, 0)
    );
}
