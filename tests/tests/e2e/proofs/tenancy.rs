//! Every route, with each caller that must not pass.

use std::collections::BTreeSet;

use redial_tests::*;

use crate::checks::*;

const ADMIN: &str = "admin";
const READ: &str = "webhooks:read";
const MANAGE: &str = "webhooks:manage";
const PUBLISH: &str = "events:publish";

/// Each route of `/v1` and what it needs, in an order in which all can succeed.
const ROUTES: &[(&str, &str, &str)] = &[
    ("GET", "/v1/workspaces", ADMIN),
    ("POST", "/v1/workspaces", ADMIN),
    ("GET", "/v1/workspaces/{workspace}", ADMIN),
    ("PATCH", "/v1/workspaces/{workspace}", ADMIN),
    ("GET", "/v1/tokens", ADMIN),
    ("POST", "/v1/tokens", ADMIN),
    ("DELETE", "/v1/tokens/{token}", ADMIN),
    ("POST", "/v1/portal-links", ADMIN),
    ("POST", "/v1/reseal", ADMIN),
    ("GET", "/v1/usage", ADMIN),
    ("POST", "/v1/events", PUBLISH),
    ("POST", "/v1/events/batch", PUBLISH),
    ("GET", "/v1/events", READ),
    ("GET", "/v1/events/{event}", READ),
    ("GET", "/v1/notifications", READ),
    ("GET", "/v1/webhooks", READ),
    ("POST", "/v1/webhooks", MANAGE),
    ("GET", "/v1/webhooks/{webhook}", READ),
    ("PATCH", "/v1/webhooks/{webhook}", MANAGE),
    ("GET", "/v1/webhooks/{webhook}/stats", READ),
    ("GET", "/v1/webhooks/{webhook}/deliveries", READ),
    ("GET", "/v1/webhooks/{webhook}/deliveries/{delivery}", READ),
    (
        "GET",
        "/v1/webhooks/{webhook}/deliveries/{delivery}/attempts",
        READ,
    ),
    (
        "POST",
        "/v1/webhooks/{webhook}/deliveries/{delivery}/retry",
        MANAGE,
    ),
    ("POST", "/v1/webhooks/{webhook}/test", MANAGE),
    ("POST", "/v1/webhooks/{webhook}/rotate-secret", MANAGE),
    ("POST", "/v1/webhooks/{webhook}/recover", MANAGE),
    ("POST", "/v1/webhooks/{webhook}/replay", MANAGE),
    ("DELETE", "/v1/webhooks/{webhook}", MANAGE),
    ("DELETE", "/v1/workspaces/{workspace}", ADMIN),
];

/// A workspace with one of everything that a route can name.
struct Tenant {
    workspace: Workspace,
    webhook: Webhook,
    delivery: Value,
    token_id: String,
}

impl Tenant {
    fn new(redial: &std::sync::Arc<Redial>) -> Self {
        let workspace = Workspace::on(redial, json!({"policy": no_retry_soon()}));
        let webhook = workspace.webhook(500);
        let delivery = fail_once(&workspace, &webhook);
        let token_id = text(
            &workspace
                .post("/v1/tokens", json!({"scopes": [READ]}))
                .expect(201)["id"],
        );
        Self {
            workspace,
            webhook,
            delivery,
            token_id,
        }
    }

    /// A call that is valid in everything but, perhaps, its caller.
    fn call(&self, caller: &Api, method: &str, route: &str) -> Answer {
        let event = json!({"type": "a.b", "data": 1});
        let body = match (method, route.rsplit('/').next().unwrap()) {
            ("GET" | "DELETE", _) => Value::Null,
            (_, "{workspace}") => json!({"name": "changed"}),
            (_, "{webhook}") => json!({"description": "changed"}),
            (_, "tokens") => json!({"scopes": [READ]}),
            (_, "portal-links") => json!({"role": "admin"}),
            (_, "events") => event,
            (_, "batch") => json!({"events": [event]}),
            (_, "webhooks") => json!({"url": self.webhook.receiver.url()}),
            (_, "recover" | "replay") => json!({"since": LONG_AGO}),
            _ => json!({}),
        };
        let path = route
            .replace("{workspace}", &self.workspace.id)
            .replace("{token}", &self.token_id)
            .replace("{webhook}", &self.webhook.id)
            .replace("{delivery}", &text(&self.delivery["id"]))
            .replace("{event}", &text(&self.delivery["eventId"]));
        caller.call(method, &path, body)
    }

    fn state(&self) -> [Vec<Value>; 3] {
        [
            self.workspace.list("/v1/webhooks"),
            self.workspace.list("/v1/events"),
            self.webhook.deliveries(),
        ]
    }
}

#[test]
fn the_walk_covers_every_route_of_the_openapi_file() {
    let without_names = |method: &str, path: &str| {
        let path = regex_lite::Regex::new(r"\{\w+\}")
            .unwrap()
            .replace_all(path, "{}");
        format!("{} {path}", method.to_uppercase())
    };
    let file = Redial::shared().anonymous().get("/openapi.json").json;
    assert!(text(&file["openapi"]).starts_with("3.1"));
    let mut documented = BTreeSet::new();
    for (path, item) in file["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(path, _)| path.starts_with("/v1"))
    {
        let methods = item
            .as_object()
            .unwrap()
            .keys()
            .filter(|key| *key != "parameters");
        documented.extend(methods.map(|method| without_names(method, path)));
    }
    assert_eq!(
        documented,
        ROUTES
            .iter()
            .map(|(method, path, _)| without_names(method, path))
            .collect()
    );
}

#[test]
fn every_route_refuses_a_missing_or_unknown_token() {
    let tenant = Tenant::new(&Redial::shared());
    let anonymous = tenant
        .workspace
        .redial
        .anonymous()
        .with_header("redial-workspace", &tenant.workspace.id);
    let real = text(
        &tenant
            .workspace
            .post("/v1/tokens", json!({"scopes": [MANAGE, PUBLISH]}))
            .expect(201)["token"],
    );
    let wrong = [
        "",
        "unknown",
        &ADMIN_TOKEN[1..],
        &format!("{ADMIN_TOKEN}x"),
        &real[..real.len() - 1],
    ];
    let before = tenant.state();
    for caller in wrong
        .map(|token| anonymous.with_token(token))
        .iter()
        .chain([&anonymous])
    {
        for (method, route, _) in ROUTES {
            tenant
                .call(caller, method, route)
                .refused(401, "unauthorized");
        }
    }
    assert_eq!(tenant.state(), before);
}

#[test]
fn every_route_needs_its_scope_and_no_more() {
    let tenant = Tenant::new(&Redial::start(&[]));
    for &(method, route, needed) in ROUTES {
        let all_others: &[&str] = match needed {
            READ => &[PUBLISH],
            MANAGE => &[READ, PUBLISH],
            PUBLISH => &[READ, MANAGE],
            _ => &[READ, MANAGE, PUBLISH],
        };
        for scopes in [all_others, &[]] {
            tenant
                .call(&tenant.workspace.token(scopes), method, route)
                .refused(403, "insufficient_scope");
        }
        let entitled = match needed {
            ADMIN => tenant.workspace.redial.admin_in(&tenant.workspace.id),
            scope => tenant.workspace.token(&[scope]),
        };
        let answer = tenant.call(&entitled, method, route);
        assert!((200..300).contains(&answer.status), "{answer:?}");
    }
}

#[test]
fn no_route_reaches_into_another_workspace() {
    let (tenant, other) = (
        Tenant::new(&Redial::shared()),
        Workspace::standard(json!({})),
    );
    let stranger = other.token(&[MANAGE, PUBLISH]);
    let naming_the_tenant = stranger.with_header("redial-workspace", &tenant.workspace.id);
    let before = tenant.state();

    for &(method, route, needed) in ROUTES {
        if needed == ADMIN {
            let status = tenant.call(&naming_the_tenant, method, route).status;
            assert!(
                matches!(status, 403 | 404),
                "{method} {route} answered {status}"
            );
        } else {
            tenant
                .call(&naming_the_tenant, method, route)
                .refused(404, "not_found");
        }
        if route.contains('{') && !route.contains("{workspace}") {
            let caller = if needed == ADMIN { &other } else { &stranger };
            tenant.call(caller, method, route).refused(404, "not_found");
        }
    }
    for list in ["/v1/webhooks", "/v1/events"] {
        assert!(
            stranger
                .with_header("redial-workspace", &other.id)
                .list(list)
                .is_empty()
        );
    }
    assert_eq!(tenant.state(), before);
    assert_eq!(tenant.workspace.list("/v1/tokens").len(), 1);
}

#[test]
fn a_token_has_1800_calls_a_minute_and_publishing_is_not_counted() {
    let workspace = Workspace::on(&Redial::start(&[]), json!({}));
    let customer = workspace.token(&[READ, PUBLISH]);
    let publish = || {
        customer
            .post("/v1/events", json!({"type": "a.b", "data": 1}))
            .expect(202)
    };
    publish();
    at_once(12, |_| {
        for _ in 0..150 {
            customer.get("/v1/notifications").expect(200);
        }
    });
    let refused = customer.get("/v1/notifications");
    refused.refused(429, "rate_limit_exceeded");
    assert_between(refused.header("retry-after").parse().unwrap(), 1.0, 60.0);
    publish();
    workspace
        .token(&[READ])
        .get("/v1/notifications")
        .expect(200);
}
