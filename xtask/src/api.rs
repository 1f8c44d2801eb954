//! A small blocking client for a local Redial.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ureq::Agent;
use ureq::http::{Method, Request};

const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Api {
    agent: Agent,
    url: String,
    token: String,
}

impl Api {
    pub fn new(url: impl Into<String>, token: impl Into<String>) -> Self {
        let config = Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .timeout_global(Some(TIMEOUT));
        Self {
            agent: config.build().into(),
            url: url.into(),
            token: token.into(),
        }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.call(Method::GET, path, String::new())
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.call(Method::POST, path, body.to_string())
    }

    pub fn patch(&self, path: &str, body: &Value) -> Result<Value> {
        self.call(Method::PATCH, path, body.to_string())
    }

    pub fn delete(&self, path: &str) -> Result<Value> {
        self.call(Method::DELETE, path, String::new())
    }

    /// The `data` of a successful answer, or null if it has none.
    fn call(&self, method: Method, path: &str, body: String) -> Result<Value> {
        let call = format!("{method} {path}");
        let request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url))
            .header("authorization", format!("Bearer {}", self.token))
            .header("content-type", "application/json")
            .body(body)?;
        let mut response = self.agent.run(request).with_context(|| call.clone())?;
        let text = response.body_mut().read_to_string()?;
        ensure!(
            response.status().is_success(),
            "{call} answered {}: {text}",
            response.status()
        );
        Ok(serde_json::from_str::<Value>(&text).unwrap_or_default()["data"].clone())
    }
}
