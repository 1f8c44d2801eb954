//! The object that lends a workspace's slots, first come first served.

use std::rc::Rc;

use async_lock::Mutex;
use event_listener::Event;
use redial_engine::Result;
use redial_engine::slots::{LeaseId, SlotRequest, Slots};
use redial_engine::storage::{Shelf, Storage};
use redial_engine::time::SECOND;
use redial_store::Schema;
use serde::{Deserialize, Serialize};
use worker::{Env, web_sys};

use crate::platform::clock;
use crate::platform::http::Incoming;
use crate::platform::object::{Actor, Object};
use crate::platform::wire::{self, Class, Peer};

/// Each is answered with an `Option<LeaseId>`.
#[derive(Serialize, Deserialize)]
pub enum Question {
    Borrow(SlotRequest),
    Return(Vec<LeaseId>),
    Destroy,
}

pub async fn ask(
    env: &Env,
    workspace_instance: &str,
    question: Question,
) -> Result<Option<LeaseId>> {
    Peer::new(env, Class::Slots, workspace_instance)?
        .ask(question)
        .await
}

pub struct Lender {
    object: Object,
    line: Mutex<()>,
    returned: Event,
}

impl Lender {
    fn change<T>(&self, change: impl FnOnce(&mut Slots) -> T) -> Result<T> {
        let store = self.object.open_store(Schema::Slots)?;
        let before: Slots = store.get(Shelf::State, 0)?.unwrap_or_default();
        let mut slots = before.clone();
        let result = change(&mut slots);
        if slots != before {
            store.put(Shelf::State, 0, &slots)?;
        }
        Ok(result)
    }

    async fn lend(&self, request: SlotRequest) -> Result<LeaseId> {
        let _first = self.line.lock().await;
        loop {
            match self.change(|slots| slots.lend(request, clock::now()))? {
                Ok(lease) => return Ok(lease),
                Err(free_at) => drop(clock::until(free_at, self.returned.listen()).await),
            }
        }
    }

    async fn answer(&self, question: Question) -> Result<Option<LeaseId>> {
        match question {
            // The borrower asks again, with the cap that is then in force.
            Question::Borrow(request) => {
                return clock::until(clock::now() + 20 * SECOND, self.lend(request))
                    .await
                    .transpose();
            }
            Question::Return(leases) => {
                self.change(|slots| leases.iter().for_each(|lease| slots.take_back(*lease)))?;
                self.returned.notify(1);
            }
            Question::Destroy => self.object.erase().await?,
        }
        Ok(None)
    }
}

impl Actor for Lender {
    fn new(object: Object) -> Rc<Self> {
        Rc::new(Self {
            object,
            line: Mutex::new(()),
            returned: Event::new(),
        })
    }

    fn object(&self) -> &Object {
        &self.object
    }

    async fn fetch(self: Rc<Self>, request: Incoming) -> web_sys::Response {
        wire::answer(async { self.answer(wire::question(&request).await?).await }.await)
    }
}
