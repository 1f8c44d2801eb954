//! One request for a workspace's page: who is asking, and what the last action left to say.

use std::rc::Rc;

use redial_engine::access::{Caller, MANAGE, Role, unauthorized};
use redial_engine::vault::Sealed;
use redial_engine::{Error, Result};
use redial_portal::{Frame, Notice, pages, paths};

use super::browser::{self, Cookie, error_page, form_token, redirect};
use super::passes;
use crate::platform::clock;
use crate::platform::http::{Incoming, Reply};
use crate::platform::isolate::with_rng;
use crate::platform::object::Actor;
use crate::workspace::{Host, Session};

pub struct Visit<'a> {
    host: &'a Host,
    pub request: &'a Incoming,
    pub session: Session,
    pub frame: Frame,
}

pub async fn serve(host: &Rc<Host>, request: &Incoming) -> Result<Reply> {
    let is_post = browser::is_post(request)?;
    let (session, credential) = authenticate(host, request).await?;
    if let Some(standing) = session.admit(is_post)? {
        standing.check(clock::now())?;
    }
    let frame = Frame {
        workspace: session.read(|engine, _| Ok(engine.view()))?,
        role: session.caller.portal_role().unwrap_or(Role::Operator),
        form_token: form_token(&credential),
        notice: None,
        now: clock::now(),
    };
    let mut visit = Visit {
        host,
        request,
        session,
        frame,
    };
    visit.frame.notice = visit.notice();
    let path = &request.segments()[3..];
    let outcome = if is_post {
        visit.post(path).await
    } else {
        visit.get(path).await
    };
    let reply = outcome.unwrap_or_else(|error| {
        let back = match path {
            ["webhooks", id, _, ..] if error.status != 404 => visit.frame.webhook_path(id),
            _ => visit.frame.home(),
        };
        error_page(&error, pages::problem(&visit.frame, &error, &back))
    });
    Ok(match visit.frame.notice {
        Some(_) => Cookie::Notice.set(request, reply, request.path(), ""),
        None => reply,
    })
}

/// A session of this workspace comes first, so that an operator who follows a customer's link
/// sees what the customer would.
async fn authenticate(host: &Rc<Host>, request: &Incoming) -> Result<(Session, String)> {
    let cookie = Cookie::Session.read(request).unwrap_or_default();
    let own = Session::start(host, unauthorized, |engine, now| {
        let caller = engine.authenticate_session(&cookie, now)?;
        engine.require_good_standing(&caller).map(|()| caller)
    });
    let refusal = match own {
        Ok(session) => return Ok((session, cookie)),
        Err(refusal) => refusal,
    };
    match passes::operator_session(request, host.object().env()).await {
        Ok(credential) => {
            let absent = || Error::not_found("workspace");
            Ok((
                Session::start(host, absent, |_, _| Ok(Caller::Admin))?,
                credential,
            ))
        }
        Err(error) => Err(if error.status == 401 { refusal } else { error }),
    }
}

impl Visit<'_> {
    async fn post(&self, path: &[&str]) -> Result<Reply> {
        let fields = browser::form(self.request, Some(&self.frame.form_token)).await?;
        if path == ["sign-out"] {
            passes::end(&self.session)?;
            let reply = redirect(paths::SIGNED_OUT);
            return Ok(Cookie::Session.set(self.request, reply, &self.frame.home(), ""));
        }
        self.session.caller.require(MANAGE)?;
        self.act(path, fields).await
    }

    /// Sends the browser on to `path` with a notice, so that loading that page again repeats
    /// nothing. The notice may hold a secret, so it travels sealed, for this session and page alone.
    pub fn done(&self, path: &str, text: &str, secret: Option<String>) -> Result<Reply> {
        let (token, secret) = (&self.frame.form_token, secret.unwrap_or_default());
        let (notice, settings) = (
            format!("{token}\n{path}\n{text}\n{secret}"),
            self.host.object().settings()?,
        );
        let sealed = with_rng(|rng| settings.vault.seal(&notice, rng));
        Ok(Cookie::Notice.set(self.request, redirect(path), path, &sealed.0))
    }

    fn notice(&self) -> Option<Notice> {
        let sealed = Sealed(Cookie::Notice.read(self.request)?);
        let notice = self.host.object().settings().ok()?.vault.open(&sealed)?;
        let addressee = format!("{}\n{}\n", self.frame.form_token, self.request.path());
        let (text, secret) = notice.strip_prefix(&addressee)?.split_once('\n')?;
        Some(Notice {
            text: text.into(),
            secret: (!secret.is_empty()).then(|| secret.into()),
        })
    }
}
