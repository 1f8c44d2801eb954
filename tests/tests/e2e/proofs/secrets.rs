//! Secrets at rest, and the master key.

use base64::prelude::*;
use redial_tests::*;
use xtask::secrets::new_master_key;

use crate::checks::*;

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

#[test]
fn no_secret_is_in_a_log_an_answer_or_a_stored_file() {
    let redial = Redial::start(&[]);
    let workspace = Workspace::on(&redial, json!({"policy": {"retrySeconds": [1, 3600]}}));
    let (header, source_header, refused) = (
        "value-of-a-header",
        "value-for-the-source",
        "whsec_refused secret",
    );
    let source = workspace.receiver(Reply::json(json!({})));
    workspace.update(
        json!({"recordSource": {"url": source.url(), "headers": {"X-Key": source_header}}}),
    );
    let webhook = workspace.webhook_with(
        500,
        json!({"headers": {"X-Key": header}, "description": "in the clear"}),
    );
    let asymmetric = workspace.webhook_with(200, json!({"signing": "ed25519"}));
    let rotated = webhook.rotate(json!({}));
    webhook
        .receiver
        .answer(Reply::status(500).body(format!("{} {rotated} {header}", webhook.secret)));
    let token = text(
        &workspace
            .post("/v1/tokens", json!({"scopes": ["webhooks:read"]}))
            .expect(201)["token"],
    );
    let firm = Workspace::on(&redial, json!({"profile": "casexchange"}));
    let key = text(&firm.post("/v1/tokens", json!({"tier": "full"})).expect(201)["token"]);
    let subscription = firm.webhook(200);

    let event = workspace.publish_event(json!({"type": "a.b", "record": "a/1"}));
    let delivery = webhook.wait_for_attempts(&event, 2);
    let answers = [
        redial.admin().get("/v1/workspaces"),
        redial.admin().get(&workspace.path()),
        workspace.get("/v1/webhooks"),
        workspace.get("/v1/tokens"),
        workspace.get(&format!("/v1/events/{event}")),
        webhook.get(&format!("/deliveries/{}/attempts", text(&delivery["id"]))),
        firm.get("/v1/tokens"),
        redial.view(&key).get("/webhooks"),
        redial.view(&token).get("/webhooks"),
        redial
            .anonymous()
            .with_token(&format!("{token}x"))
            .get("/v1/webhooks"),
        webhook.post("/rotate-secret", json!({"secret": refused})),
        webhook.post("/rotate-secret", json!({"secret": [rotated]})),
        webhook.patch("", json!({"headers": header})),
        webhook.patch("", json!({"headers": {"Host": header}})),
        webhook.patch(
            "",
            json!({"url": webhook.receiver.url().replace("//", &format!("//user:{header}@"))}),
        ),
    ];
    redial.kill();
    let stored: Vec<u8> = files_below(&redial.data_folder())
        .iter()
        .flat_map(|file| std::fs::read(file).unwrap())
        .collect();
    assert!(
        contains(&stored, b"in the clear"),
        "the search sees what is stored"
    );

    let plain = [
        header,
        source_header,
        refused,
        &token,
        &key,
        ADMIN_TOKEN,
        MASTER_KEY,
        &subscription.secret[6..],
    ];
    let mut secrets = plain.map(|secret| secret.as_bytes().to_vec()).to_vec();
    for secret in [&webhook.secret, &rotated, &asymmetric.secret] {
        let (_, encoded) = secret.split_once('_').unwrap();
        secrets.extend([
            encoded.into(),
            BASE64_STANDARD.decode(encoded).unwrap()[..24].into(),
        ]);
    }
    let log = redial.log();
    for secret in secrets {
        let shown = String::from_utf8_lossy(&secret);
        assert!(!contains(&stored, &secret), "{shown} is stored");
        assert!(!contains(log.as_bytes(), &secret), "{shown} is logged");
        for answer in &answers {
            assert!(!contains(answer.text.as_bytes(), &secret), "{answer:?}");
        }
    }
}

#[test]
fn the_master_key_changes_with_no_secret_lost() {
    let redial = Redial::start(&[]);
    let tenants = [(); 3].map(|()| {
        let workspace = Workspace::on(&redial, json!({}));
        let source = workspace.receiver(Reply::json(json!({})));
        workspace
            .update(json!({"recordSource": {"url": source.url(), "headers": {"X-Key": "source"}}}));
        let webhook = workspace.webhook_with(200, json!({"headers": {"X-Key": "receiver"}}));
        let rotated = webhook.rotate(json!({}));
        let publisher = workspace.token(&["events:publish"]);
        (workspace, publisher, source, webhook, rotated)
    });
    let assert_all_work = |number| {
        for (_, publisher, source, webhook, rotated) in &tenants {
            let event = publisher
                .post("/v1/events", json!({"type": "a.b", "record": "a/1"}))
                .expect(202);
            webhook.wait_for(&text(&event["id"]), "succeeded");
            let request = webhook.receiver.request(number);
            assert!(
                stock_library_accepts(&request, &webhook.secret)
                    && stock_library_accepts(&request, rotated)
            );
            assert_eq!(request.header("x-key"), "receiver");
            assert_eq!(source.request(number).header("x-key"), "source");
        }
    };

    redial.restart_with(&[
        ("REDIAL_MASTER_KEY", &new_master_key()),
        ("REDIAL_PREVIOUS_MASTER_KEYS", MASTER_KEY),
    ]);
    assert_all_work(1);
    let mut body = json!({});
    let reseal = || {
        let cursor =
            redial.admin().post("/v1/reseal", body.clone()).expect(200)["nextCursor"].clone();
        body = json!({"cursor": cursor});
        cursor
    };
    wait_until(reseal, Value::is_null);
    redial.restart_with(&[("REDIAL_PREVIOUS_MASTER_KEYS", "")]);
    assert_all_work(2);
}

#[test]
fn a_wrong_master_key_is_noticed_before_it_ends_a_delivery() {
    let redial = Redial::start(&[]);
    let workspace = Workspace::on(&redial, json!({"policy": one_attempt()}));
    let webhook = workspace.webhook([Reply::stall(), 200.into()]);
    let event = workspace.publish();
    webhook.receiver.wait_for(1);

    redial.restart_with(&[("REDIAL_MASTER_KEY", &new_master_key())]);
    workspace
        .post("/v1/webhooks", json!({"url": webhook.receiver.url()}))
        .refused(503, "master_key_mismatch");
    redial
        .admin()
        .post("/v1/workspaces", json!({}))
        .refused(503, "master_key_mismatch");
    // Long enough for the alarm to have tried.
    pause(9.0);
    assert_eq!(webhook.receiver.count(), 1);

    redial.restart_with(&[("REDIAL_MASTER_KEY", MASTER_KEY)]);
    assert!(stock_library_accepts(
        &webhook.receiver.request(2),
        &webhook.secret
    ));
    assert_eq!(webhook.wait_for(&event, "succeeded")["attempts"], 1);
}
