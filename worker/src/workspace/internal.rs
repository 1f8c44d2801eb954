//! What other parts of Redial ask of a workspace.

use std::rc::Rc;

use redial_engine::Result;
use redial_engine::api::{WorkspaceInput, WorkspaceView, read_json};
use redial_engine::workspace::{OPERATOR_WORKSPACE, OperatorEvent};
use serde::{Deserialize, Serialize};
use worker::{Env, web_sys};

use super::Host;
use super::session::Session;
use crate::platform::http::Incoming;
use crate::platform::isolate;
use crate::platform::wire::{self, Class, Peer};
use crate::portal::passes;

/// All but `Create` and `Pass` are answered with nothing.
#[derive(Serialize, Deserialize)]
pub enum Question {
    /// Answered with a [`WorkspaceView`].
    Create {
        id: String,
        body: Vec<u8>,
    },
    /// Makes sure that a built-in workspace is in the directory.
    Exist {
        id: String,
    },
    Reseal {
        id: String,
        abandon_lost_key: bool,
    },
    Announce(Vec<OperatorEvent>),
    CollectNotices {
        webhook: String,
    },
    /// About this link, session or admin token. Answered with a [`passes::Answer`].
    Pass(passes::Wish, String),
}

pub fn peer(env: &Env, workspace_id: &str) -> Result<Peer> {
    Peer::new(env, Class::Workspace, workspace_id)
}

pub(super) async fn serve(host: &Rc<Host>, request: &Incoming) -> web_sys::Response {
    match wire::question(request).await {
        Ok(Question::Create { id, body }) => wire::answer(create(host, id, &body).await),
        Ok(Question::Pass(wish, text)) => wire::answer(passes::answer(host, wish, text).await),
        Ok(question) => wire::answer(act(host, question).await),
        Err(error) => wire::answer::<()>(Err(error)),
    }
}

async fn create(host: &Rc<Host>, id: String, body: &[u8]) -> Result<WorkspaceView> {
    let input: WorkspaceInput = read_json(body)?;
    host.check_record_source(&input).await?;
    host.open(|| Some(id.clone())).await?;
    host.create(id, input)?;
    let session = Session::internal(host)?;
    session.wait_until(|engine| engine.is_listed()).await?;
    session.read(|engine, _| Ok(engine.view()))
}

async fn act(host: &Rc<Host>, question: Question) -> Result<()> {
    let id = match &question {
        Question::Exist { id } | Question::Reseal { id, .. } => Some(id.clone()),
        Question::Announce(_) => Some(OPERATOR_WORKSPACE.into()),
        Question::Create { .. } | Question::Pass(..) | Question::CollectNotices { .. } => None,
    };
    if !host.open(|| id).await? {
        return Ok(());
    }
    let session = Session::internal(host)?;
    match question {
        Question::Create { .. } | Question::Pass(..) | Question::Exist { .. } => {
            session.wait_until(|engine| engine.is_listed()).await
        }
        Question::Reseal {
            abandon_lost_key, ..
        } => {
            session.change(|engine, _, _| {
                isolate::with_rng(|rng| engine.reseal(abandon_lost_key, rng))
            })?;
            session
                .wait_until(|engine| engine.is_configuration_confirmed())
                .await
        }
        Question::Announce(events) => session
            .publish(events.into_iter().map(Into::into).collect(), true)
            .await
            .map(drop),
        Question::CollectNotices { webhook } => session.change(|engine, _, _| {
            engine.collect_notices(&webhook);
            Ok(())
        }),
    }
}
