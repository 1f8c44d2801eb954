//! What a browser needs from HTTP: cookies, guarded forms, and pages that nothing else may use.

use redial_engine::access::digest;
use redial_engine::api::{Query, REQUEST_LIMIT};
use redial_engine::{Error, Result};
use redial_portal::forms::TOKEN_FIELD;
use redial_portal::{Markup, content_security_policy, pages};

use crate::platform::http::{Incoming, Reply};

/// The cookies. One that lasts only through a redirect has a lifetime of its own.
#[derive(Clone, Copy)]
pub enum Cookie {
    Session,
    Operator,
    Link,
    Notice,
}

impl Cookie {
    fn name(self) -> &'static str {
        match self {
            Self::Session => "redial_session",
            Self::Operator => "redial_operator",
            Self::Link => "redial_link",
            Self::Notice => "redial_notice",
        }
    }

    /// Of several, a browser sends the one with the longest path first.
    pub fn read(self, request: &Incoming) -> Option<String> {
        let header = header(request, "cookie")?;
        let mut pairs = header.split(';').filter_map(|it| it.trim().split_once('='));
        Some(pairs.find(|(name, _)| *name == self.name())?.1.into())
    }

    /// An empty `value` removes it.
    pub fn set(self, request: &Incoming, reply: Reply, path: &str, value: &str) -> Reply {
        let lifetime = match self {
            _ if value.is_empty() => "; Max-Age=0",
            Self::Link | Self::Notice => "; Max-Age=60",
            Self::Session | Self::Operator => "",
        };
        let secure = if request.origin().starts_with("https:") {
            "; Secure"
        } else {
            ""
        };
        // Not Strict: visitors arrive from the operator's site, and their first page needs it.
        let name = self.name();
        let cookie =
            format!("{name}={value}; Path={path}; HttpOnly; SameSite=Lax{secure}{lifetime}");
        reply.with_header("Set-Cookie", cookie)
    }
}

pub fn header(request: &Incoming, name: &str) -> Option<String> {
    request.header(name.into())
}

pub fn is_post(request: &Incoming) -> Result<bool> {
    match request.method.as_str() {
        "GET" | "HEAD" => Ok(false),
        "POST" => Ok(true),
        _ => Err(Error::new(
            405,
            "method_not_allowed",
            "These pages take GET and POST.",
        )),
    }
}

/// Only the holder of a session can work this out, and it does not give the session away.
pub fn form_token(session: &str) -> String {
    digest(&format!("form {session}"))
}

/// Reads a form that was sent from one of the portal's own pages. Only signing in has no `token`.
pub async fn form(request: &Incoming, token: Option<&str>) -> Result<Query> {
    let forged = || {
        let message = "This form is out of date, or was sent from another site. Nothing was changed. \
                       Load the page again and retry.";
        Error::new(403, "forged_request", message)
    };
    if !is_same_origin(request) {
        return Err(forged());
    }
    let body = request.body(REQUEST_LIMIT).await?;
    let mut fields = Query::parse(&String::from_utf8_lossy(&body.bytes));
    let given = fields.take(TOKEN_FIELD).unwrap_or_default();
    // Comparing digests tells nothing by its timing.
    if token.is_some_and(|token| digest(token) != digest(&given)) {
        return Err(forged());
    }
    Ok(fields)
}

/// Browsers send `Sec-Fetch-Site` to https and loopback, and `Origin` with every form.
fn is_same_origin(request: &Incoming) -> bool {
    match header(request, "sec-fetch-site") {
        Some(site) => site == "same-origin",
        None => header(request, "origin").is_none_or(|origin| origin == request.origin()),
    }
}

pub fn guarded(status: u16, content_type: &str, body: Vec<u8>) -> Reply {
    let mut reply = Reply::bytes(status, body);
    for (name, value) in [
        ("Content-Type", content_type),
        ("Content-Security-Policy", &content_security_policy()),
        ("Cache-Control", "no-store"),
        ("Referrer-Policy", "same-origin"),
        ("X-Content-Type-Options", "nosniff"),
        ("X-Robots-Tag", "noindex"),
    ] {
        reply.headers.push((name, value.into()));
    }
    reply
}

pub fn page(status: u16, page: Markup) -> Reply {
    guarded(status, "text/html; charset=utf-8", page.0.into())
}

pub fn redirect(path: &str) -> Reply {
    page(303, Markup::default()).with_header("Location", path)
}

/// The page that tells of `error`, with the headers that it calls for.
pub fn error_page(error: &Error, body: Markup) -> Reply {
    let reply = page(error.status, body);
    match error.retry_after_seconds {
        Some(seconds) => reply.with_header("Retry-After", seconds.to_string()),
        None if error.status == 405 => reply.with_header("Allow", "GET, HEAD, POST"),
        None => reply,
    }
}

pub fn refusal(error: &Error) -> Reply {
    error_page(error, pages::refusal(error, None))
}
