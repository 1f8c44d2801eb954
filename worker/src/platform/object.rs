//! What every Durable Object has: storage, an alarm, and a count of what it uses.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use async_lock::{Semaphore, SemaphoreGuard};
use redial_engine::settings::Settings;
use redial_engine::{Error, Millis, Result};
use redial_store::Schema;
use wasm_bindgen::JsValue;
use worker::{Env, web_sys};

use super::database::{ObjectDatabase, Store, failure};
use super::http::Incoming;
use super::{clock, isolate, js, usage};

pub trait Actor {
    fn new(object: Object) -> Rc<Self>;
    fn object(&self) -> &Object;
    async fn fetch(self: Rc<Self>, request: Incoming) -> web_sys::Response;
    async fn alarm(self: Rc<Self>) {}
}

#[derive(Clone)]
pub struct Object(Rc<Parts>);

struct Parts {
    env: Env,
    storage: js::Storage,
    /// Past the runtime's limit a request would queue unseen, with its clock already running.
    connections: Semaphore,
    open_connections: Cell<u32>,
    /// Making one costs a good part of a request, and one that was not used can serve again.
    abort_controllers: RefCell<Vec<web_sys::AbortController>>,
    subrequests: Cell<u32>,
    tasks: Cell<u32>,
    awake_since: Cell<Millis>,
}

/// Held while the object is at work, which is the time that it is billed for.
pub struct Awake(Object);

/// The right to have one outgoing connection waiting.
pub struct Connection<'a> {
    object: &'a Object,
    _permit: SemaphoreGuard<'a>,
}

impl Object {
    pub fn new(state: &js::ObjectState, env: Env) -> Self {
        let limit = isolate::settings(&env).map_or(1, |settings| settings.connection_limit);
        Self(Rc::new(Parts {
            env,
            storage: state.storage(),
            connections: Semaphore::new(limit as usize),
            open_connections: Cell::new(0),
            abort_controllers: RefCell::default(),
            subrequests: Cell::new(0),
            tasks: Cell::new(0),
            awake_since: Cell::new(0),
        }))
    }

    pub fn env(&self) -> &Env {
        &self.0.env
    }

    pub fn settings(&self) -> Result<Rc<Settings>> {
        isolate::settings(self.env())
    }

    pub fn open_store(&self, schema: Schema) -> Result<Store> {
        Store::open(ObjectDatabase::new(self.0.storage.clone()), schema)
    }

    pub async fn alarm(&self) -> Result<Option<Millis>> {
        let at = js::settled(self.0.storage.get_alarm())
            .await
            .map_err(failure)?;
        Ok(at.as_f64().map(|at| at as Millis))
    }

    /// It is part of the same commit as the writes before it, so it is not awaited.
    pub fn set_alarm(&self, at: Millis) -> Result<()> {
        usage::count(|usage| usage.alarms_set += 1);
        // The runtime drops an alarm that is set to the very time of the one that is running.
        let at = at.max(clock::now() + 1);
        self.0.storage.set_alarm(at as f64).map_err(failure)
    }

    /// Leaves the object to try again soon after a failure, whoever calls or does not.
    pub fn recover_later(&self, error: &Error) {
        log_failure(error);
        if let Err(error) = self.set_alarm(clock::now() + redial_engine::wake::SAFETY_NET) {
            log_failure(&error);
        }
    }

    /// Deletes everything, the alarm included.
    pub async fn erase(&self) -> Result<()> {
        js::settled(self.0.storage.delete_all())
            .await
            .map(drop)
            .map_err(failure)
    }

    pub fn invoked(&self, by_alarm: bool) -> Awake {
        self.0.subrequests.set(0);
        usage::count(|usage| {
            *if by_alarm {
                &mut usage.alarms
            } else {
                &mut usage.object_requests
            } += 1
        });
        self.awake()
    }

    pub fn awake(&self) -> Awake {
        if self.0.tasks.replace(self.0.tasks.get() + 1) == 0 {
            self.0.awake_since.set(clock::now());
        }
        Awake(self.clone())
    }

    /// Runs `work` in the background.
    pub fn spawn(&self, work: impl Future<Output = ()> + 'static) {
        let awake = self.awake();
        worker::wasm_bindgen_futures::spawn_local(async move {
            work.await;
            drop(awake);
        });
    }

    pub fn abort_controller(&self) -> Result<web_sys::AbortController, JsValue> {
        self.0
            .abort_controllers
            .borrow_mut()
            .pop()
            .map_or_else(web_sys::AbortController::new, Ok)
    }

    pub fn keep_unused(&self, controller: web_sys::AbortController) {
        self.0.abort_controllers.borrow_mut().push(controller);
    }

    pub async fn connection(&self) -> Connection<'_> {
        self.connected(self.0.connections.acquire().await)
    }

    pub fn spare_connection(&self) -> Option<Connection<'_>> {
        Some(self.connected(self.0.connections.try_acquire()?))
    }

    fn connected<'a>(&'a self, permit: SemaphoreGuard<'a>) -> Connection<'a> {
        self.0.open_connections.update(|open| open + 1);
        usage::count(|usage| {
            usage::raise(&mut usage.peak_connections, self.0.open_connections.get())
        });
        Connection {
            object: self,
            _permit: permit,
        }
    }
}

impl<'a> Connection<'a> {
    pub fn object(&self) -> &'a Object {
        self.object
    }

    pub fn count_request(&self) {
        let made = &self.object.0.subrequests;
        made.update(|made| made + 1);
        usage::count(|usage| usage::raise(&mut usage.peak_subrequests, made.get()));
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        self.object.0.open_connections.update(|open| open - 1);
    }
}

impl Drop for Awake {
    fn drop(&mut self) {
        let parts = &self.0.0;
        if parts.tasks.replace(parts.tasks.get() - 1) == 1 {
            let length = (clock::now() - parts.awake_since.get()).max(0);
            usage::count(|usage| usage.awake_ms += length as u64);
        }
    }
}

pub fn log_failure(error: &Error) {
    let line = serde_json::json!({"log": "failure", "code": error.code, "message": error.message});
    js::log(&line.to_string());
}
