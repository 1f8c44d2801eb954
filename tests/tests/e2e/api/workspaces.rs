//! Workspaces, tokens and the settings of the server.

use redial_tests::*;

use crate::checks::*;

#[test]
fn without_its_settings_redial_is_healthy_and_names_what_is_missing() {
    let redial = Redial::start(&[("REDIAL_ADMIN_TOKEN", ""), ("REDIAL_MASTER_KEY", "")]);
    let refusal = || {
        redial.anonymous().get("/health").expect(200);
        let answer = redial.admin().get("/v1/webhooks");
        answer.expect(503);
        text(&answer.json["error"]["message"])
    };
    let message = refusal();
    assert!(
        message.contains("REDIAL_ADMIN_TOKEN") && message.contains("REDIAL_MASTER_KEY"),
        "{message}"
    );

    redial.restart_with(&[
        ("REDIAL_ADMIN_TOKEN", &ADMIN_TOKEN[..31]),
        ("REDIAL_MASTER_KEY", MASTER_KEY),
    ]);
    assert!(refusal().contains("REDIAL_ADMIN_TOKEN"));
    redial.restart_with(&[
        ("REDIAL_ADMIN_TOKEN", ADMIN_TOKEN),
        ("REDIAL_MASTER_KEY", "c2hvcnQ="),
    ]);
    assert!(refusal().contains("REDIAL_MASTER_KEY"));
}

#[test]
fn default_and_operator_always_exist_and_workspaces_list_newest_first() {
    let redial = Redial::start(&[]);
    let admin = redial.admin();
    let receiver = Receiver::new(200);
    admin
        .post("/v1/webhooks", json!({"url": receiver.url()}))
        .expect(201);
    redial
        .admin_in("default")
        .post("/v1/events", json!({"type": "a.b", "data": 1}))
        .expect(202);
    receiver.wait_for(1);
    for id in ["default", "operator"] {
        let path = format!("/v1/workspaces/{id}");
        admin.delete(&path);
        assert_eq!(admin.get(&path).expect(200)["profile"], "standard");
        admin.post("/v1/workspaces", json!({"id": id})).expect(409);
    }

    let made = [(); 3].map(|()| text(&admin.post("/v1/workspaces", json!({})).expect(201)["id"]));
    let first = admin.get("/v1/workspaces?limit=2");
    assert_eq!(column(&first.items(), "id"), [&*made[2], &made[1]]);
    let rest = admin.get(&format!(
        "/v1/workspaces?cursor={}",
        text(&first.json["meta"]["nextCursor"])
    ));
    let rest = column(&rest.items(), "id");
    assert_eq!(rest[0], made[0]);
    assert_eq!(sorted(rest[1..].to_vec()), ["default", "operator"]);
}

#[test]
fn a_workspace_is_created_read_and_changed() {
    let fields = json!({
        "name": "Acme", "profile": "shortcut", "suspended": false, "adminEmails": ["admin@customer.test"],
        "familyScopes": {"invoice": "invoices:read"},
    });
    let workspace = Workspace::on(&Redial::shared(), fields.clone());
    let admin = workspace.redial.admin();
    assert_fields(&admin.get(&workspace.path()).expect(200), fields.clone());
    assert_fields(
        &workspace.update(json!({"name": "Acme Ltd"})),
        merged(fields, json!({"name": "Acme Ltd"})),
    );
    admin
        .post("/v1/workspaces", json!({"id": workspace.id}))
        .expect(409);

    for (name, value) in [
        ("profile", json!("standard")),
        ("adminEmails", json!(["no at sign"])),
        (
            "adminEmails",
            json!(["a@customer.test\r\nBcc: b@customer.test"]),
        ),
        ("recordSource", json!({"url": "nowhere"})),
        ("suspended", json!("yes")),
        ("colour", json!("blue")),
    ] {
        let refused = admin.patch(&workspace.path(), json!({name: value}));
        assert!(
            refused.status == 400 && refused.text.contains(name),
            "{refused:?}"
        );
    }
    admin
        .post("/v1/workspaces", json!({"profile": "other"}))
        .invalid("profile");
    admin
        .post("/v1/workspaces", json!({"id": "a/b c"}))
        .invalid("id");
}

#[test]
fn an_unknown_workspace_or_route_is_not_found() {
    let redial = Redial::shared();
    redial
        .admin()
        .get("/v1/workspaces/never-made")
        .refused(404, "not_found");
    redial
        .admin()
        .patch("/v1/workspaces/never-made", json!({"name": "x"}))
        .refused(404, "not_found");
    redial
        .admin()
        .delete("/v1/workspaces/never-made")
        .refused(404, "not_found");
    redial.admin().get("/v1/nothing").refused(404, "not_found");
    let unknown = redial.admin_in("never-made");
    unknown.get("/v1/webhooks").refused(404, "not_found");
    unknown
        .post("/v1/events", json!({"type": "a.b", "data": 1}))
        .refused(404, "not_found");
}

#[test]
fn a_workspace_under_the_id_of_a_deleted_one_inherits_nothing() {
    let old = Workspace::standard(json!({"retrySeconds": [0.1]}));
    let gate = Gate::default();
    let old_webhook = old.webhook(Reply::status(500).behind(&gate));
    let old_token = old.token(&["webhooks:read"]);
    old.publish_event(json!({"id": "same", "type": "a.b", "data": "old"}));
    old_webhook.receiver.wait_for(1);

    old.redial.admin().delete(&old.path()).expect(204);
    gate.open();
    old.get("/v1/webhooks").refused(404, "not_found");
    let new = Workspace::on(&old.redial, json!({"id": old.id}));

    old_token.get("/v1/webhooks").refused(401, "unauthorized");
    old_webhook.get("/deliveries").refused(404, "not_found");
    for list in [
        "/v1/webhooks",
        "/v1/events",
        "/v1/tokens",
        "/v1/notifications",
    ] {
        assert!(new.list(list).is_empty(), "{list}");
    }
    let webhook = new.webhook(200);
    new.publish_event(json!({"id": "same", "type": "a.b", "data": "new"}));
    assert_eq!(webhook.receiver.request(1).json()["data"], "new");
    old_webhook.receiver.settles_at(1);
}

#[test]
fn a_token_is_shown_once_and_stops_working_when_deleted() {
    let workspace = Workspace::standard(json!({}));
    let created = workspace
        .post("/v1/tokens", json!({"scopes": ["webhooks:read"]}))
        .expect(201);
    let token = text(&created["token"]);
    let customer = workspace.redial.anonymous().with_token(&token);
    customer.get("/v1/webhooks").expect(200);

    let list = workspace.get("/v1/tokens");
    assert_fields(
        &list.items()[0],
        json!({"id": created["id"], "scopes": ["webhooks:read"]}),
    );
    assert!(!list.text.contains(&token));

    let path = format!("/v1/tokens/{}", text(&created["id"]));
    workspace.delete(&path).expect(204);
    customer.get("/v1/webhooks").refused(401, "unauthorized");
    workspace.delete(&path).refused(404, "not_found");
    assert!(workspace.list("/v1/tokens").is_empty());
}

#[test]
fn a_token_needs_scopes_and_stops_working_when_it_expires() {
    let workspace = Workspace::standard(json!({}));
    workspace.post("/v1/tokens", json!({})).invalid("scopes");

    let expiry = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(6);
    let fields = json!({"scopes": ["webhooks:read"], "expiresAt": expiry.to_string()});
    let created = workspace.post("/v1/tokens", fields).expect(201);
    let customer = workspace
        .redial
        .anonymous()
        .with_token(&text(&created["token"]));
    customer.get("/v1/webhooks").expect(200);
    wait_until(
        || customer.get("/v1/webhooks").status,
        |status| *status == 401,
    );
    assert!(now() >= seconds(&created["expiresAt"]));
}
