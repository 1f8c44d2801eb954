//! Calls to a sender's API, over connections that are kept open.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE};
use hyper::{HeaderMap, Method, Request};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde_json::Value;

use crate::report::{median, millis};

const TIMEOUT: Duration = Duration::from_secs(120);
/// Under workerd's 5 s, so that no request goes to a connection that it is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

type Pool = legacy::Client<HttpConnector, Full<Bytes>>;

fn new_pool() -> Pool {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    legacy::Client::builder(TokioExecutor::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .build(connector)
}

#[derive(Clone)]
pub struct Client {
    pool: Pool,
    url: String,
    headers: HeaderMap,
}

impl Client {
    pub fn new(url: &str, token: &str) -> Result<Self> {
        Ok(Self {
            pool: new_pool(),
            url: url.trim_end_matches('/').to_owned(),
            headers: HeaderMap::from_iter([
                (AUTHORIZATION, format!("Bearer {token}").parse()?),
                (CONTENT_TYPE, "application/json".parse()?),
            ]),
        })
    }

    /// The same client without its open connections, for a server that has restarted.
    pub fn reconnected(&self) -> Self {
        Self {
            pool: new_pool(),
            ..self.clone()
        }
    }

    pub fn in_workspace(&self, id: &str) -> Result<Self> {
        let mut client = self.clone();
        client.headers.insert("redial-workspace", id.parse()?);
        Ok(client)
    }

    /// The body of the answer. Any status but a 2xx is an error.
    pub async fn send(&self, method: Method, path: &str, body: String) -> Result<Bytes> {
        let mut request = Request::new(Full::from(body));
        *request.method_mut() = method.clone();
        *request.uri_mut() = format!("{}{path}", self.url).try_into()?;
        *request.headers_mut() = self.headers.clone();
        let exchange = async {
            let (head, body) = self.pool.request(request).await?.into_parts();
            let body = body.collect().await?.to_bytes();
            ensure!(
                head.status.is_success(),
                "answered {}: {}",
                head.status,
                String::from_utf8_lossy(&body)
            );
            Ok(body)
        };
        let answer = tokio::time::timeout(TIMEOUT, exchange)
            .await
            .unwrap_or_else(|late| Err(late.into()));
        answer.with_context(|| format!("{method} {}{path}", self.url))
    }

    async fn json(&self, method: Method, path: &str, body: String) -> Result<Value> {
        Ok(serde_json::from_slice(
            &self.send(method, path, body).await?,
        )?)
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.json(Method::GET, path, String::new()).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<Value> {
        self.json(Method::POST, path, body.to_string()).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Result<Value> {
        self.json(Method::PATCH, path, body.to_string()).await
    }

    /// The median milliseconds of a `GET`, one at a time.
    pub async fn time_get(&self, path: &str) -> Result<f64> {
        median_millis(async |_| self.send(Method::GET, path, String::new()).await).await
    }
}

/// How often [`median_millis`] makes its call.
pub const TIMED_CALLS: usize = 31;

pub async fn median_millis<T>(call: impl AsyncFn(usize) -> Result<T>) -> Result<f64> {
    let mut times = Vec::new();
    for index in 0..TIMED_CALLS {
        let started = Instant::now();
        call(index).await?;
        times.push(millis(started.elapsed()));
    }
    Ok(median(times))
}

/// The text at a JSON pointer of an answer.
pub fn text_at(answer: &Value, pointer: &str) -> Result<String> {
    let text = answer.pointer(pointer).and_then(Value::as_str);
    Ok(text
        .with_context(|| format!("no {pointer} in {answer}"))?
        .to_owned())
}
