//! A client that keeps cookies and sends forms, and no more.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use redial_tests::*;

pub fn link(workspace: &Api, role: &str) -> String {
    text(
        &workspace
            .post("/v1/portal-links", json!({"role": role}))
            .expect(201)["url"],
    )
}

pub fn home(workspace: &Workspace) -> String {
    format!("/portal/workspaces/{}", workspace.id)
}

pub fn page_of(workspace: &Workspace, webhook: &Webhook) -> String {
    format!("{}/webhooks/{}", home(workspace), webhook.id)
}

/// A delivery that was given up after one attempt, with the path of its page.
pub fn exhausted(workspace: &Workspace, webhook: &Webhook) -> (String, String) {
    workspace.set_policy(json!({"retrySeconds": []}));
    let event = workspace.publish();
    let id = text(&webhook.wait_for(&event, "exhausted")["id"]);
    (
        event,
        format!("{}/deliveries/{id}", page_of(workspace, webhook)),
    )
}

pub struct Visitor {
    pub api: Api,
    /// By name and path.
    cookies: RefCell<BTreeMap<(String, String), String>>,
    /// From the last page that had a form.
    pub form_token: RefCell<String>,
}

impl Visitor {
    pub fn new(redial: &Arc<Redial>) -> Self {
        Self {
            api: redial.anonymous(),
            cookies: RefCell::default(),
            form_token: RefCell::default(),
        }
    }

    #[track_caller]
    pub fn enter(workspace: &Api, role: &str) -> Self {
        let visitor = Self::new(&workspace.redial);
        visitor.get(&link(workspace, role)).expect(200);
        visitor
    }

    /// The `Cookie` header for a path.
    pub fn cookies(&self, path: &str) -> String {
        let is_below = |scope: &str| {
            let rest = path.strip_prefix(scope);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
        };
        let cookies = self.cookies.borrow();
        let sent = cookies.iter().filter(|((_, scope), _)| is_below(scope));
        let pairs: Vec<_> = sent
            .map(|((name, _), value)| format!("{name}={value}"))
            .collect();
        pairs.join("; ")
    }

    /// Takes a path or a whole URL, and follows redirects.
    pub fn get(&self, address: &str) -> Answer {
        let path = address.trim_start_matches(&self.api.redial.url());
        self.follow(self.request("GET", path, ""))
    }

    /// Sends a form with the session's token, and follows redirects.
    pub fn post(&self, path: &str, fields: &[(&str, &str)]) -> Answer {
        let mut body = url::form_urlencoded::Serializer::new(String::new());
        body.append_pair("formToken", &self.form_token.borrow());
        self.follow(self.request("POST", path, &body.extend_pairs(fields).finish()))
    }

    pub fn request(&self, method: &str, path: &str, body: &str) -> Answer {
        let api = self.api.with_header("cookie", &self.cookies(path));
        let answer = match method {
            "POST" => api.send(method, path, body),
            _ => api.send(method, path, ()),
        };
        for cookie in answer.headers.get_all("set-cookie") {
            let cookie = cookie.to_str().unwrap();
            let key = (between(cookie, "", "="), between(cookie, "Path=", ";"));
            match cookie.contains("Max-Age=0") {
                true => self.cookies.borrow_mut().remove(&key),
                false => self
                    .cookies
                    .borrow_mut()
                    .insert(key, between(cookie, "=", ";")),
            };
        }
        let field = r#"name="formToken" value=""#;
        if answer.text.contains(field) {
            self.form_token.replace(between(&answer.text, field, "\""));
        }
        answer
    }

    fn follow(&self, answer: Answer) -> Answer {
        match answer.status {
            303 => self.get(answer.header("location")),
            _ => answer,
        }
    }
}

#[track_caller]
pub fn between(text: &str, before: &str, after: &str) -> String {
    let found = text
        .split_once(before)
        .and_then(|(_, rest)| rest.split_once(after));
    found
        .unwrap_or_else(|| panic!("no `{before}` in {text}"))
        .0
        .into()
}

pub trait Page {
    /// The markup below the style sheet.
    fn body(&self) -> &str;

    fn status(&self) -> u16;

    #[track_caller]
    fn shows(&self, status: u16, texts: &[&str]) -> &Self {
        assert_eq!(self.status(), status, "{}", self.body());
        for text in texts {
            assert!(self.body().contains(text), "no `{text}` in {}", self.body());
        }
        self
    }

    #[track_caller]
    fn lacks(&self, texts: &[&str]) -> &Self {
        for text in texts {
            assert!(
                !self.body().contains(text),
                "`{text}` is in {}",
                self.body()
            );
        }
        self
    }
}

impl Page for Answer {
    fn body(&self) -> &str {
        self.text
            .split_once("</style>")
            .map_or(&self.text, |it| it.1)
    }

    fn status(&self) -> u16 {
        self.status
    }
}
