//! Keys, their tiers and their rate limits.

use redial_tests::*;

use super::Subscription;
use crate::checks::*;

#[test]
fn cx_24_a_key_shows_its_tier_and_a_read_only_one_cannot_write() {
    let workspace = Workspace::casexchange(json!({}));
    let url = workspace.receiver(200).url();
    for (tier, prefix, status) in [
        ("read_only", "cxp_ro_", 403),
        ("standard", "cxp_std_", 201),
        ("full", "cxp_full_", 201),
    ] {
        let key = text(
            &workspace
                .post("/v1/tokens", json!({"tier": tier}))
                .expect(201)["token"],
        );
        assert!(key.starts_with(prefix), "{key}");
        let view = workspace.redial.view(&key);
        view.get("/webhooks").expect(200);
        view.post("/webhooks", json!({"url": url})).expect(status);
    }
    let standard = Workspace::standard(json!({}));
    standard
        .post("/v1/tokens", json!({"tier": "full"}))
        .invalid("tier");
}

#[test]
fn cx_24_each_way_of_failing_to_sign_in_has_its_code() {
    let workspace = Workspace::casexchange(json!({}));
    let redial = &workspace.redial;
    let list = |key: &str| redial.view(key).get("/webhooks");
    let issue = |fields| workspace.post("/v1/tokens", fields).expect(201);

    redial
        .anonymous()
        .get("/api/public/v1/webhooks")
        .refused(401, "auth_missing");
    list("hello").refused(401, "api_key_invalid_format");
    list(ADMIN_TOKEN).refused(403, "wrong_scope");
    list(&text(
        &issue(json!({"scopes": ["webhooks:manage"]}))["token"],
    ))
    .refused(403, "wrong_scope");

    let issued = issue(json!({"tier": "full"}));
    let key = text(&issued["token"]);
    let other_ending = if key.ends_with('0') { '1' } else { '0' };
    list(&format!("{}{other_ending}", &key[..key.len() - 1])).refused(401, "api_key_not_found");
    list(&key.replacen("cxp_full_", "cxp_std_", 1)).refused(401, "api_key_not_found");
    let in_v1 = redial
        .anonymous()
        .with_token(&key)
        .get("/v1/webhooks")
        .status;
    assert!(
        matches!(in_v1, 401 | 403),
        "a key is for the view alone, but /v1 answered {in_v1}"
    );

    workspace.update(json!({"suspended": true}));
    list(&key).refused(403, "workspace_suspended");
    workspace.update(json!({"suspended": false}));
    workspace
        .delete(&format!("/v1/tokens/{}", text(&issued["id"])))
        .expect(204);
    list(&key).refused(401, "api_key_revoked");

    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(4);
    let expiring = text(&issue(json!({"tier": "full", "expiresAt": soon.to_string()}))["token"]);
    pause(4.1);
    list(&expiring).refused(401, "api_key_expired");
}

#[test]
fn cx_24_every_route_hides_another_firms_id_and_refuses_a_read_only_write() {
    let (own, other) = (
        Workspace::casexchange(json!({})),
        Workspace::casexchange(json!({})),
    );
    let subscription = Subscription::new(&own, 200);
    let (stranger, reader) = (other.key("full"), own.key("read_only"));
    for (method, route) in [
        ("GET", ""),
        ("GET", "/deliveries"),
        ("GET", "/echo/captures"),
        ("PATCH", ""),
        ("DELETE", ""),
        ("POST", "/test"),
        ("POST", "/rotate-secret"),
        ("POST", "/echo/enable"),
        ("POST", "/echo/disable"),
    ] {
        let body = if method == "PATCH" {
            json!({"isActive": false})
        } else {
            Value::Null
        };
        let call =
            |key: &Api, id: &str| key.call(method, &format!("/webhooks/{id}{route}"), body.clone());
        let (id, unknown) = (
            &subscription.webhook.id,
            "00000000-0000-4000-8000-000000000000",
        );
        assert_eq!(
            call(&stranger, id)
                .refused(404, "not_found")
                .replace(id, unknown),
            call(&stranger, unknown).refused(404, "not_found"),
        );
        if method != "GET" {
            call(&reader, id).refused(403, "insufficient_tier");
        }
    }
    assert!(stranger.get("/webhooks").items().is_empty());
    assert!(subscription.is_active());
}

/// Makes this many calls, all of which must pass.
fn spend(calls: usize, call: impl Fn() -> Answer + Sync) {
    at_once(10, |_| {
        for _ in 0..calls / 10 {
            call().expect(200);
        }
    });
}

#[track_caller]
fn assert_limited(answer: &Answer) {
    answer.refused(429, "rate_limit_exceeded");
    assert_between(answer.header("retry-after").parse().unwrap(), 1.0, 60.0);
}

#[test]
fn cx_24_reads_are_limited_for_each_key_and_for_the_workspace() {
    let workspace = Workspace::casexchange(json!({}));
    for (tier, limit) in [("read_only", 500), ("standard", 300)] {
        let key = workspace.key(tier);
        spend(limit, || key.get("/webhooks"));
        let refused = key.get("/webhooks");
        assert_limited(&refused);
        assert_eq!(refused.header("x-ratelimit-limit"), limit.to_string());
        assert_eq!(refused.header("x-ratelimit-remaining"), "0");
    }
    let third = workspace.key("full");
    spend(200, || third.get("/webhooks"));
    assert_limited(&third.get("/webhooks"));
}

#[test]
fn cx_24_writes_are_limited_for_each_key_and_for_the_workspace() {
    let workspace = Workspace::casexchange(json!({}));
    let path = format!("/webhooks/{}", workspace.webhook(200).id);
    let write = |key: &Api| key.patch(&path, json!({"description": "again"}));
    for tier in ["standard", "full"] {
        let key = workspace.key(tier);
        spend(100, || write(&key));
        assert_limited(&write(&key));

        let read = key.get(&path);
        read.expect(200);
        assert_eq!(read.header("x-ratelimit-remaining"), "299");
        assert!(read.header("x-ratelimit-reset").parse::<u64>().is_ok());
    }
    assert_limited(&write(&workspace.key("full")));
}
