//! Asking about a link or a session in the workspace that stores it.

use std::rc::Rc;

use redial_engine::Result;
use redial_engine::access::{Caller, Grant, Home, PORTAL_PREFIX, Role, unauthorized};
use redial_engine::workspace::DEFAULT_WORKSPACE;
use serde::{Deserialize, Serialize};
use worker::Env;

use super::browser::Cookie;
use crate::platform::http::Incoming;
use crate::platform::isolate::with_rng;
use crate::workspace::{self, Host, Session};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Wish {
    /// Starts an operator's session for the admin token.
    SignIn,
    /// Starts a session for a link, and uses the link up.
    Redeem,
    /// Says what role a session has.
    Check,
    End,
}

/// A session, and its role.
pub type Answer = (String, Role);

pub fn home_of(pass: &str) -> Result<String> {
    Ok(Home::of(pass, PORTAL_PREFIX)
        .ok_or_else(unauthorized)?
        .workspace)
}

pub async fn ask(env: &Env, wish: Wish, credential: &str) -> Result<Answer> {
    let home = match wish {
        Wish::SignIn => DEFAULT_WORKSPACE.into(),
        _ => home_of(credential)?,
    };
    let question = workspace::Question::Pass(wish, credential.into());
    workspace::peer(env, &home)?.ask(question).await
}

/// The request's operator session. It is checked for each page, so signing out ends it everywhere.
pub async fn operator_session(request: &Incoming, env: &Env) -> Result<String> {
    let cookie = Cookie::Operator.read(request).ok_or_else(unauthorized)?;
    match ask(env, Wish::Check, &cookie).await? {
        (session, Role::Operator) => Ok(session),
        _ => Err(unauthorized()),
    }
}

pub async fn answer(host: &Rc<Host>, wish: Wish, credential: String) -> Result<Answer> {
    host.open(|| (wish == Wish::SignIn).then(|| DEFAULT_WORKSPACE.into()))
        .await?;
    let session = Session::start(host, unauthorized, |engine, now| match wish {
        Wish::SignIn => engine.authenticate(&credential, now),
        // A caller with no rights: the engine checks the link as it redeems it.
        Wish::Redeem => Ok(Caller::Holder {
            number: 0,
            grant: Grant::Scopes(Vec::new()),
        }),
        Wish::Check | Wish::End => engine.authenticate_session(&credential, now),
    })?;
    if matches!(wish, Wish::Check | Wish::End) {
        let role = session.caller.portal_role().ok_or_else(unauthorized)?;
        if wish == Wish::End {
            end(&session)?;
        }
        return Ok((credential, role));
    }
    let pass = session.change(|engine, caller, now| {
        with_rng(|rng| {
            let link = match wish {
                Wish::SignIn => {
                    engine
                        .create_portal_link(caller, Role::Operator, rng, now)?
                        .text
                }
                _ => credential,
            };
            engine.redeem_portal_link(&link, rng, now)
        })
    })?;
    Ok((pass.text, pass.role))
}

pub fn end(session: &Session) -> Result<()> {
    session.change(|engine, caller, _| match caller {
        Caller::Holder { number, .. } => engine.end_pass(*number),
        Caller::Admin => Ok(()),
    })
}
