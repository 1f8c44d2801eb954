//! The policy as shown and merged, and each key changed while a webhook already has work.

use redial_tests::*;

use crate::checks::*;

fn policy_of(workspace: &Workspace) -> Value {
    workspace.redial.admin().get(&workspace.path()).expect(200)["policy"].clone()
}

/// A standard workspace whose webhook has one failed delivery waiting for an hour.
fn with_work_waiting() -> (Workspace, Webhook, Value) {
    let workspace = Workspace::standard(merged(no_retry_soon(), json!({"totalTimeoutMs": 120000})));
    let webhook = workspace.webhook(500);
    let waiting = fail_once(&workspace, &webhook);
    (workspace, webhook, waiting)
}

#[test]
fn each_profile_shows_its_own_numbers() {
    const DAY: u32 = 86400;
    let retention = |record, succeeded, exhausted| json!({"recordSeconds": record * DAY, "succeededPayloadSeconds": succeeded * DAY, "exhaustedPayloadSeconds": exhausted * DAY});
    let standard = json!({
        "retrySeconds": [5, 300, 1800, 7200, 18000, 36000, 50400, 72000, 86400], "jitter": 0.1,
        "dnsTimeoutMs": 2000, "connectTimeoutMs": 5000, "idleTimeoutMs": null, "totalTimeoutMs": 15000,
        "webhookConcurrency": 6, "workspaceConcurrency": null, "maxWebhooks": 100,
        "breaker": {"threshold": 10, "probeSeconds": [5, 15, 60, 300], "disableAfterSeconds": 5 * DAY},
        "heldSeconds": 30 * DAY, "heldPerMinute": null, "expirySeconds": 3 * DAY,
        "rotationOverlapSeconds": DAY, "retention": retention(30, 30, 30),
    });
    assert_eq!(policy_of(&Workspace::standard(json!({}))), standard);
    assert_fields(
        &policy_of(&Workspace::shortcut(json!({}))),
        json!({"heldPerMinute": 2, "heldSeconds": 30 * DAY, "expirySeconds": 3 * DAY, "retention": retention(30, 30, 30)}),
    );
    assert_fields(
        &policy_of(&Workspace::casexchange(json!({}))),
        json!({"heldSeconds": null, "expirySeconds": null, "retention": retention(180, 30, 90)}),
    );
}

#[test]
fn a_patch_merges_into_the_overrides_and_null_drops_them() {
    let original = policy_of(&Workspace::standard(json!({})));
    let workspace = Workspace::standard(json!({"jitter": 0.5, "breaker": {"threshold": 3}}));
    workspace.set_policy(json!({"heldSeconds": null, "breaker": {"probeSeconds": [0.25]}}));
    let breaker = json!({"threshold": 3, "probeSeconds": [0.25], "disableAfterSeconds": 432000});
    let expected = merged(
        original.clone(),
        json!({"jitter": 0.5, "heldSeconds": null, "breaker": breaker}),
    );
    assert_eq!(policy_of(&workspace), expected);

    workspace.set_policy(Value::Null);
    assert_eq!(policy_of(&workspace), original);
}

#[test]
fn a_bad_policy_is_refused_by_key_and_changes_nothing() {
    let workspace = Workspace::standard(json!({}));
    let original = policy_of(&workspace);
    for (policy, key) in [
        (json!({"retrySeconds": [-1]}), "retrySeconds"),
        (json!({"retrySeconds": [1e300]}), "retrySeconds"),
        (json!({"retrySeconds": 5}), "retrySeconds"),
        (json!({"jitter": 1.5}), "jitter"),
        (json!({"webhookConcurrency": 0}), "webhookConcurrency"),
        (json!({"totalTimeoutMs": "long"}), "totalTimeoutMs"),
        (json!({"breaker": {"threshold": 0}}), "threshold"),
        (json!({"breaker": {"probeSeconds": []}}), "probeSeconds"),
        (json!({"retention": {"days": 3}}), "days"),
        (json!({"retries": 3}), "retries"),
    ] {
        workspace
            .redial
            .admin()
            .patch(&workspace.path(), json!({"policy": policy}))
            .invalid(key);
    }
    assert_eq!(policy_of(&workspace), original);
}

#[test]
fn policy_retry_seconds_and_jitter_shape_new_waits_and_leave_old_ones() {
    let (workspace, webhook, waiting) = with_work_waiting();
    let strays = |jitter| {
        workspace.set_policy(
            json!({"retrySeconds": [10000], "jitter": jitter, "breaker": {"threshold": 100}}),
        );
        let stray =
            |_| (scheduled_wait(&webhook, &fail_once(&workspace, &webhook)) - 10000.0).abs();
        (0..12).map(stray).fold(0.0, f64::max)
    };
    assert_between(strays(0.0), 0.0, 0.1);
    assert_between(strays(0.9), 1001.0, 9001.0);
    assert_eq!(webhook.delivery(&text(&waiting["eventId"])), waiting);
}

#[test]
fn policy_time_limits_apply_to_the_next_attempt() {
    let cases = [
        ("dnsTimeoutMs", 7.0, "unresolvable"),
        ("connectTimeoutMs", 0.3, "connect_timeout"),
        ("idleTimeoutMs", 1.0, "timeout"),
        ("totalTimeoutMs", 1.0, "timeout"),
    ];
    at_once(cases.len(), |n| {
        let (key, limit, error) = cases[n];
        let listener = FullBacklog::default();
        let (workspace, webhook, _) = with_work_waiting();
        let url = match error {
            "unresolvable" => format!(
                "https://{}/in",
                workspace.redial.dns.add(Resolution::Silence)
            ),
            "connect_timeout" => listener.url(),
            _ => workspace.receiver(Reply::stall()).url(),
        };
        webhook.update(json!({"url": url}));
        workspace.set_policy(json!({key: (limit * 1000.0) as u32}));
        let delivery = fail_once(&workspace, &webhook);
        assert_eq!(delivery["lastError"], error);
        assert_gave_up_after(&webhook, &delivery, limit);
    });
}

#[test]
fn cx_05_the_message_shows_the_deadline_in_force() {
    let workspace =
        Workspace::casexchange(merged(no_retry_soon(), json!({"totalTimeoutMs": 1500})));
    let webhook = workspace.webhook(Reply::stall());
    let message = "Webhook request exceeded the 1500ms absolute deadline";
    assert_eq!(fail_once(&workspace, &webhook)["lastError"], message);
}

#[test]
fn policy_concurrency_keys_let_waiting_deliveries_start() {
    for key in ["webhookConcurrency", "workspaceConcurrency"] {
        let (workspace, webhook, _) = with_work_waiting();
        webhook.receiver.answer(Reply::stall());
        workspace.set_policy(json!({key: 1}));
        workspace.publish_many(6);
        webhook.receiver.settles_at(1 + 1);
        workspace.set_policy(json!({key: 4}));
        webhook.receiver.settles_at(1 + 4);
    }
}

#[test]
fn policy_max_webhooks_limits_new_webhooks() {
    let (workspace, webhook, _) = with_work_waiting();
    workspace.set_policy(json!({"maxWebhooks": 2}));
    workspace.webhook(200);
    workspace
        .post("/v1/webhooks", json!({"url": webhook.receiver.url()}))
        .expect(400);
}

#[test]
fn policy_breaker_keys_open_probe_and_disable() {
    let (workspace, webhook, _) = with_work_waiting();
    workspace.set_policy(json!({"breaker": {"threshold": 2, "probeSeconds": [0.1]}}));
    workspace.publish();
    assert_eq!(
        webhook.wait_until("circuit", "open")["consecutiveFailures"],
        2
    );
    workspace.publish_many(15);
    webhook.receiver.wait_for(17);
    assert_eq!(webhook.read()["status"], "active");

    workspace.set_policy(json!({"breaker": {"disableAfterSeconds": 1}}));
    workspace.publish();
    webhook.wait_until("status", "disabled");
}

#[test]
fn policy_held_seconds_ends_what_is_already_held() {
    let (workspace, webhook, waiting) = with_work_waiting();
    webhook.set_status("paused");
    workspace.set_policy(json!({"heldSeconds": 1}));
    assert_eq!(
        webhook.wait_for(&text(&waiting["eventId"]), "exhausted")["lastError"],
        "held_expired"
    );
}

#[test]
fn policy_held_per_minute_slows_and_frees_a_drain() {
    let (workspace, webhook, _) = with_work_waiting();
    webhook.set_status("paused");
    webhook.receiver.answer(200);
    workspace.publish_many(20);
    workspace.set_policy(json!({"heldPerMinute": 1}));
    webhook.set_status("active");
    webhook.receiver.wait_for(2);
    pause(1.5);
    assert!(webhook.receiver.count() <= 1 + 6);

    workspace.set_policy(json!({"heldPerMinute": null}));
    webhook.wait_for_count(21, "succeeded");
}

#[test]
fn policy_expiry_seconds_ends_what_is_already_due() {
    let workspace = Workspace::standard(json!({"webhookConcurrency": 1, "totalTimeoutMs": 120000}));
    let webhook = workspace.webhook(Reply::stall());
    let events = workspace.publish_many(2);
    webhook.receiver.wait_for(1);
    workspace.set_policy(json!({"expirySeconds": 1}));
    assert_eq!(
        webhook.wait_for(&events[1], "exhausted")["lastError"],
        "expired"
    );
}

#[test]
fn policy_rotation_overlap_seconds_sets_how_long_an_old_secret_signs() {
    let (workspace, webhook, waiting) = with_work_waiting();
    workspace.set_policy(json!({"rotationOverlapSeconds": 0.5}));
    webhook.rotate(json!({}));
    pause(0.6);
    webhook.retry(&waiting).expect(200);
    assert!(!stock_library_accepts(
        &webhook.receiver.request(2),
        &webhook.secret
    ));
}

#[test]
fn policy_retention_keys_reach_deliveries_that_are_already_final() {
    let workspace = Workspace::standard(one_attempt());
    let webhook = workspace.webhook([200, 500]);
    let [delivered, exhausted] =
        ["succeeded", "exhausted"].map(|status| webhook.wait_for(&workspace.publish(), status));
    let shows_payload = |delivery: &Value| {
        workspace
            .get(&format!("/v1/events/{}", text(&delivery["eventId"])))
            .text
            .contains("total")
    };
    assert!(shows_payload(&delivered));

    workspace.set_policy(json!({"retention": {"succeededPayloadSeconds": 0.5}}));
    wait_until(|| shows_payload(&delivered), |shown| !shown);
    webhook.retry(&exhausted).expect(200);
    webhook.wait_for_attempts(&text(&exhausted["eventId"]), 2);

    workspace.set_policy(json!({"retention": {"exhaustedPayloadSeconds": 0.5}}));
    pause(3.0);
    webhook
        .retry(&exhausted)
        .refused(409, "delivery_not_retryable");
    workspace.set_policy(json!({"retention": {"recordSeconds": 0.5}}));
    wait_until(|| webhook.deliveries(), Vec::is_empty);
}
