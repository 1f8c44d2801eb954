//! What the portal must refuse, and text that must stay text.

use redial_tests::*;

use crate::visitor::{Page, Visitor, exhausted, home, page_of};

/// Every form that changes a webhook. With `FIELDS`, each is valid.
const ACTIONS: [&str; 8] = [
    "edit", "pause", "activate", "turn-off", "rotate", "recover", "test", "delete",
];
const FIELDS: [(&str, &str); 2] = [
    ("url", "http://127.0.0.1:9/moved"),
    ("since", "2020-01-01T00:00"),
];

#[test]
fn sc_42_an_admin_sees_and_retries_a_delivery_and_turns_a_webhook_back_on() {
    let workspace = Workspace::shortcut(json!({"breaker": {"threshold": 1}}));
    let webhook = workspace.webhook([500, 200]);
    let (event, delivery) = exhausted(&workspace, &webhook);
    webhook.wait_until("status", "disabled");
    let (admin, path) = (
        Visitor::enter(&workspace, "admin"),
        page_of(&workspace, &webhook),
    );

    admin
        .get(&path)
        .shows(200, &[&event, "are not kept", "Turn back on"]);
    admin
        .post(&format!("{delivery}/retry"), &[])
        .shows(409, &["The webhook is not active"]);
    admin
        .post(&format!("{path}/activate"), &[])
        .shows(200, &["The webhook is active."]);
    admin.get(&delivery).shows(200, &["Retry now"]);
    admin.post(&format!("{delivery}/retry"), &[]).expect(200);
    assert_eq!(webhook.wait_for(&event, "succeeded")["attempts"], 2);
}

#[test]
fn sc_42_support_can_look_but_the_server_refuses_every_change() {
    for profile in ["standard", "shortcut"] {
        let workspace = Workspace::with_profile(profile, json!({}));
        let webhook = workspace.webhook(500);
        let (event, delivery) = exhausted(&workspace, &webhook);
        let (support, path) = (
            Visitor::enter(&workspace, "support"),
            page_of(&workspace, &webhook),
        );
        let before = (workspace.list("/v1/webhooks"), webhook.deliveries());

        support
            .get(&path)
            .shows(200, &[&event, "View only"])
            .lacks(&["Send test", "Delete"]);
        support
            .get(&delivery)
            .shows(200, &["Attempt 1", "total"])
            .lacks(&["Retry now"]);
        let others = [
            format!("{delivery}/retry"),
            format!("{}/webhooks/new", home(&workspace)),
        ];
        for action in ACTIONS
            .map(|it| format!("{path}/{it}"))
            .iter()
            .chain(&others)
        {
            support
                .post(action, &FIELDS)
                .shows(403, &["You have view-only access"]);
        }
        support.get(&format!("{path}/edit")).expect(403);
        assert_eq!(
            (workspace.list("/v1/webhooks"), webhook.deliveries()),
            before
        );
        assert_eq!(webhook.receiver.count(), 1);
    }
}

#[test]
fn a_forged_form_changes_nothing() {
    let workspace = Workspace::standard(json!({}));
    let webhook = workspace.webhook(200);
    let path = page_of(&workspace, &webhook);
    let [mut victim, other] = ["admin"; 2].map(|role| Visitor::enter(&workspace, role));
    let (plain, before) = (victim.api.clone(), webhook.read());

    for action in ACTIONS.map(|it| format!("{path}/{it}")) {
        victim.api = plain.clone();
        victim.get(&action);
        for body in [
            String::new(),
            format!("formToken={}", other.form_token.borrow()),
        ] {
            victim
                .request("POST", &action, &body)
                .shows(403, &["another site"]);
        }
        for (name, value) in [
            ("origin", "https://elsewhere.example"),
            ("origin", "null"),
            ("sec-fetch-site", "cross-site"),
            ("sec-fetch-site", "same-site"),
        ] {
            victim.api = plain.with_header(name, value);
            victim.post(&action, &FIELDS).shows(403, &["another site"]);
        }
    }
    victim
        .post("/portal/sign-in", &[("token", ADMIN_TOKEN)])
        .expect(403);
    assert_eq!((webhook.read(), webhook.deliveries()), (before, Vec::new()));

    victim.api = plain.with_header("origin", &workspace.redial.url());
    victim.post(&format!("{path}/pause"), &[]).expect(200);
    assert_eq!(webhook.read()["status"], "paused");
}

#[test]
fn a_session_reaches_its_own_workspace_alone() {
    let [ours, theirs] = [(); 2].map(|()| Workspace::standard(json!({})));
    let webhook = theirs.webhook(500);
    let (event, delivery) = exhausted(&theirs, &webhook);
    let visitor = Visitor::enter(&ours, "admin");
    let cookie = visitor.cookies(&home(&ours));

    let carried = visitor.api.with_header("cookie", &cookie);
    for path in [home(&theirs), page_of(&theirs, &webhook), delivery.clone()] {
        carried.get(&path).expect(401);
    }
    let borrowed = delivery.replace(&home(&theirs), &home(&ours));
    visitor.get(&borrowed).expect(404);
    visitor.post(&format!("{borrowed}/retry"), &[]).expect(404);
    visitor
        .post(&format!("{}/delete", page_of(&ours, &webhook)), &[])
        .expect(404);
    let search = visitor.get(&format!("{}/search?eventId={event}", home(&ours)));
    search.shows(200, &["No delivery of that event"]);

    // A new workspace under the same id inherits no session.
    ours.redial.admin().delete(&ours.path()).expect(204);
    let _successor = Workspace::on(&ours.redial, json!({"id": ours.id}));
    visitor.get(&home(&ours)).expect(401);
}

#[test]
fn hostile_text_stays_text() {
    const HOSTILE: &str = r#""></textarea></title><script>alert(1)</script>"#;
    let workspace = Workspace::on(&Redial::shared(), json!({"name": HOSTILE}));
    let webhook = workspace.webhook(Reply::status(500).body(HOSTILE));
    let url = format!("{}?q={HOSTILE}", webhook.receiver.url());
    webhook.update(json!({"url": url, "description": HOSTILE, "filter": {"/a": [HOSTILE]}}));
    let event = workspace
        .publish_event(json!({"type": "a.b", "body": HOSTILE, "contentType": "text/html"}));
    let delivery = text(&webhook.wait_for(&event, "failed")["id"]);
    let (visitor, path) = (
        Visitor::enter(&workspace, "admin"),
        page_of(&workspace, &webhook),
    );
    let query: String = url::form_urlencoded::byte_serialize(HOSTILE.as_bytes()).collect();

    let pages = [
        visitor.get(&home(&workspace)),
        visitor.get(&format!("{}/search?eventId={query}", home(&workspace))),
        visitor.get(&format!("{path}?eventType={query}")),
        visitor.get(&format!("{path}?{query}=1")),
        visitor.get(&format!("{path}/edit")),
        visitor.get(&format!("{path}/delete")),
        visitor.get(&format!("{path}/deliveries/{delivery}")),
        visitor.post(
            &format!("{path}/edit"),
            &[("url", HOSTILE), ("headers", HOSTILE)],
        ),
        Visitor::enter(&workspace, "operator").get("/portal"),
    ];
    for page in pages {
        assert!(
            page.body().contains("&lt;script&gt;alert(1)"),
            "{}",
            page.body()
        );
        assert!(!page.text.contains("<script"), "{}", page.text);
        let policy = page.header("content-security-policy");
        assert!(
            policy.starts_with("default-src 'none'; style-src 'sha256-"),
            "{policy}"
        );
        assert!(policy.contains("frame-ancestors 'none'") && !policy.contains("script-src"));
        assert_eq!(page.header("cache-control"), "no-store");
    }
    let download = visitor.get(&format!("{path}/deliveries/{delivery}/payload"));
    assert_eq!(download.text, HOSTILE);
    assert_eq!(download.header("content-type"), "text/plain; charset=utf-8");
}

#[test]
fn a_session_has_a_rate_limit() {
    let workspace = Workspace::standard(json!({}));
    let visitor = Visitor::enter(&workspace, "admin");
    let path = format!("{}/notifications", home(&workspace));
    let api = visitor.api.with_header("cookie", &visitor.cookies(&path));
    let first_refusal = || {
        (0..600)
            .map(|_| api.send("HEAD", &path, ()))
            .find(|it| it.status != 200)
    };
    let refusals = std::thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(first_refusal))
            .map(|it| it.join().unwrap())
    });
    let refusal = refusals.iter().flatten().next().expect("a refusal");
    assert_eq!(refusal.status, 429);
    assert!(refusal.header("retry-after").parse::<u32>().unwrap() <= 60);
}
