//! A workspace's Durable Object: it hosts the engine's `Workspace` and serves its API.

mod effects;
mod internal;
mod operations;
pub mod public;
mod session;
pub mod v1;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};

use event_listener::Event;
pub use internal::{Question, peer};
use redial_engine::api::WorkspaceInput;
use redial_engine::wake::Waker;
use redial_engine::workspace::BUILT_IN_WORKSPACES;
use redial_engine::{Error, Millis, Result};
use redial_store::Schema;
pub use session::Session;
use worker::web_sys;

use crate::edge::{self, Place};
use crate::outbound::Resolver;
use crate::platform::clock::{self, Timer};
use crate::platform::database::Store;
use crate::platform::http::{Incoming, Reply};
use crate::platform::isolate;
use crate::platform::object::{Actor, Object};
use crate::platform::wire::{self, Peer};
use crate::portal;

type Engine = redial_engine::workspace::Workspace<Store>;

pub struct Host {
    object: Object,
    engine: RefCell<Option<Engine>>,
    /// Counts the engines that have been dropped. Work begun under one must not reach the next.
    generation: Cell<u64>,
    /// Set while the storage is being erased.
    erasing: Cell<bool>,
    /// A commit was made, or a call or an errand ended.
    progress: Event,
    timer: Timer,
    resolver: Resolver,
    webhooks: RefCell<HashMap<String, Peer>>,
}

impl Host {
    /// Says whether there is a workspace here. `id` is asked only if there is none yet.
    pub async fn open(self: &Rc<Self>, id: impl FnOnce() -> Option<String>) -> Result<bool> {
        let is_closed = || self.engine.borrow().is_none() && !self.erasing.get();
        if is_closed() {
            let alarm = self.object.alarm().await?;
            if is_closed() {
                let store = self.object.open_store(Schema::Workspace)?;
                self.engine
                    .replace(Engine::open(store, self.object.settings()?, alarm)?);
            }
            if is_closed()
                && let Some(id) = id().filter(|id| BUILT_IN_WORKSPACES.contains(&id.as_str()))
            {
                self.create(id, WorkspaceInput::default())?;
            }
        }
        Ok(self.engine.borrow().is_some())
    }

    fn create(self: &Rc<Self>, id: String, input: WorkspaceInput) -> Result<()> {
        if self.engine.borrow().is_some() || self.erasing.get() {
            return Err(Error::new(
                409,
                "workspace_exists",
                "id: a workspace has this id already; choose another",
            ));
        }
        let (store, settings) = (
            self.object.open_store(Schema::Workspace)?,
            self.object.settings()?,
        );
        let engine =
            isolate::with_rng(|rng| Engine::create(store, settings, id, input, rng, clock::now()))?;
        self.engine.replace(Some(engine));
        self.step(self.generation.get(), |_, _| Ok(()))
    }

    /// Uses the engine of `generation`, without acting on what follows.
    fn with_engine<T>(
        &self,
        generation: u64,
        work: impl FnOnce(&mut Engine) -> Result<T>,
    ) -> Result<T> {
        let mut engine = self.engine.borrow_mut();
        let same = engine
            .as_mut()
            .filter(|_| self.generation.get() == generation);
        let result = work(
            same.ok_or_else(|| Error::unavailable("The workspace was restarted. Try again."))?,
        );
        drop(engine);
        if let Err(error) = &result
            && error.is_storage_failure()
        {
            self.close();
            self.object.recover_later(error);
        }
        result
    }

    /// Takes one step in the engine, then does what follows from it.
    fn step<T>(
        self: &Rc<Self>,
        generation: u64,
        step: impl FnOnce(&mut Engine, Millis) -> Result<T>,
    ) -> Result<T> {
        let now = clock::now();
        let (result, effects) = self.with_engine(generation, |engine| {
            let result = match step(engine, now) {
                Err(error) if error.is_storage_failure() => return Err(error),
                result => result,
            };
            let effects = engine.poll(now)?;
            effects
                .alarm
                .map_or(Ok(()), |at| self.object.set_alarm(at))?;
            Ok((result, effects))
        })?;
        self.carry_out(effects, now);
        result
    }

    /// A step that may be what a request is waiting for.
    fn advance(
        self: &Rc<Self>,
        generation: u64,
        step: impl FnOnce(&mut Engine, Millis) -> Result<()>,
    ) {
        // A storage failure has been logged, and any other error means that the engine is gone.
        let _ = self.step(generation, step);
        self.progress.notify(usize::MAX);
    }

    fn close(&self) {
        self.engine.take();
        self.generation.update(|generation| generation + 1);
        self.timer.clear();
        self.webhooks.borrow_mut().clear();
        self.progress.notify(usize::MAX);
    }

    async fn serve(self: &Rc<Self>, request: &Incoming) -> Result<Reply> {
        let id = || match edge::locate(request, &*self.object.settings().ok()?) {
            Ok(Place::Workspace(id)) => Some(id),
            _ => None,
        };
        self.open(id).await?;
        if request.path().starts_with(public::PREFIX) {
            public::serve(self, request).await
        } else if portal::serves(request) {
            Box::pin(portal::serve_in_workspace(self, request)).await
        } else {
            v1::serve(self, request).await
        }
    }
}

impl Actor for Host {
    fn new(object: Object) -> Rc<Self> {
        Rc::new_cyclic(|host: &Weak<Self>| {
            let host = host.clone();
            let fire = move || {
                if let Some(host) = host.upgrade() {
                    let _awake = host.object.awake();
                    host.timer.clear();
                    host.advance(host.generation.get(), |engine, now| {
                        engine.woke(Waker::Timer, now)
                    });
                }
            };
            Self {
                object,
                engine: RefCell::default(),
                generation: Cell::default(),
                erasing: Cell::default(),
                progress: Event::new(),
                timer: Timer::new(fire),
                resolver: Resolver::default(),
                webhooks: RefCell::default(),
            }
        })
    }

    fn object(&self) -> &Object {
        &self.object
    }

    async fn fetch(self: Rc<Self>, request: Incoming) -> web_sys::Response {
        if request.path() == wire::PATH {
            return internal::serve(&self, &request).await;
        }
        let reply = self
            .serve(&request)
            .await
            .unwrap_or_else(|error| edge::refuse(&request, error));
        request.answer(reply).await
    }

    async fn alarm(self: Rc<Self>) {
        // The platform gives up on an alarm that keeps failing, so a new one is set instead.
        match self.open(|| None).await {
            Ok(_) => self.advance(self.generation.get(), |engine, now| {
                engine.woke(Waker::Alarm, now)
            }),
            Err(error) => self.object.recover_later(&error),
        }
    }
}
