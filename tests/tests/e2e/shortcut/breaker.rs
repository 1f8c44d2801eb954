//! Turning a webhook off, and on again.

use redial_tests::*;

use crate::checks::*;

/// A webhook that its third failed attempt has just disabled.
fn tripped() -> (Workspace, Webhook) {
    let workspace = Workspace::shortcut(merged(
        no_retry_soon(),
        json!({"breaker": {"threshold": 3}}),
    ));
    let webhook = workspace.webhook(500);
    workspace.publish_many(3);
    webhook.wait_until("status", "disabled");
    (workspace, webhook)
}

#[test]
fn sc_20_the_50th_failed_attempt_in_a_row_disables_and_the_49th_does_not() {
    let workspace = Workspace::shortcut(json!({"retrySeconds": [0.1, 0.1, 0.1, 0.1, 0.1, 0.1]}));
    let webhook = workspace.webhook(500);
    workspace.publish_many(7);
    webhook.wait_for_count(7, "exhausted");
    assert_fields(
        &webhook.read(),
        json!({"consecutiveFailures": 49, "status": "active", "disabledAt": null}),
    );

    let before = now();
    workspace.publish();
    let disabled = webhook.wait_until("status", "disabled");
    assert_eq!(disabled["consecutiveFailures"], 50);
    assert_between(seconds(&disabled["disabledAt"]), before - 0.1, now());
    webhook.receiver.settles_at(50);
}

#[test]
fn sc_21_a_success_resets_the_count_and_tests_leave_it_alone() {
    let workspace = Workspace::shortcut(no_retry_soon());
    let webhook = workspace.webhook([500, 500, 200]);
    fail_once(&workspace, &webhook);
    for outcome in ["exhausted", "succeeded"] {
        webhook.wait_for(&webhook.test(), outcome);
        assert_eq!(webhook.read()["consecutiveFailures"], 1);
    }
    webhook.wait_for(&workspace.publish(), "succeeded");
    assert_eq!(webhook.read()["consecutiveFailures"], 0);
}

#[test]
fn sc_22_the_breaker_ends_the_waiting_deliveries() {
    let (_workspace, webhook) = tripped();
    for delivery in webhook.wait_for_count(3, "exhausted") {
        assert_fields(
            &delivery,
            json!({"lastError": "subscription_disabled", "nextAttemptAt": null}),
        );
    }
}

#[test]
fn sc_22_disabling_by_hand_ends_failed_and_held_deliveries() {
    let workspace = Workspace::shortcut(no_retry_soon());
    let (failing, paused) = (workspace.webhook(500), workspace.webhook(200));
    paused.set_status("paused");
    let event = workspace.publish();
    for (webhook, waiting) in [(failing, "failed"), (paused, "held")] {
        webhook.wait_for(&event, waiting);
        assert!(webhook.set_status("disabled")["disabledAt"].is_string());
        assert_eq!(
            webhook.wait_for(&event, "exhausted")["lastError"],
            "subscription_disabled"
        );
    }
    assert!(workspace.list("/v1/notifications").is_empty());
}

#[test]
fn sc_23_an_event_while_disabled_is_neither_kept_nor_sent() {
    let (workspace, webhook) = tripped();
    let missed = workspace.publish();
    webhook.receiver.answer(200);
    webhook.set_status("active");

    webhook.wait_for(&workspace.publish(), "succeeded");
    webhook.receiver.settles_at(4);
    assert_eq!(webhook.delivery(&missed), Value::Null);
}

#[test]
fn sc_24_the_breaker_leaves_one_notification_that_names_the_host() {
    let (workspace, webhook) = tripped();
    let customer = workspace.token(&["webhooks:read"]);
    let notifications = wait_until(|| customer.list("/v1/notifications"), |all| !all.is_empty());
    assert_eq!(notifications.len(), 1);
    assert_fields(
        &notifications[0],
        json!({"type": "webhook.disabled", "webhookId": webhook.id, "host": "127.0.0.1"}),
    );
    assert_between(now() - seconds(&notifications[0]["createdAt"]), 0.0, 120.0);
}

/// `wrangler dev` simulates the e-mail binding: it logs each message and the file that holds its text.
#[test]
fn sc_24_each_admin_gets_an_email_that_names_the_host() {
    let redial = Redial::launch(|launch| {
        launch.runtime = xtask::Runtime::Wrangler;
        launch.set("REDIAL_EMAIL_FROM", "webhooks@operator.test");
    });
    let admins = ["first@customer.test", "second@customer.test"];
    let policy = json!({"breaker": {"threshold": 1}});
    let workspace = Workspace::on(
        &redial,
        json!({"profile": "shortcut", "policy": policy, "adminEmails": admins}),
    );
    let host = redial.dns.add(Resolution::NoSuchName);
    let webhook = workspace.webhook_at(&format!("https://{host}/private-path"));
    workspace.publish();
    webhook.wait_until("status", "disabled");

    let mail = || {
        let log = redial.log();
        let files = log
            .split_whitespace()
            .filter(|word| word.ends_with(".eml") || word.ends_with(".txt"));
        let texts: String = files
            .filter_map(|file| std::fs::read_to_string(file).ok())
            .collect();
        log + &texts
    };
    let wanted = [admins[0], admins[1], "webhooks@operator.test", &host];
    let mail = wait_until(mail, |mail| wanted.iter().all(|part| mail.contains(part)));
    assert!(!mail.contains("private-path"), "{mail}");
}

#[test]
fn sc_25_turning_back_on_clears_the_time_and_the_count() {
    let (workspace, webhook) = tripped();
    let customer = workspace.token(&["webhooks:manage"]);
    let answer = customer
        .patch(&webhook.path(), json!({"status": "active"}))
        .expect(200);
    assert_fields(
        &answer,
        json!({"status": "active", "disabledAt": null, "consecutiveFailures": 0}),
    );

    fail_once(&workspace, &webhook);
    assert_fields(
        &webhook.read(),
        json!({"status": "active", "consecutiveFailures": 1}),
    );
}
