//! The routes of `/api/public/v1`: the same operations, in CaseXchange's words.

use std::rc::Rc;

use redial_engine::access::{self, Caller, MANAGE};
use redial_engine::api::casexchange::{
    Answer, CaptureView, Echo, Meta, NewSubscription, Pagination, Record, Refusal, Subscription,
    SubscriptionChange,
};
use redial_engine::api::{self, NoInput, Paging, RotationInput};
use redial_engine::error::require;
use redial_engine::ids::is_uuid;
use redial_engine::time::SECOND;
use redial_engine::webhook::{CAPTURE_LIMIT, Command, LogQuery};
use redial_engine::{Error, Result};
use serde::Serialize;

use super::Host;
use super::session::Session;
use crate::platform::http::{Incoming, Reply, no_route};
use crate::platform::js::constant;
use crate::platform::{clock, isolate};

pub const PREFIX: &str = "/api/public/v1";

enum Route<'a> {
    List,
    Create,
    One(&'a str, Action),
}

enum Action {
    Get,
    Update,
    Delete,
    Deliveries,
    Test,
    Rotate,
    Echo(bool),
    Captures,
}

fn route<'a>(method: &str, path: &[&'a str]) -> Option<Route<'a>> {
    let (id, rest) = match (method, path) {
        ("GET", ["webhooks"]) => return Some(Route::List),
        ("POST", ["webhooks"]) => return Some(Route::Create),
        (_, ["webhooks", id, rest @ ..]) => (id, rest),
        _ => return None,
    };
    let action = match (method, rest) {
        ("GET", []) => Action::Get,
        ("PATCH", []) => Action::Update,
        ("DELETE", []) => Action::Delete,
        ("GET", ["deliveries"]) => Action::Deliveries,
        ("POST", ["test"]) => Action::Test,
        ("POST", ["rotate-secret"]) => Action::Rotate,
        ("POST", ["echo", "enable"]) => Action::Echo(true),
        ("POST", ["echo", "disable"]) => Action::Echo(false),
        ("GET", ["echo", "captures"]) => Action::Captures,
        _ => return None,
    };
    Some(Route::One(id, action))
}

fn meta() -> Meta {
    isolate::with_rng(|rng| Meta::new(rng, clock::now()))
}

pub fn refusal(error: &Error) -> Reply {
    Reply::refusal(
        error,
        &Refusal {
            error: api::Refusal::from(error).error,
            meta: meta(),
        },
    )
}

fn one(status: u16, data: impl Serialize) -> Reply {
    Reply::json(
        status,
        &Answer {
            data,
            pagination: None,
            meta: meta(),
        },
    )
}

fn list(data: Vec<impl Serialize>, pagination: Pagination) -> Reply {
    Reply::json(
        200,
        &Answer {
            data,
            pagination: Some(pagination),
            meta: meta(),
        },
    )
}

fn unrouted(is_known: impl Fn(&str) -> bool) -> Reply {
    let (error, allowed) = no_route(is_known);
    allowed.into_iter().fold(refusal(&error), |reply, allowed| {
        reply.with_header("Allow", allowed)
    })
}

pub(super) async fn serve(host: &Rc<Host>, request: &Incoming) -> Result<Reply> {
    let path = &request.segments()[3..];
    if let ["echo", token] = path {
        return capture(host, request, token).await;
    }
    let key = request.header(constant!("x-api-key")).unwrap_or_default();
    let session = Session::start(host, access::key_not_found, |engine, now| {
        engine.authenticate_key(&key, now)
    })?;
    let Some(chosen) = route(&request.method, path) else {
        return Ok(unrouted(|method| route(method, path).is_some()));
    };
    let writes = request.method != "GET";
    if writes {
        session.caller.require(MANAGE)?;
    }
    let standing = session.admit(writes)?;
    let reply = async {
        standing.map_or(Ok(()), |standing| standing.check(clock::now()))?;
        answer(&session, request, chosen).await
    };
    let mut reply = Box::pin(reply)
        .await
        .unwrap_or_else(|error| refusal(&error));
    if let Some(standing) = standing {
        reply.headers.extend([
            ("X-RateLimit-Limit", standing.limit.to_string()),
            ("X-RateLimit-Remaining", standing.remaining.to_string()),
            (
                "X-RateLimit-Reset",
                ((standing.reset_at + SECOND - 1) / SECOND).to_string(),
            ),
        ]);
    }
    Ok(reply)
}

async fn answer(session: &Session, request: &Incoming, route: Route<'_>) -> Result<Reply> {
    let show = |webhook| Subscription::new(webhook, request.origin());
    let (id, action) = match route {
        Route::List => {
            let pagination = Pagination::read(request.query())?;
            let all = session
                .read(|engine, caller| engine.list_webhooks(caller, Paging::first(usize::MAX)))?;
            let (numbers, pagination) = pagination.cut(all.data);
            return Ok(list(
                session
                    .show_webhooks(&numbers)
                    .await?
                    .into_iter()
                    .map(show)
                    .collect(),
                pagination,
            ));
        }
        Route::Create => {
            let input: NewSubscription = request.json().await?;
            return Ok(one(201, show(session.create_webhook(input.into()).await?)));
        }
        Route::One(id, action) => (id, action),
    };
    require(is_uuid(id), "id", "use the subscription's UUID")?;
    if matches!(action, Action::Test | Action::Rotate | Action::Echo(_)) {
        request.json::<NoInput>().await?;
    }
    Ok(match action {
        Action::Get => one(200, show(session.webhook(id).await?)),
        Action::Update => {
            let input = request.json::<SubscriptionChange>().await?.check()?;
            one(200, show(session.update_webhook(id, input).await?))
        }
        Action::Delete => session
            .delete_webhook(id)
            .await
            .map(|()| Reply::empty(204))?,
        Action::Deliveries => {
            let pagination = Pagination::read(request.query())?;
            let query = LogQuery {
                limit: pagination.limit,
                skip: pagination.skip(),
                ..LogQuery::default()
            };
            let page = session.deliveries(id, query).await?;
            let records = page
                .records
                .into_iter()
                .map(|record| Record::new(record, clock::now()));
            list(records.collect(), pagination.with_total(page.total))
        }
        Action::Test => one(200, Record::new(session.send_test(id).await?, clock::now())),
        Action::Rotate => one(
            200,
            show(session.rotate_secret(id, RotationInput::default()).await?),
        ),
        Action::Echo(on) => {
            let token = session.set_echo(id, on).await?.echo_token;
            one(200, token.map(|token| Echo::new(token, request.origin())))
        }
        Action::Captures => {
            let pagination = Pagination::read(request.query())?;
            let (captures, pagination) =
                pagination.cut(session.captures(id, Command::Captures).await?);
            let id = id.to_ascii_lowercase();
            list(
                captures
                    .into_iter()
                    .map(|capture| CaptureView::new(capture, &id))
                    .collect(),
                pagination,
            )
        }
    })
}

/// The echo URL's token is all the authority that a capture needs.
async fn capture(host: &Rc<Host>, request: &Incoming, token: &str) -> Result<Reply> {
    let mut id = String::new();
    let session = Session::start(
        host,
        || Error::not_found("echo URL"),
        |engine, _| {
            id = engine.webhook_id(engine.webhook_of_echo(token)?)?;
            Ok(Caller::Admin)
        },
    )?;
    if request.method != "POST" {
        return Ok(unrouted(|method| method == "POST"));
    }
    let now = clock::now();
    isolate::admit(&[access::echo_allowance(&id)], now)
        .map_or(Ok(()), |standing| standing.check(now))?;
    let body = request.body(CAPTURE_LIMIT).await?.bytes.into();
    let captured = session
        .captures(
            &id,
            Command::Capture {
                headers: request.all_headers(),
                body,
            },
        )
        .await?
        .pop();
    Ok(one(
        200,
        captured.map(|capture| CaptureView::new(capture, &id)),
    ))
}
