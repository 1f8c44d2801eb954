//! The pages that belong to no one workspace: the ways in and out, and the operator's list.

use redial_engine::access::{Role, is_workspace_id};
use redial_engine::api::Paging;
use redial_engine::{Error, Result};
use redial_portal::pages::{self, Overview};
use redial_portal::paths;
use redial_store::DirectoryFilter;
use worker::Env;

use super::browser::{self, Cookie, form_token, page, redirect};
use super::passes::{self, Wish};
use crate::directory;
use crate::platform::http::{Incoming, Reply};

const WORKSPACES_PER_PAGE: usize = 50;

pub async fn serve(request: &Incoming, env: &Env) -> Result<Reply> {
    match (browser::is_post(request)?, &request.segments()[1..]) {
        (false, []) => match passes::operator_session(request, env).await {
            Ok(session) => overview(request, env, &session).await,
            Err(error) if error.status == 401 => Ok(redirect(paths::SIGN_IN)),
            Err(error) => Err(error),
        },
        (false, ["enter"]) => enter(request, env).await,
        (false, ["sign-in"]) => Ok(page(200, pages::sign_in(false))),
        (true, ["sign-in"]) => sign_in(request, env).await,
        (true, ["sign-out"]) => sign_out(request, env).await,
        (false, ["signed-out"]) => Ok(page(200, pages::signed_out())),
        (false, ["workspaces"]) => match request.query().take("id").as_deref().map(str::trim) {
            None => Ok(redirect(paths::ROOT)),
            Some(id) if is_workspace_id(id) => Ok(redirect(&paths::workspace(id))),
            Some(_) => Err(Error::not_found("workspace")),
        },
        _ => Err(Error::not_found("page")),
    }
}

/// Link previews and mail scanners fetch links too, and must not use one up. So a link is
/// redeemed only for a client that brings a cookie back through a redirect, as a browser does.
async fn enter(request: &Incoming, env: &Env) -> Result<Reply> {
    let expired = || {
        let message = "A link works once, and only for a few minutes. Get a new one from the \
                       product that sent you here.";
        Error::new(401, "link_expired", message)
    };
    let mut query = request.query();
    let link = query.take("pass").unwrap_or_default();
    let home = paths::workspace(&passes::home_of(&link).map_err(|_| expired())?);
    if request.method == "HEAD" || browser::header(request, "sec-purpose").is_some() {
        // A browser discards a prefetch that fails, and asks again when the link is followed.
        return Err(Error::new(
            403,
            "not_opened",
            "Open this link in a browser.",
        ));
    }
    if Cookie::Link.read(request).as_ref() != Some(&link) {
        if query.take("again").is_some() {
            let message = "These pages need cookies. Allow them for this site, or open the link \
                           in a tab of its own. It has not been used up.";
            return Err(Error::new(400, "cookies_needed", message));
        }
        let again = redirect(&format!("{}?pass={link}&again=1", paths::ENTER));
        return Ok(Cookie::Link.set(request, again, paths::ENTER, &link));
    }
    match passes::ask(env, Wish::Redeem, &link).await {
        Ok((session, Role::Operator)) => Ok(as_operator(request, &session)),
        Ok((session, _)) => Ok(Cookie::Session.set(request, redirect(&home), &home, &session)),
        Err(error) if error.status == 401 => Ok(page(401, pages::refusal(&expired(), Some(&home)))),
        Err(error) => Err(error),
    }
}

/// An empty `session` signs the operator out.
fn as_operator(request: &Incoming, session: &str) -> Reply {
    Cookie::Operator.set(request, redirect(paths::ROOT), paths::ROOT, session)
}

async fn sign_in(request: &Incoming, env: &Env) -> Result<Reply> {
    let token = browser::form(request, None).await?.take("token");
    match passes::ask(env, Wish::SignIn, token.unwrap_or_default().trim()).await {
        Ok((session, _)) => Ok(as_operator(request, &session)),
        Err(error) if error.status < 500 => Ok(page(401, pages::sign_in(true))),
        Err(error) => Err(error),
    }
}

async fn sign_out(request: &Incoming, env: &Env) -> Result<Reply> {
    let session = passes::operator_session(request, env).await?;
    browser::form(request, Some(&form_token(&session))).await?;
    passes::ask(env, Wish::End, &session).await?;
    Ok(as_operator(request, ""))
}

async fn overview(request: &Incoming, env: &Env, session: &str) -> Result<Reply> {
    let mut query = request.query();
    let mut list = async |filter, name| -> Result<Overview> {
        let before = Paging::read_cursor(query.take(name))?;
        let limit = WORKSPACES_PER_PAGE;
        let page = directory::list(env, filter, Paging { limit, before }).await?;
        let is_first = before.is_none();
        Ok(Overview { page, is_first })
    };
    let troubled = list(DirectoryFilter::Troubled, "troubled").await?;
    let healthy = list(DirectoryFilter::Healthy, "healthy").await?;
    Ok(page(
        200,
        pages::overview(&form_token(session), &troubled, &healthy),
    ))
}
