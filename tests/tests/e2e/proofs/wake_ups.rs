//! What wakes a waiting delivery. After a restart these tests make no call until it has arrived.

use redial_tests::*;

use crate::checks::*;

/// What woke the retry of a delivery whose first attempt fails.
fn retry_woken_by(workspace: &Workspace) -> Value {
    let webhook = workspace.webhook([500, 200]);
    workspace.publish();
    assert_waited(&webhook.receiver.wait_for(2), &[8.0]);
    let lines = wait_until(
        || workspace.redial.logged_attempts(&webhook.id),
        |lines| lines.len() == 2,
    );
    lines[1]["wokenBy"].clone()
}

/// The rung is long enough for the workspace to have finished its own calls to the webhook.
fn one_rung() -> Value {
    json!({"policy": {"retrySeconds": [8], "jitter": 0}})
}

#[test]
fn a_retry_comes_through_the_queue() {
    let workspace = Workspace::on(&Redial::start(&[]), one_rung());
    assert_eq!(retry_woken_by(&workspace), "queue");
}

#[test]
fn a_retry_comes_by_the_alarm_when_its_message_is_lost() {
    let redial = Redial::launch(|launch| launch.lose_queue_messages = true);
    assert_eq!(retry_woken_by(&Workspace::on(&redial, one_rung())), "alarm");
}

#[test]
fn a_ladder_goes_on_after_a_restart() {
    let redial = Redial::start(&[]);
    let workspace = Workspace::on(
        &redial,
        json!({"policy": {"retrySeconds": [0.1, 6], "jitter": 0}}),
    );
    let webhook = workspace.webhook([500, 500, 200]);
    let event = workspace.publish();
    webhook.wait_for_attempts(&event, 2);
    redial.restart();

    assert_waited(&webhook.receiver.wait_for(3), &[0.1, 6.0]);
    assert_eq!(webhook.wait_for(&event, "succeeded")["attempts"], 3);
}

#[test]
fn events_answered_202_just_before_a_kill_arrive_in_every_profile() {
    let redial = Redial::start(&[]);
    let gate = Gate::default();
    let workspaces = PROFILES.map(|profile| Workspace::on(&redial, json!({"profile": profile})));
    let webhooks = workspaces
        .each_ref()
        .map(|workspace| workspace.webhook(Reply::status(200).behind(&gate)));
    let events = at_once(workspaces.len(), |n| workspaces[n].publish_many(20));
    redial.kill();
    let cut_off = webhooks.each_ref().map(|webhook| webhook.receiver.count());
    gate.open();
    redial.restart();

    for ((webhook, events), cut_off) in webhooks.iter().zip(events).zip(cut_off) {
        let arrived = || webhook.receiver.event_ids().split_off(cut_off);
        wait_until(arrived, |arrived| {
            events.iter().all(|event| arrived.contains(event))
        });
    }
}

#[test]
fn all_03_an_attempt_cut_off_by_a_restart_uses_no_rung_and_keeps_the_caps() {
    let redial = Redial::start(&[]);
    let policy = one_attempt();
    let workspace = Workspace::on(&redial, json!({"profile": "shortcut", "policy": policy}));
    let gate = Gate::default();
    let receiver = workspace.receiver(Reply::status(200).behind(&gate));
    let webhooks = [(); 6].map(|()| workspace.webhook_at(&receiver.url()));
    workspace.publish_many(3);
    receiver.settles_at(10);

    redial.kill();
    wait_until(|| receiver.hang_ups(), |count| *count == 10);
    redial.restart();
    let restarted = now();
    receiver.settles_at(20);
    assert_between(now() - restarted, 0.0, 31.0);
    gate.open();
    for webhook in webhooks {
        assert!(
            webhook
                .wait_for_count(3, "succeeded")
                .iter()
                .all(|delivery| delivery["attempts"] == 1)
        );
    }
    assert_eq!(receiver.peak_in_flight(), 10);
}

#[test]
fn an_open_circuit_is_probed_after_a_restart() {
    let redial = Redial::start(&[]);
    let policy = json!({"retrySeconds": [3600], "breaker": {"threshold": 1, "probeSeconds": [6]}});
    let workspace = Workspace::on(&redial, json!({"policy": policy}));
    let webhook = workspace.webhook([500, 200]);
    workspace.publish();
    webhook.wait_until("circuit", "open");
    workspace.publish_many(4);
    redial.restart();
    assert_waited(&webhook.receiver.wait_for(6)[..2], &[6.0]);
}
