use std::sync::Arc;

use serde_json::Value;
use ureq::AsSendBody;
use ureq::http::{self, HeaderMap};

use crate::wait::PATIENCE;
use crate::{Redial, text};

/// A caller of one Redial, with fixed headers. It follows the server across restarts.
#[derive(Clone)]
pub struct Api {
    pub redial: Arc<Redial>,
    prefix: String,
    headers: Vec<(String, String)>,
    agent: ureq::Agent,
}

impl Api {
    pub(crate) fn new(redial: Arc<Redial>) -> Self {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            // The runtime closes idle connections, which would race with their reuse.
            .max_idle_connections(0)
            .timeout_global(Some(PATIENCE));
        Self {
            redial,
            prefix: String::new(),
            headers: Vec::new(),
            agent: config.build().into(),
        }
    }

    /// The same caller with a header added or replaced.
    pub fn with_header(&self, name: &str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers
            .retain(|(old, _)| !old.eq_ignore_ascii_case(name));
        api.headers.push((name.to_owned(), value.to_owned()));
        api
    }

    pub fn with_token(&self, token: &str) -> Self {
        self.with_header("authorization", &format!("Bearer {token}"))
    }

    /// The same caller, whose paths start below `prefix`.
    pub fn under(&self, prefix: &str) -> Self {
        let mut api = self.clone();
        api.prefix.push_str(prefix);
        api
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Answer {
        self.call("GET", path, Value::Null)
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.call("POST", path, body)
    }

    #[track_caller]
    pub fn patch(&self, path: &str, body: Value) -> Answer {
        self.call("PATCH", path, body)
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Answer {
        self.call("DELETE", path, Value::Null)
    }

    /// Calls with a JSON body, or with none when `body` is null.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: Value) -> Answer {
        match body {
            Value::Null if matches!(method, "GET" | "DELETE") => self.send(method, path, ()),
            Value::Null => self.send(method, path, ""),
            body => self.with_header("content-type", "application/json").send(
                method,
                path,
                body.to_string(),
            ),
        }
    }

    /// Calls with these very bytes, and adds no content type.
    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: impl AsSendBody) -> Answer {
        match self.try_send(method, path, body) {
            Ok(answer) => answer,
            Err(error) => panic!("{method} {}{path}: {error}", self.prefix),
        }
    }

    /// Like `send`, for a server that may be gone.
    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        body: impl AsSendBody,
    ) -> Result<Answer, ureq::Error> {
        let url = format!("{}{}{path}", self.redial.url(), self.prefix);
        let mut request = http::Request::builder().method(method).uri(&url);
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let (head, mut body) = self.agent.run(request.body(body)?)?.into_parts();
        let text = body.with_config().limit(u64::MAX).read_to_string()?;
        Ok(Answer {
            call: format!("{method} {url:.200}"),
            status: head.status.as_u16(),
            headers: head.headers,
            json: serde_json::from_str(&text).unwrap_or_default(),
            text,
        })
    }

    /// Every item of a `/v1` list, page after page.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut items = Vec::new();
        let mut cursor = String::new();
        loop {
            let page = self.get(&format!("{path}{separator}limit=100{cursor}"));
            items.extend(page.items());
            match &page.json["meta"]["nextCursor"] {
                Value::Null => return items,
                next => cursor = format!("&cursor={}", text(next)),
            }
        }
    }
}

/// What Redial answered.
#[derive(Debug)]
pub struct Answer {
    call: String,
    pub status: u16,
    pub text: String,
    /// Null when the body is not JSON.
    pub json: Value,
    pub headers: HeaderMap,
}

impl Answer {
    /// Asserts the status and returns `data`.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}: {:.1000}", self.call, self.text);
        self.json["data"].clone()
    }

    /// Asserts a 200 and returns the list in `data`.
    #[track_caller]
    pub fn items(&self) -> Vec<Value> {
        serde_json::from_value(self.expect(200)).expect("`data` is a list")
    }

    /// Asserts the status and the error's code, and returns its message.
    #[track_caller]
    pub fn refused(&self, status: u16, code: &str) -> String {
        self.expect(status);
        assert_eq!(self.json["error"]["code"], code, "{}", self.call);
        text(&self.json["error"]["message"])
    }

    /// Asserts a `validation_error` whose message names `cause`.
    #[track_caller]
    pub fn invalid(&self, cause: &str) {
        let message = self.refused(400, "validation_error");
        assert!(
            message.contains(cause),
            "`{cause}` is not named in: {message}"
        );
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        match self.headers.get(name) {
            Some(value) => value.to_str().expect("an ASCII header"),
            None => panic!("{}: no `{name}` in {:?}", self.call, self.headers),
        }
    }
}
