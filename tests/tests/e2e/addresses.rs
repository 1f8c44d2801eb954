//! The address guard and DNS. The server may reach 127.0.0.1, so 127.0.0.2 stands for a private
//! address. No test lets a name through to the runtime, which would ask the system's resolver.

use redial_tests::*;

use crate::checks::*;

const ALLOWED: Resolution = Resolution::Addresses(&["127.0.0.1"], 0);
const PRIVATE: Resolution = Resolution::Addresses(&["127.0.0.2"], 0);

#[track_caller]
fn assert_url_refused(workspace: &Workspace, webhook: &Webhook, url: &str) {
    workspace
        .post("/v1/webhooks", json!({"url": url}))
        .refused(400, "invalid_webhook_url");
    webhook
        .patch("", json!({"url": url}))
        .refused(400, "invalid_webhook_url");
}

/// A webhook whose name was fine at its creation and now resolves otherwise.
fn webhook_whose_name_changed(workspace: &Workspace, port: u16, now: Resolution) -> Webhook {
    let host = workspace.redial.dns.add(ALLOWED);
    let webhook = workspace.webhook_at(&format!("https://{host}:{port}/in"));
    workspace.redial.dns.set(&host, now);
    // A short TTL may be rounded up.
    pause(1.5);
    webhook
}

#[test]
fn all_02_a_url_must_be_https_without_credentials_and_public() {
    in_every_profile(json!({}), |workspace| {
        let webhook = workspace.webhook(200);
        let dns = &workspace.redial.dns;
        let (unknown, private) = (dns.add(Resolution::NoSuchName), dns.add(PRIVATE));
        for url in [
            format!("http://{unknown}/in"),
            format!("https://{private}/in"),
            webhook.receiver.url().replace("http://", "ftp://"),
            webhook
                .receiver
                .url()
                .replace("http://", "http://user:password@"),
            webhook.receiver.url().replace("http://", "http://user@"),
            "not a url".to_owned(),
        ] {
            assert_url_refused(workspace, &webhook, &url);
        }
        assert_eq!(
            column(&workspace.list("/v1/webhooks"), "url"),
            [webhook.receiver.url()]
        );
    });
}

#[test]
fn all_02_every_spelling_of_a_private_address_is_refused() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook(200);
    let port = webhook.receiver.port();
    for host in [
        "127.0.0.2",
        "2130706434",
        "0x7f.2",
        "127.2",
        "[::1]",
        "[::ffff:127.0.0.2]",
    ] {
        assert_url_refused(&workspace, &webhook, &format!("https://{host}:{port}/in"));
    }
}

#[test]
fn all_02_a_url_may_have_2048_characters_and_no_more() {
    in_every_profile(json!({}), |workspace| {
        let webhook = workspace.webhook(200);
        let longest = format!("{:x<2048}", webhook.receiver.url());
        assert_eq!(webhook.update(json!({"url": longest}))["url"], longest);
        assert_url_refused(workspace, &webhook, &format!("{longest}x"));
    });
}

#[test]
fn all_02_any_port_and_an_unknown_name_will_do_except_in_casexchange() {
    for (profile, status) in [("standard", 201), ("shortcut", 201), ("casexchange", 400)] {
        let workspace = Workspace::with_profile(profile, json!({}));
        let host = workspace.redial.dns.add(Resolution::NoSuchName);
        let url = format!("https://{host}:8443/in");
        workspace
            .post("/v1/webhooks", json!({"url": url}))
            .expect(status);
    }
}

#[test]
fn sc_06_a_name_that_is_unknown_or_has_no_address_is_unresolvable() {
    for resolution in [Resolution::NoSuchName, Resolution::Addresses(&[], 0)] {
        let workspace = Workspace::shortcut(no_retry_soon());
        let host = workspace.redial.dns.add(resolution);
        let webhook = workspace.webhook_at(&format!("https://{host}/in"));
        let expected = json!({"lastError": "unresolvable", "lastResponseStatus": null});
        assert_fields(&fail_once(&workspace, &webhook), expected);
        assert_eq!(webhook.read()["consecutiveFailures"], 1);
    }
}

#[test]
fn sc_06_a_name_without_an_answer_in_2_seconds_is_unresolvable() {
    let workspace = Workspace::shortcut(no_retry_soon());
    let host = workspace.redial.dns.add(Resolution::Silence);
    let webhook = workspace.webhook_at(&format!("https://{host}/in"));
    let delivery = fail_once(&workspace, &webhook);
    assert_eq!(delivery["lastError"], "unresolvable");
    assert_gave_up_after(&webhook, &delivery, 2.0);
}

#[test]
fn sc_07_one_private_address_among_those_of_a_name_stops_the_attempt() {
    let answers: [&[&str]; 4] = [
        &["127.0.0.2"],
        &["127.0.0.1", "127.0.0.2"],
        &["127.0.0.1", "::1"],
        &["127.0.0.1", "::ffff:127.0.0.2"],
    ];
    at_once(answers.len(), |n| {
        let workspace = Workspace::shortcut(no_retry_soon());
        let private = Receiver::at("127.0.0.2", 200);
        let resolution = Resolution::Addresses(answers[n], 0);
        let webhook = webhook_whose_name_changed(&workspace, private.port(), resolution);
        let expected = json!({"lastError": "private_address", "attempts": 1});
        assert_fields(&fail_once(&workspace, &webhook), expected);
    });
}

#[test]
fn cx_07_the_url_is_checked_on_create_on_update_and_before_each_attempt() {
    let workspace = Workspace::casexchange(no_retry_soon());
    let private = Receiver::at("127.0.0.2", 200);
    let webhook = webhook_whose_name_changed(&workspace, private.port(), PRIVATE);

    let key = workspace.key("standard");
    let change = json!({"url": private.url().replace("http:", "https:")});
    key.post("/webhooks", change.clone())
        .refused(400, "invalid_webhook_url");
    key.patch(&format!("/webhooks/{}", webhook.id), change)
        .refused(400, "invalid_webhook_url");

    assert_matches(
        "SSRF check failed: .+",
        &text(&fail_once(&workspace, &webhook)["lastError"]),
    );
}

#[test]
fn sw_11_nothing_is_sent_to_an_address_that_is_no_longer_allowed() {
    let redial = Redial::start(&[("REDIAL_ALLOW_NETWORKS", "127.0.0.1/32, 127.0.0.2/32")]);
    let workspace = Workspace::on(&redial, json!({"policy": no_retry_soon()}));
    let private = Receiver::at("127.0.0.2", 200);
    let webhook = workspace.webhook_at(&private.url());
    webhook.wait_for(&workspace.publish(), "succeeded");

    redial.restart_with(&[("REDIAL_ALLOW_NETWORKS", "127.0.0.1/32")]);
    assert_eq!(
        fail_once(&workspace, &webhook)["lastError"],
        "private_address"
    );
    assert_eq!(
        webhook.wait_for(&webhook.test(), "exhausted")["lastError"],
        "private_address"
    );
    assert_eq!(private.count(), 1);
}

#[test]
fn by_default_loopback_is_refused() {
    let redial = Redial::start(&[("REDIAL_ALLOW_NETWORKS", "")]);
    let receiver = Receiver::new(200);
    for host in ["127.0.0.1", "localhost", "LOCALHOST."] {
        let url = format!("https://{host}:{}/in", receiver.port());
        redial
            .admin()
            .post("/v1/webhooks", json!({"url": url}))
            .refused(400, "invalid_webhook_url");
    }
}

#[test]
fn localhost_needs_no_look_up() {
    let workspace = Workspace::standard(json!({}));
    let receiver = workspace.receiver(200);
    workspace.webhook_at(&format!("http://localhost:{}/in", receiver.port()));
    let event = workspace.publish();
    assert_eq!(receiver.request(1).event_id(), event);
    assert_eq!(workspace.redial.dns.lookups("localhost"), 0);
}

#[test]
fn a_look_up_is_cached_for_its_ttl() {
    for (ttl, cached) in [(300, true), (1, false)] {
        let workspace = Workspace::shortcut(no_retry_soon());
        let dns = &workspace.redial.dns;
        let private = Receiver::at("127.0.0.2", 200);
        let resolution = Resolution::Addresses(&["127.0.0.2"], ttl);
        let webhook = webhook_whose_name_changed(&workspace, private.port(), resolution);
        let url = text(&webhook.read()["url"]);
        let host = url.split(['/', ':']).nth(3).unwrap();

        fail_once(&workspace, &webhook);
        let before = dns.lookups(host);
        pause(1.5);
        fail_once(&workspace, &webhook);
        assert_eq!(dns.lookups(host) == before, cached, "with a TTL of {ttl}");
    }
}
