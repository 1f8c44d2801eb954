//! The object that lists the workspaces. No event passes through it.

use std::rc::Rc;

use redial_engine::Result;
use redial_engine::api::{Page, Paging};
use redial_engine::workspace::{BUILT_IN_WORKSPACES, Listing};
use redial_store::{DirectoryFilter, DirectoryRow, Schema};
use serde::{Deserialize, Serialize};
use worker::{Env, web_sys};

use crate::platform::http::Incoming;
use crate::platform::object::{Actor, Object};
use crate::platform::wire::{self, Class, Peer};
use crate::workspace;

#[derive(Serialize, Deserialize)]
pub enum Question {
    Put(Box<Listing>),
    Remove {
        id: String,
        instance: String,
    },
    List {
        filter: DirectoryFilter,
        through: i64,
        limit: usize,
    },
}

pub async fn ask(env: &Env, question: Question) -> Result<Vec<DirectoryRow>> {
    Peer::new(env, Class::Directory, "directory")?
        .ask(question)
        .await
}

pub async fn list(env: &Env, filter: DirectoryFilter, paging: Paging) -> Result<Page<Listing>> {
    // These exist before anything has touched them.
    for id in BUILT_IN_WORKSPACES
        .into_iter()
        .filter(|_| paging.before.is_none())
    {
        workspace::peer(env, id)?
            .ask::<_, ()>(workspace::Question::Exist { id: id.into() })
            .await?;
    }
    let question = Question::List {
        filter,
        through: *paging.positions().end(),
        limit: paging.limit + 1,
    };
    Ok(Page::of(ask(env, question).await?, paging.limit))
}

pub struct Directory(Object);

impl Directory {
    fn answer(&self, question: Question) -> Result<Vec<DirectoryRow>> {
        let store = self.0.open_store(Schema::Directory)?;
        match question {
            Question::Put(listing) => store.put_listing(&listing)?,
            Question::Remove { id, instance } => store.remove_listing(&id, &instance)?,
            Question::List {
                filter,
                through,
                limit,
            } => return store.listings(filter, through, limit),
        }
        Ok(Vec::new())
    }
}

impl Actor for Directory {
    fn new(object: Object) -> Rc<Self> {
        Rc::new(Self(object))
    }

    fn object(&self) -> &Object {
        &self.0
    }

    async fn fetch(self: Rc<Self>, request: Incoming) -> web_sys::Response {
        wire::answer(
            wire::question(&request)
                .await
                .and_then(|question| self.answer(question)),
        )
    }
}
