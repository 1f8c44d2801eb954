//! Links, sessions, and the operator's way in.

use redial_tests::*;

use crate::visitor::{Page, Visitor, home, link, page_of};

#[test]
fn a_link_works_once() {
    let workspace = Workspace::standard(json!({}));
    let url = link(&workspace, "admin");
    let visit = || Visitor::new(&workspace.redial).get(&url);
    let statuses = std::thread::scope(|scope| {
        [(); 6]
            .map(|()| scope.spawn(|| visit().status))
            .map(|it| it.join().unwrap())
    });
    assert_eq!(
        statuses.iter().filter(|it| **it == 200).count(),
        1,
        "{statuses:?}"
    );
    visit().shows(401, &["This link no longer works"]);
}

#[test]
fn a_preview_of_a_link_does_not_use_it_up() {
    let workspace = Workspace::standard(json!({}));
    let url = link(&workspace, "admin");
    let path = url.trim_start_matches(&workspace.redial.url());

    let scanner = workspace.redial.anonymous();
    let onward = scanner.get(path);
    scanner
        .get(onward.header("location"))
        .shows(400, &["need cookies"]);
    let mut browser = Visitor::new(&workspace.redial);
    browser.request("HEAD", path, "").expect(403);
    browser.api = scanner.with_header("sec-purpose", "prefetch");
    browser.get(path).expect(403);

    browser.api = scanner;
    browser.get(path).shows(200, &["No webhooks yet"]);
}

#[test]
fn the_session_cookie_is_http_only_and_secure_over_https() {
    let workspace = Workspace::standard(json!({}));
    for (scheme, ending) in [("http", "Lax"), ("https", "Lax; Secure")] {
        let url = link(&workspace, "admin");
        let mut visitor = Visitor::new(&workspace.redial);
        visitor.api = visitor.api.with_header("x-forwarded-proto", scheme);
        let first = visitor.request("GET", url.trim_start_matches(&workspace.redial.url()), "");
        let second = visitor.request("GET", first.header("location"), "");
        let attributes = format!("; Path={}; HttpOnly; SameSite={ending}", home(&workspace));
        let cookie = second.header("set-cookie");
        assert!(cookie.ends_with(&attributes), "{cookie}");
    }
}

#[test]
fn a_link_is_no_session_and_a_session_is_no_link_or_token() {
    let workspace = Workspace::standard(json!({}));
    let (anonymous, home) = (workspace.redial.anonymous(), home(&workspace));
    let url = link(&workspace, "admin");
    let cookie = format!("redial_session={}", url.split_once("pass=").unwrap().1);
    anonymous
        .with_header("cookie", &cookie)
        .get(&home)
        .expect(401);

    let session = Visitor::enter(&workspace, "admin")
        .cookies(&home)
        .replace("redial_session=", "");
    Visitor::new(&workspace.redial)
        .get(&format!("/portal/enter?pass={session}"))
        .expect(401);
    anonymous
        .with_token(&session)
        .get("/v1/webhooks")
        .refused(401, "unauthorized");
}

#[test]
fn signing_out_ends_the_session_on_the_server() {
    let workspace = Workspace::standard(json!({}));
    let home = home(&workspace);
    for (role, below) in [("support", home.as_str()), ("operator", "/portal")] {
        let visitor = Visitor::enter(&workspace, role);
        let kept = visitor.api.with_header("cookie", &visitor.cookies(&home));
        kept.get(&home).expect(200);
        visitor.post(&format!("{below}/sign-out"), &[]).expect(200);
        assert_eq!(visitor.cookies(&home), "");
        kept.get(&home).shows(401, &["Your session has ended"]);
    }
}

#[test]
fn a_suspended_workspace_is_closed_to_its_customers_but_not_to_the_operator() {
    let workspace = Workspace::standard(json!({}));
    let [customer, operator] = ["admin", "operator"].map(|role| Visitor::enter(&workspace, role));
    workspace.update(json!({"suspended": true}));
    customer.get(&home(&workspace)).shows(403, &["suspended"]);
    operator
        .get(&home(&workspace))
        .shows(200, &["This workspace is suspended"]);
    workspace.update(json!({"suspended": false}));
    customer
        .get(&home(&workspace))
        .shows(200, &[])
        .lacks(&["suspended"]);
}

#[test]
fn only_the_admin_token_makes_an_operator() {
    let workspace = Workspace::standard(json!({}));
    let redial = &workspace.redial;
    let scopes = json!({"scopes": ["webhooks:manage", "events:publish"]});
    let token = text(&redial.admin().post("/v1/tokens", scopes).expect(201)["token"]);
    let visitor = Visitor::enter(&workspace, "admin");
    let session = visitor
        .cookies(&home(&workspace))
        .replace("redial_session=", "");
    for wrong in ["", &ADMIN_TOKEN[1..], &token, &session] {
        let answer = visitor.post("/portal/sign-in", &[("token", wrong)]);
        answer.shows(401, &["That is not the admin token."]);
    }
    let holder = redial.anonymous().with_token(&token);
    holder
        .post("/v1/portal-links", json!({"role": "operator"}))
        .expect(403);
    let posing = redial
        .anonymous()
        .with_header("cookie", &format!("redial_operator={session}"));
    assert_eq!(posing.get("/portal").header("location"), "/portal/sign-in");
    posing.get("/portal/workspaces/default").expect(401);
}

#[test]
fn the_operator_sees_the_unhealthy_first_and_opens_them_until_the_token_changes() {
    let redial = Redial::start(&[]);
    let troubled = Workspace::on(&redial, json!({"name": "Older and troubled"}));
    let healthy = Workspace::on(&redial, json!({"name": "Newer and healthy"}));
    let webhook = troubled.webhook(410);
    troubled.publish();
    webhook.wait_until("status", "disabled");

    let operator = Visitor::new(&redial);
    operator
        .get("/portal")
        .shows(200, &["Admin token"])
        .lacks(&["troubled"]);
    operator
        .post("/portal/sign-in", &[("token", ADMIN_TOKEN)])
        .expect(200);
    let path = page_of(&troubled, &webhook);
    let list = wait_until(|| operator.get("/portal").text, |page| page.contains(&path));
    assert!(list.find("Older and troubled").unwrap() < list.find("Newer and healthy").unwrap());
    operator.get(&path).shows(200, &["Turn back on"]);
    operator.post(&format!("{path}/activate"), &[]).expect(200);
    assert_eq!(webhook.read()["status"], "active");
    operator
        .get(&format!("/portal/workspaces?id={}", healthy.id))
        .shows(200, &["Newer and healthy"]);
    operator.get("/portal/workspaces/nobody").expect(404);

    let customer = Visitor::enter(&troubled, "admin");
    redial.restart_with(&[(
        "REDIAL_ADMIN_TOKEN",
        "another-admin-token-of-the-redial-tests",
    )]);
    operator.get(&path).expect(401);
    customer.get(&path).expect(200);
}
