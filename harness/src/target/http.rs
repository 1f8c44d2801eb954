//! Drives a sender through its HTTP API, from request templates and JSON pointers.

use super::operation::{Operation, Refused, Reply};
use super::{CALL_TIMEOUT, template};
use crate::judge::excerpt;
use anyhow::{Context, Result, bail, ensure};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName};
use reqwest::{Client, Method, Url};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::time::Duration;

type Texts = BTreeMap<String, String>;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Api {
    url: String,
    #[serde(default)]
    headers: Texts,
    /// Replaces `headers` where a case wants credentials that may only read.
    pub read_only_headers: Option<Texts>,
    /// A JSON pointer to the code in a refusal.
    error_code: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// A method and a path, as in `POST /webhooks`.
    request: String,
    #[serde(default)]
    query: Texts,
    /// Replaces the API's headers.
    headers: Option<Texts>,
    body: Option<Value>,
    /// JSON pointers into the answer, or into each of its `items`.
    #[serde(default)]
    result: Texts,
    /// For each field of the result, the harness's word for each of the sender's values.
    #[serde(default)]
    translate: BTreeMap<String, Texts>,
    items: Option<String>,
    next_cursor: Option<String>,
    then: Option<Box<Call>>,
}

impl Api {
    pub fn validate(&self) -> Result<()> {
        let url = Url::parse(&self.url)
            .ok()
            .filter(|url| url.scheme().starts_with("http"));
        url.with_context(|| format!("http.url: {:?} is not an http or https URL", self.url))?;
        validate_pointers(&self.error_code).context("http.error_code")
    }
}

impl Call {
    fn chain(&self) -> impl Iterator<Item = &Call> {
        std::iter::successors(Some(self), |call| call.then.as_deref())
    }

    pub fn placeholders(&self) -> Vec<String> {
        let parts = self
            .chain()
            .map(|call| json!([call.request, call.query, call.headers, call.body]));
        template::names(&parts.collect())
    }

    pub fn validate(&self, operation: Operation) -> Result<()> {
        let known = operation.arguments();
        for name in self.placeholders() {
            let root = name.split('.').next().unwrap_or_default();
            ensure!(
                known.contains(&root),
                "unknown placeholder {{{name}}}. Here there are {}",
                known.join(", ")
            );
        }
        for call in self.chain() {
            call.method_and_path().context("request")?;
            validate_pointers(
                call.result
                    .values()
                    .chain(&call.items)
                    .chain(&call.next_cursor),
            )?;
        }
        Ok(())
    }

    fn method_and_path(&self) -> Result<(Method, &str)> {
        let parts = self.request.trim().split_once(' ');
        let (method, path) =
            parts.context("expected a method and a path, as in `POST /webhooks`")?;
        ensure!(path.trim().starts_with('/'), "the path has to start with /");
        Ok((method.to_uppercase().parse()?, path.trim()))
    }

    fn read(&self, answer: &Value) -> Result<Map<String, Value>> {
        let Some(pointer) = &self.items else {
            return Ok(self.fields(answer));
        };
        let items = answer.pointer(pointer).and_then(Value::as_array);
        let items = items.with_context(|| format!("items: the answer has no list at {pointer}"))?;
        let items = items
            .iter()
            .map(|item| Value::from(self.fields(item)))
            .collect();
        let cursor = self
            .next_cursor
            .as_ref()
            .and_then(|pointer| answer.pointer(pointer));
        Ok(Map::from_iter([
            ("items".into(), items),
            ("next_cursor".into(), json!(cursor)),
        ]))
    }

    fn fields(&self, source: &Value) -> Map<String, Value> {
        let mut fields = Map::from_iter([("raw".into(), source.clone())]);
        for (name, pointer) in &self.result {
            let value = source.pointer(pointer).cloned().unwrap_or_default();
            let word = self
                .translate
                .get(name)
                .and_then(|words| words.get(&template::plain(&value)));
            fields.insert(name.clone(), word.map_or(value, |word| json!(word)));
        }
        fields
    }
}

fn validate_pointers<'a>(pointers: impl IntoIterator<Item = &'a String>) -> Result<()> {
    for pointer in pointers {
        let valid = pointer.is_empty() || pointer.starts_with('/');
        ensure!(
            valid,
            "{pointer:?} is not a JSON pointer, such as \"/data/id\""
        );
    }
    Ok(())
}

pub struct HttpDriver {
    api: Api,
    calls: BTreeMap<Operation, Call>,
    client: Client,
}

impl HttpDriver {
    pub fn new(api: Api, calls: BTreeMap<Operation, Call>) -> Result<Self> {
        let client = Client::builder()
            .timeout(CALL_TIMEOUT)
            // Shorter than servers keep an idle connection, so that none closes under a request.
            .pool_idle_timeout(Duration::from_secs(1))
            .redirect(reqwest::redirect::Policy::none())
            .build()?;
        Ok(Self { api, calls, client })
    }

    pub async fn call(&self, operation: Operation, mut arguments: Value) -> Result<Reply> {
        let mut result = Map::new();
        for call in self.calls[&operation].chain() {
            let (status, text) = self.send(call, &arguments).await?;
            let answer: Value = serde_json::from_str(&text).unwrap_or_default();
            match status {
                200..300 => result.extend(call.read(&answer)?),
                400..500 => {
                    let code = self
                        .api
                        .error_code
                        .as_ref()
                        .and_then(|code| answer.pointer(code));
                    let (code, message) = (code.map(template::plain), excerpt(&text));
                    return Ok(Reply::Refused(Refused {
                        status,
                        code,
                        message,
                    }));
                }
                _ => bail!("{} answered {status}: {}", call.request, excerpt(&text)),
            }
            arguments["result"] = result.clone().into();
        }
        Ok(Reply::Result(result.into()))
    }

    async fn send(&self, call: &Call, arguments: &Value) -> Result<(u16, String)> {
        let (method, path) = call.method_and_path()?;
        let url = self.api.url.trim_end_matches('/').to_owned() + &template::path(path, arguments)?;
        let mut request = self.client.request(method, url);
        for (name, value) in &call.query {
            // A parameter that has no value in this call, such as the first page's cursor, is left out.
            if let Ok(value) = template::text(value, arguments) {
                request = request.query(&[(name, value)]);
            }
        }
        if let Some(body) = &call.body {
            let body = template::json(body, arguments)?.unwrap_or_default();
            request = request.header(CONTENT_TYPE, "application/json").body(body);
        }
        let sent = request.headers(self.headers(call, arguments)?).send().await;
        let response = sent.map_err(reqwest::Error::without_url);
        let response =
            response.with_context(|| format!("no answer from http.url, {}", self.api.url))?;
        Ok((response.status().as_u16(), response.text().await?))
    }

    fn headers(&self, call: &Call, arguments: &Value) -> Result<HeaderMap> {
        let read_only = self
            .api
            .read_only_headers
            .as_ref()
            .filter(|_| arguments["read_only"] == true);
        let templates = read_only
            .or(call.headers.as_ref())
            .unwrap_or(&self.api.headers);
        let header = |name: &str, value| -> Result<(HeaderName, _)> {
            Ok((
                name.parse()?,
                template::text(value, arguments)?.trim().parse()?,
            ))
        };
        let headers = templates
            .iter()
            .map(|(name, value)| header(name, value).with_context(|| format!("the header {name}")));
        headers.collect()
    }
}
