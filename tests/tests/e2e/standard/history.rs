//! The event log, recover, replay and statistics.

use redial_tests::*;

use super::breaker;
use crate::checks::*;

/// Publishes events at distinct times.
fn publish_apart<const N: usize>(workspace: &Workspace) -> [String; N] {
    [(); N].map(|()| {
        pause(0.02);
        workspace.publish()
    })
}

#[test]
fn the_event_log_lists_newest_first_and_one_event_shows_payload_and_deliveries() {
    let workspace = Workspace::standard(no_retry_soon());
    let mut events = workspace.publish_many(120);
    let (healthy, failing) = (workspace.webhook(200), workspace.webhook(500));
    let with_data = workspace.publish();
    let deliveries = [
        healthy.wait_for(&with_data, "succeeded"),
        failing.wait_for(&with_data, "failed"),
    ];
    let raw = json!({"type": "form.sent", "body": "a=1", "contentType": "text/plain"});
    let with_body = workspace.publish_event(raw.clone());

    events.extend([with_data.clone(), with_body.clone()]);
    events.reverse();
    assert_eq!(column(&workspace.list("/v1/events"), "id"), events);

    let shown = workspace
        .get(&format!("/v1/events/{with_data}"))
        .expect(200);
    assert_fields(
        &shown,
        json!({"id": with_data, "type": "invoice.paid", "data": {"total": 42}}),
    );
    let listed = shown["deliveries"].as_array().unwrap();
    assert!(
        listed.len() == 2 && deliveries.iter().all(|delivery| listed.contains(delivery)),
        "{shown}"
    );
    assert_fields(
        &workspace
            .get(&format!("/v1/events/{with_body}"))
            .expect(200),
        raw,
    );
    workspace
        .get("/v1/events/evt_unknown")
        .refused(404, "not_found");
}

#[test]
fn recover_sends_the_exhausted_deliveries_of_a_span_on_a_new_ladder() {
    let workspace =
        Workspace::standard(json!({"retrySeconds": [0.1], "breaker": {"threshold": 100}}));
    let webhook = workspace.webhook(500);
    let [before, first] = publish_apart(&workspace);
    webhook.wait_for(&webhook.test(), "exhausted");
    let [second, after] = publish_apart(&workspace);
    webhook.wait_for_count(5, "exhausted");

    let created = |event: &str| webhook.delivery(event)["createdAt"].clone();
    let span = json!({"since": created(&first), "until": created(&after)});
    assert_eq!(webhook.post("/recover", span).expect(200)["count"], 2);
    for event in [first, second] {
        let delivery = webhook.wait_for_attempts(&event, 4);
        let numbers: Vec<_> = webhook
            .attempts(&delivery)
            .iter()
            .map(|one| number(&one["number"]))
            .collect();
        assert_eq!(numbers, [1.0, 2.0, 3.0, 4.0]);
    }
    webhook.receiver.settles_at(9 + 4);
    assert_eq!(webhook.delivery(&before)["attempts"], 2);
}

#[test]
fn a_span_needs_a_start_before_its_end() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook(200);
    for bulk in ["/recover", "/replay"] {
        webhook.post(bulk, json!({})).invalid("since");
        webhook
            .post(bulk, json!({"since": "yesterday"}))
            .invalid("since");
        webhook
            .post(
                bulk,
                json!({"since": "2021-01-01T00:00:00Z", "until": LONG_AGO}),
            )
            .invalid("until");
    }
}

#[test]
fn replay_makes_new_deliveries_of_matching_events_even_from_before_the_webhook() {
    let workspace = Workspace::standard(json!({}));
    let [_, older] = publish_apart(&workspace);
    workspace.publish_type("visit.completed");
    workspace.publish_event(json!({"type": "invoice.paid", "data": {"total": 1}}));
    let webhook = workspace.webhook_with(
        200,
        json!({"eventTypes": ["invoice.*"], "filter": {"/total": [42]}}),
    );
    let bystander = workspace.webhook(200);
    let [delivered, after] = publish_apart(&workspace);
    let original = webhook.wait_for_count(2, "succeeded").remove(1);

    let created = |event: &str| {
        workspace.get(&format!("/v1/events/{event}")).expect(200)["createdAt"].clone()
    };
    webhook
        .post(
            "/replay",
            json!({"since": created(&older), "until": created(&after)}),
        )
        .expect(200);
    webhook.receiver.settles_at(4);
    assert_eq!(
        sorted(webhook.receiver.event_ids().split_off(2)),
        sorted(vec![older, delivered.clone()])
    );
    assert_ne!(webhook.delivery(&delivered)["id"], original["id"]);
    assert_eq!(
        (webhook.deliveries().len(), bystander.receiver.count()),
        (4, 2)
    );

    webhook.set_status("paused");
    webhook
        .post("/replay", json!({"since": LONG_AGO}))
        .refused(409, "webhook_not_active");
}

#[test]
fn a_large_replay_and_recover_go_on_after_a_restart_and_wait_behind_an_open_circuit() {
    const EVENTS: usize = 2000;
    let redial = Redial::start(&[]);
    let workspace = Workspace::on(&redial, json!({"policy": breaker(1, 3600.0)}));
    let recovering = workspace.webhook([500, 200]);
    recovering.set_status("disabled");
    let mut events = [
        workspace.publish_many(EVENTS / 2),
        workspace.publish_many(EVENTS / 2),
    ]
    .concat();
    let wait_for_all = |webhook: &Webhook, status: &str| {
        wait_until(
            || webhook.get("/stats").expect(200),
            |stats| stats["counts"][status] == EVENTS + 1,
        );
    };
    recovering.set_status("active");
    events.push(workspace.publish());
    recovering.wait_until("circuit", "open");
    let replaying = workspace.webhook(200);

    let everything = json!({"since": LONG_AGO});
    assert_eq!(
        recovering.post("/recover", everything.clone()).expect(200)["count"],
        EVENTS
    );
    replaying.post("/replay", everything).expect(200);
    redial.restart();
    wait_for_all(&recovering, "held");
    assert_eq!(recovering.receiver.count(), 1);
    recovering.set_status("active");

    for webhook in [recovering, replaying] {
        wait_for_all(&webhook, "succeeded");
        let mut arrived = sorted(webhook.receiver.event_ids());
        arrived.dedup();
        assert_eq!(arrived, sorted(events.clone()));
    }
}

#[test]
fn statistics_count_deliveries_and_attempts_in_every_profile() {
    in_every_profile(one_attempt(), |workspace| {
        let webhook = workspace.webhook([500.into(), 500.into(), Reply::status(200).after(0.3)]);
        let stats = || webhook.get("/stats").expect(200);
        assert_fields(
            &stats(),
            json!({"oldestWaitingSeconds": null, "successRate": null}),
        );

        webhook.wait_for(&workspace.publish(), "exhausted");
        workspace.set_policy(no_retry_soon());
        let waiting = fail_once(workspace, &webhook);
        workspace.publish_many(2);
        webhook.wait_for_count(2, "succeeded");

        let stats = stats();
        assert_eq!(
            stats["counts"],
            json!({"pending": 0, "held": 0, "failed": 1, "succeeded": 2, "exhausted": 1})
        );
        assert_between(number(&stats["successRate"]), 0.5, 0.67);
        assert_between(
            number(&stats["oldestWaitingSeconds"]),
            0.0,
            now() - seconds(&waiting["createdAt"]) + 1.0,
        );
        let hours = stats["hours"].as_array().unwrap();
        let total = |field: &str| {
            hours
                .iter()
                .filter_map(|hour| hour[field].as_f64())
                .sum::<f64>()
        };
        assert_eq!((total("succeeded"), total("failed")), (2.0, 2.0));
        assert!(
            total("maxMs") >= 290.0 && total("averageMs") >= 140.0,
            "{stats}"
        );
    });
}
