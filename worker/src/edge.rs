//! The edge: it finds a request's workspace and passes the request on, unread.

use futures_util::future::try_join_all;
use redial_engine::access::{self, ECHO_PREFIX, Home, TOKEN_PREFIX, is_workspace_id};
use redial_engine::api::{
    HealthView, Paging, REQUEST_LIMIT, ResealInput, ResealView, WorkspaceInput, WorkspaceView,
    read_json,
};
use redial_engine::settings::Settings;
use redial_engine::workspace::DEFAULT_WORKSPACE;
use redial_engine::{Error, Result};
use redial_store::DirectoryFilter;
use worker::{Env, web_sys};

use crate::directory;
use crate::platform::http::{Incoming, Reply, no_route};
use crate::platform::js::constant;
use crate::platform::{isolate, usage};
use crate::portal;
use crate::workspace::{self, Question, public};

const OPENAPI: &str = include_str!("../../openapi/openapi.json");
const RESEALS_PER_CALL: usize = 40;

/// Who answers a request.
pub enum Place {
    Workspace(String),
    /// The operator's calls about all workspaces.
    Edge,
}

pub async fn serve(request: Incoming, env: &Env) -> web_sys::Response {
    usage::count(|usage| usage.worker_requests += 1);
    if let Some(reply) = open_to_all(&request) {
        return request.answer(reply).await;
    }
    let reply = match isolate::settings(env).and_then(|settings| locate(&request, &settings)) {
        Ok(Place::Workspace(id)) => {
            match async { workspace::peer(env, &id)?.forward(&request).await }.await {
                Ok(response) => return response,
                Err(error) => Err(error),
            }
        }
        Ok(Place::Edge) if portal::serves(&request) => {
            Box::pin(portal::serve_at_edge(&request, env)).await
        }
        Ok(Place::Edge) => administer(&request, env).await,
        Err(error) => Err(error),
    };
    let reply = reply.unwrap_or_else(|error| refuse(&request, error));
    request.answer(reply).await
}

/// The calls that need neither a token nor any setting.
fn open_to_all(request: &Incoming) -> Option<Reply> {
    let reply = match request.path() {
        "/health" => Reply::data(200, HealthView { status: "ok" }),
        "/openapi.json" => {
            Reply::json_text(200, OPENAPI.into()).with_header("Access-Control-Allow-Origin", "*")
        }
        _ => return None,
    };
    Some(match request.method.as_str() {
        "GET" | "HEAD" => reply,
        _ => Reply::from(no_route(|method| method == "GET").0).with_header("Allow", "GET"),
    })
}

/// An error, in the form of the API that was called.
pub fn refuse(request: &Incoming, error: Error) -> Reply {
    if request.path().starts_with(public::PREFIX) {
        public::refusal(&error)
    } else if portal::serves(request) {
        portal::refusal(&error)
    } else {
        error.into()
    }
}

pub fn bearer_token(request: &Incoming) -> Option<String> {
    Some(access::bearer(&request.header(constant!("authorization"))?)?.into())
}

pub fn locate(request: &Incoming, settings: &Settings) -> Result<Place> {
    let home = match request.segments()[..] {
        ["v1", ref path @ ..] => {
            let token = bearer_token(request).ok_or_else(access::unauthorized)?;
            if settings.is_admin_token(&token) {
                return locate_for_admin(request, path);
            }
            Home::of(&token, TOKEN_PREFIX).ok_or_else(access::unauthorized)?
        }
        ["api", "public", "v1", "echo", token] => {
            Home::of(token, ECHO_PREFIX).ok_or_else(|| Error::not_found("echo URL"))?
        }
        ["api", "public", "v1", ..] => {
            let key = request.header(constant!("x-api-key"));
            access::home_of_key(key.as_deref(), bearer_token(request).as_deref(), settings)?
        }
        ["portal", ref path @ ..] => return Ok(portal::locate(path)),
        _ => return Err(no_route(|_| false).0),
    };
    Ok(Place::Workspace(home.workspace))
}

fn locate_for_admin(request: &Incoming, path: &[&str]) -> Result<Place> {
    let id = match path {
        ["workspaces"] | ["reseal"] => return Ok(Place::Edge),
        ["workspaces", id] => (*id).into(),
        _ => request
            .header(constant!("redial-workspace"))
            .unwrap_or_else(|| DEFAULT_WORKSPACE.into()),
    };
    if is_workspace_id(&id) {
        Ok(Place::Workspace(id))
    } else {
        Err(Error::not_found("workspace"))
    }
}

async fn administer(request: &Incoming, env: &Env) -> Result<Reply> {
    match (request.method.as_str(), &request.segments()[1..]) {
        ("GET", ["workspaces"]) => {
            let page =
                directory::list(env, DirectoryFilter::All, request.query().paging()?).await?;
            Ok(Reply::json(200, &page.map(|listing| listing.view)))
        }
        ("POST", ["workspaces"]) => Ok(Reply::data(201, create_workspace(request, env).await?)),
        ("POST", ["reseal"]) => Ok(Reply::data(200, reseal(request.json().await?, env).await?)),
        _ => Ok(workspace::v1::unrouted(request)),
    }
}

async fn create_workspace(request: &Incoming, env: &Env) -> Result<WorkspaceView> {
    let body = request.body(REQUEST_LIMIT).await?.bytes;
    let id = isolate::with_rng(|rng| read_json::<WorkspaceInput>(&body)?.choose_id(rng))?;
    // Under a wrong master key, a new workspace would be sealed with it.
    let default = Question::Reseal {
        id: DEFAULT_WORKSPACE.into(),
        abandon_lost_key: false,
    };
    workspace::peer(env, DEFAULT_WORKSPACE)?
        .ask::<_, ()>(default)
        .await?;
    workspace::peer(env, &id)?
        .ask(Question::Create {
            id,
            body: body.into(),
        })
        .await
}

async fn reseal(input: ResealInput, env: &Env) -> Result<ResealView> {
    let paging = Paging {
        limit: RESEALS_PER_CALL,
        before: Paging::read_cursor(input.cursor)?,
    };
    let page = directory::list(env, DirectoryFilter::All, paging).await?;
    let reseal = async |id: &String| {
        let question = Question::Reseal {
            id: id.clone(),
            abandon_lost_key: input.abandon_lost_key,
        };
        workspace::peer(env, id)?.ask::<_, ()>(question).await
    };
    let count = try_join_all(page.data.iter().map(|listing| reseal(&listing.view.id)))
        .await?
        .len();
    Ok(ResealView {
        count,
        next_cursor: page.meta.next_cursor,
    })
}
