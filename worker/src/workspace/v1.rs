//! The routes of `/v1`.

use std::rc::Rc;

use redial_engine::access::{self, MANAGE, PUBLISH, READ, Role};
use redial_engine::api::{
    BATCH_LIMIT, EVENT_REQUEST_LIMIT, NoInput, Page, PortalLinkInput, PortalLinkView, read_batch,
    read_event,
};
use redial_engine::time::Timestamp;
use redial_engine::{Error, Result};

use super::Host;
use super::session::Session;
use crate::edge::bearer_token;
use crate::platform::http::{Incoming, Reply, no_route};
use crate::platform::isolate::with_rng;
use crate::platform::js::constant;
use crate::platform::{clock, usage};

enum Route<'a> {
    Publish,
    PublishBatch,
    Admin(AdminRoute<'a>),
    Read(ReadRoute<'a>),
    Manage(ManageRoute<'a>),
}

enum AdminRoute<'a> {
    /// Served at the edge for the admin, so whoever reaches a workspace with it is refused.
    AllWorkspaces,
    Workspace,
    UpdateWorkspace,
    DeleteWorkspace,
    Tokens,
    CreateToken,
    RevokeToken(&'a str),
    PortalLink,
    Usage,
}

enum ReadRoute<'a> {
    Webhooks,
    Webhook(&'a str),
    Stats(&'a str),
    Deliveries(&'a str),
    Delivery(&'a str, &'a str),
    Attempts(&'a str, &'a str),
    Events,
    Event(&'a str),
    Notifications,
}

enum ManageRoute<'a> {
    Create,
    Update(&'a str),
    Delete(&'a str),
    Test(&'a str),
    Rotate(&'a str),
    Recover(&'a str),
    Replay(&'a str),
    Retry(&'a str, &'a str),
}

fn route<'a>(method: &str, path: &[&'a str]) -> Option<Route<'a>> {
    use Route::{Admin, Manage, Read};
    Some(match (method, path) {
        ("POST", ["events"]) => Route::Publish,
        ("POST", ["events", "batch"]) => Route::PublishBatch,
        ("GET" | "POST", ["workspaces"]) | ("POST", ["reseal"]) => Admin(AdminRoute::AllWorkspaces),
        ("GET", ["workspaces", _]) => Admin(AdminRoute::Workspace),
        ("PATCH", ["workspaces", _]) => Admin(AdminRoute::UpdateWorkspace),
        ("DELETE", ["workspaces", _]) => Admin(AdminRoute::DeleteWorkspace),
        ("GET", ["tokens"]) => Admin(AdminRoute::Tokens),
        ("POST", ["tokens"]) => Admin(AdminRoute::CreateToken),
        ("DELETE", ["tokens", id]) => Admin(AdminRoute::RevokeToken(id)),
        ("POST", ["portal-links"]) => Admin(AdminRoute::PortalLink),
        ("GET", ["usage"]) => Admin(AdminRoute::Usage),
        ("GET", ["webhooks"]) => Read(ReadRoute::Webhooks),
        ("GET", ["webhooks", id]) => Read(ReadRoute::Webhook(id)),
        ("GET", ["webhooks", id, "stats"]) => Read(ReadRoute::Stats(id)),
        ("GET", ["webhooks", id, "deliveries"]) => Read(ReadRoute::Deliveries(id)),
        ("GET", ["webhooks", id, "deliveries", delivery]) => {
            Read(ReadRoute::Delivery(id, delivery))
        }
        ("GET", ["webhooks", id, "deliveries", delivery, "attempts"]) => {
            Read(ReadRoute::Attempts(id, delivery))
        }
        ("GET", ["events"]) => Read(ReadRoute::Events),
        ("GET", ["events", id]) => Read(ReadRoute::Event(id)),
        ("GET", ["notifications"]) => Read(ReadRoute::Notifications),
        ("POST", ["webhooks"]) => Manage(ManageRoute::Create),
        ("PATCH", ["webhooks", id]) => Manage(ManageRoute::Update(id)),
        ("DELETE", ["webhooks", id]) => Manage(ManageRoute::Delete(id)),
        ("POST", ["webhooks", id, "test"]) => Manage(ManageRoute::Test(id)),
        ("POST", ["webhooks", id, "rotate-secret"]) => Manage(ManageRoute::Rotate(id)),
        ("POST", ["webhooks", id, "recover"]) => Manage(ManageRoute::Recover(id)),
        ("POST", ["webhooks", id, "replay"]) => Manage(ManageRoute::Replay(id)),
        ("POST", ["webhooks", id, "deliveries", delivery, "retry"]) => {
            Manage(ManageRoute::Retry(id, delivery))
        }
        _ => return None,
    })
}

pub fn unrouted(request: &Incoming) -> Reply {
    let (error, allowed) = no_route(|method| route(method, &request.segments()[1..]).is_some());
    allowed.into_iter().fold(error.into(), |reply, allowed| {
        reply.with_header("Allow", allowed)
    })
}

pub(super) async fn serve(host: &Rc<Host>, request: &Incoming) -> Result<Reply> {
    let token = bearer_token(request).ok_or_else(access::unauthorized)?;
    let absent = || match host.object.settings() {
        Ok(settings) if settings.is_admin_token(&token) => Error::not_found("workspace"),
        _ => access::unauthorized(),
    };
    let session = Session::start(host, absent, |engine, now| {
        let caller = engine.authenticate(&token, now)?;
        let is_elsewhere = || {
            request
                .header(constant!("redial-workspace"))
                .is_some_and(|id| id != engine.id())
        };
        if caller.require_admin().is_err() && is_elsewhere() {
            return Err(Error::not_found("workspace"));
        }
        Ok(caller)
    })?;
    let Some(route) = route(&request.method, &request.segments()[1..]) else {
        return Ok(unrouted(request));
    };
    // Each is refused before its body is read. The rare ones are boxed to keep a publish small.
    let admit = |writes| {
        session
            .admit(writes)?
            .map_or(Ok(()), |standing| standing.check(clock::now()))
    };
    match route {
        Route::Publish => publish(&session, request, false).await,
        Route::PublishBatch => publish(&session, request, true).await,
        Route::Admin(route) => {
            session.caller.require_admin()?;
            Box::pin(administer(&session, request, route)).await
        }
        Route::Read(route) => {
            admit(false).and_then(|()| session.caller.require(READ))?;
            Box::pin(read(&session, request, route)).await
        }
        Route::Manage(route) => {
            admit(true).and_then(|()| session.caller.require(MANAGE))?;
            Box::pin(manage(&session, request, route)).await
        }
    }
}

async fn publish(session: &Session, request: &Incoming, is_batch: bool) -> Result<Reply> {
    session.caller.require(PUBLISH)?;
    let body = request
        .body(if is_batch {
            BATCH_LIMIT
        } else {
            EVENT_REQUEST_LIMIT
        })
        .await?;
    let profile = session.read(|engine, _| Ok(engine.profile()))?;
    let drafts = if is_batch {
        read_batch(&body.bytes, profile)?
    } else {
        vec![read_event(&body.bytes, profile)?]
    };
    let views = session.publish(drafts, is_batch).await?;
    Ok(if is_batch {
        Reply::data(202, views)
    } else {
        Reply::data(202, views.first())
    })
}

async fn administer(session: &Session, request: &Incoming, route: AdminRoute<'_>) -> Result<Reply> {
    Ok(match route {
        AdminRoute::AllWorkspaces => unrouted(request),
        AdminRoute::Workspace => Reply::data(200, session.read(|engine, _| Ok(engine.view()))?),
        AdminRoute::UpdateWorkspace => {
            Reply::data(200, session.update_workspace(request.json().await?).await?)
        }
        AdminRoute::DeleteWorkspace => session
            .delete_workspace()
            .await
            .map(|()| Reply::empty(204))?,
        AdminRoute::Tokens => {
            let paging = request.query().paging()?;
            Reply::json(
                200,
                &session.read(|engine, caller| engine.list_tokens(caller, paging))?,
            )
        }
        AdminRoute::CreateToken => {
            let input = request.json().await?;
            let token = session.change(|engine, caller, now| {
                with_rng(|rng| engine.create_token(caller, input, rng, now))
            })?;
            Reply::data(201, token)
        }
        AdminRoute::RevokeToken(id) => {
            session.change(|engine, caller, _| engine.revoke_token(caller, id))?;
            Reply::empty(204)
        }
        AdminRoute::PortalLink => {
            let role = request
                .json::<PortalLinkInput>()
                .await?
                .role
                .unwrap_or(Role::Admin);
            let pass = session.change(|engine, caller, now| {
                with_rng(|rng| engine.create_portal_link(caller, role, rng, now))
            })?;
            let url = format!("{}/portal/enter?pass={}", request.origin(), pass.text);
            Reply::data(
                201,
                PortalLinkView {
                    url,
                    role,
                    expires_at: Timestamp(pass.expires_at),
                },
            )
        }
        AdminRoute::Usage => Reply::data(200, usage::snapshot(session.storage_bytes().await?)),
    })
}

async fn read(session: &Session, request: &Incoming, route: ReadRoute<'_>) -> Result<Reply> {
    let paging = || request.query().paging();
    Ok(match route {
        ReadRoute::Webhooks => Reply::json(200, &session.webhooks(paging()?).await?),
        ReadRoute::Webhook(id) => Reply::data(200, session.webhook(id).await?),
        ReadRoute::Stats(id) => Reply::data(200, session.stats(id).await?),
        ReadRoute::Deliveries(id) => {
            let page = session.deliveries(id, request.query().log_query()?).await?;
            Reply::json(
                200,
                &Page::new(page.records, page.next).map(|record| record.view),
            )
        }
        ReadRoute::Delivery(id, delivery) => {
            Reply::data(200, session.delivery(id, delivery).await?.view)
        }
        ReadRoute::Attempts(id, delivery) => {
            let paging = paging()?;
            let numbered = session
                .attempts(id, delivery)
                .await?
                .into_iter()
                .map(|it| (i64::from(it.number), it));
            let found = numbered.filter(|(number, _)| paging.positions().contains(number));
            Reply::json(200, &Page::of(found.collect(), paging.limit))
        }
        ReadRoute::Events => {
            let paging = paging()?;
            Reply::json(
                200,
                &session.read(|engine, caller| engine.list_events(caller, paging))?,
            )
        }
        ReadRoute::Event(id) => Reply::data(200, session.event(id).await?),
        ReadRoute::Notifications => Reply::json(200, &session.notifications(paging()?)?),
    })
}

async fn manage(session: &Session, request: &Incoming, route: ManageRoute<'_>) -> Result<Reply> {
    Ok(match route {
        ManageRoute::Create => {
            Reply::data(201, session.create_webhook(request.json().await?).await?)
        }
        ManageRoute::Update(id) => Reply::data(
            200,
            session.update_webhook(id, request.json().await?).await?,
        ),
        ManageRoute::Delete(id) => session
            .delete_webhook(id)
            .await
            .map(|()| Reply::empty(204))?,
        ManageRoute::Rotate(id) => {
            Reply::data(200, session.rotate_secret(id, request.json().await?).await?)
        }
        ManageRoute::Recover(id) => {
            Reply::data(200, session.recover(id, request.json().await?).await?)
        }
        ManageRoute::Replay(id) => {
            Reply::data(200, session.replay(id, request.json().await?).await?)
        }
        ManageRoute::Test(id) => {
            request.json::<NoInput>().await?;
            Reply::data(200, session.send_test(id).await?.view)
        }
        ManageRoute::Retry(id, delivery) => {
            request.json::<NoInput>().await?;
            Reply::data(200, session.retry(id, delivery).await?.view)
        }
    })
}
