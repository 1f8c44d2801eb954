//! A webhook's Durable Object: it hosts the engine's [`Webhook`] and carries out its effects.

mod attempt;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::{Rc, Weak};

use event_listener::Event;
use redial_engine::handover::{Config, Handover, Report};
use redial_engine::slots::{LeaseId, SlotRequest};
use redial_engine::wake::Waker;
use redial_engine::webhook::{Command, Effects, Reply, Webhook};
use redial_engine::{Error, Millis, Result};
use redial_store::Schema;
use serde::{Deserialize, Serialize};
use worker::{Env, web_sys};

use crate::outbound::Resolver;
use crate::platform::clock::{self, Timer};
use crate::platform::database::Store;
use crate::platform::http::Incoming;
use crate::platform::js;
use crate::platform::memory::{Claim, Pool};
use crate::platform::object::{Actor, Object, log_failure};
use crate::platform::wire::{self, Class, Peer};
use crate::{retries, slots};

/// How long a congested webhook may put off its report.
const MOST_PUT_OFF: Millis = 500;

#[derive(Serialize, Deserialize)]
pub enum Question {
    /// Answered with a [`Report`], as is `Destroy`.
    Handover(Handover),
    Destroy,
    /// Answered with a [`Reply`].
    Command(Command),
    /// Answered with nothing.
    Wake,
}

pub fn peer(env: &Env, webhook_id: &str) -> Result<Peer> {
    Peer::new(env, Class::Webhook, webhook_id)
}

pub struct Host {
    object: Object,
    engine: RefCell<Option<Webhook<Store>>>,
    destroyed: Cell<bool>,
    /// Attempts and requests for a slot that have not ended. While the engine is down it is not
    /// opened again until there are none, so the caps on requests in flight hold.
    running: Cell<u32>,
    /// The slots that are borrowed, and the workspace that lent them.
    leases: RefCell<(BTreeSet<LeaseId>, String)>,
    buffered: Cell<Option<Claim>>,
    relieved: Event,
    timer: Timer,
    resolver: Resolver,
}

impl Host {
    /// Says whether there is a webhook here.
    async fn open(&self, first_config: Option<&Config>) -> Result<bool> {
        let is_closed = || self.engine.borrow().is_none() && !self.destroyed.get();
        if is_closed() {
            let alarm = self.object.alarm().await?;
            if is_closed() {
                if self.running.get() > 0 {
                    return Err(Error::unavailable(
                        "The webhook is recovering from a failed write.",
                    ));
                }
                let (store, settings) = (
                    self.object.open_store(Schema::Webhook)?,
                    self.object.settings()?,
                );
                self.engine.replace(Webhook::open(
                    store,
                    settings,
                    first_config,
                    alarm,
                    clock::now(),
                )?);
            }
        }
        Ok(self.engine.borrow().is_some())
    }

    /// Takes one step in the engine, then does what follows from it.
    fn step<T>(
        self: &Rc<Self>,
        step: impl FnOnce(&mut Webhook<Store>, Millis) -> Result<T>,
    ) -> Result<T> {
        let now = clock::now();
        let stepped = self.with_engine(|engine| {
            let result = match step(engine, now) {
                Err(error) if error.is_storage_failure() => return Err(error),
                result => result,
            };
            if engine.buffered_bytes() > 0 && Pool::Buffered.is_over_budget(now) {
                engine.flush_all(now)?;
            }
            let effects = engine.poll(now)?;
            effects
                .alarm
                .map_or(Ok(()), |at| self.object.set_alarm(at))?;
            self.buffered
                .set(Pool::Buffered.claim(engine.buffered_bytes(), now));
            if !engine.is_congested(now) {
                self.relieved.notify(usize::MAX);
            }
            self.carry_out(effects, engine.config(), now);
            Ok(result)
        });
        stepped?
    }

    fn with_engine<T>(&self, work: impl FnOnce(&mut Webhook<Store>) -> Result<T>) -> Result<T> {
        let mut engine = self.engine.borrow_mut();
        let result = work(engine.as_mut().ok_or_else(|| Error::not_found("webhook"))?);
        if let Err(error) = &result
            && error.is_storage_failure()
        {
            *engine = None;
            self.object.recover_later(error);
        }
        result
    }

    fn carry_out(self: &Rc<Self>, effects: Effects, config: &Config, now: Millis) {
        for line in &effects.logs {
            js::log(&serde_json::to_string(line).unwrap_or_default());
        }
        if let Some(at) = effects.timer {
            self.timer.set(at - now, self.object.awake());
        }
        for start in effects.starts {
            self.run(|host| async move { host.attempt(start).await });
        }
        for (hint, delay) in effects.hints {
            let object = self.object.clone();
            self.object
                .spawn(async move { retries::send(&object, hint, delay).await });
        }
        self.return_slots(effects.return_slots);
        if let Some(request) = effects.borrow_slot {
            self.leases
                .borrow_mut()
                .1
                .clone_from(&config.workspace_instance);
            self.run(move |host| async move { host.borrow_slot(request).await });
        }
    }

    fn run<F: Future<Output = ()> + 'static>(
        self: &Rc<Self>,
        work: impl FnOnce(Rc<Self>) -> F + 'static,
    ) {
        self.running.update(|running| running + 1);
        let host = self.clone();
        self.object.spawn(async move {
            work(host.clone()).await;
            host.running.update(|running| running - 1);
            if host.running.get() == 0 && host.engine.borrow().is_none() {
                let leases = host.leases.borrow().0.iter().copied().collect();
                host.return_slots(leases);
            }
        });
    }

    async fn borrow_slot(self: Rc<Self>, request: SlotRequest) {
        let lender = self.leases.borrow().1.clone();
        let lease = slots::ask(self.object.env(), &lender, slots::Question::Borrow(request)).await;
        let lease = lease.inspect_err(log_failure).unwrap_or(None);
        self.leases.borrow_mut().0.extend(lease);
        let _ = self.step(|engine, now| {
            engine.slot_answered(lease, now);
            Ok(())
        });
    }

    fn return_slots(&self, returned: Vec<LeaseId>) {
        if returned.is_empty() {
            return;
        }
        let (leases, lender) = &mut *self.leases.borrow_mut();
        leases.retain(|lease| !returned.contains(lease));
        let (object, lender) = (self.object.clone(), lender.clone());
        // A slot that does not get back is free when its lease ends.
        self.object.spawn(async move {
            let _ = slots::ask(object.env(), &lender, slots::Question::Return(returned)).await;
        });
    }

    async fn take_handover(self: &Rc<Self>, handover: Handover) -> Result<Report> {
        if !self.open(handover.config.as_deref()).await? {
            return Ok(Report::default());
        }
        let urgent = handover.urgent;
        let full = self.step(|engine, now| {
            engine.woke(Waker::Call, now);
            engine.accept(handover, now)
        })?;
        let now = clock::now();
        if !urgent && self.with_engine(|engine| Ok(engine.is_congested(now)))? {
            clock::until(now + MOST_PUT_OFF, self.relieved.listen()).await;
        }
        self.with_engine(|engine| engine.report(full))
    }

    async fn execute(self: &Rc<Self>, command: Command) -> Result<Reply> {
        self.open(None).await?;
        self.step(|engine, now| {
            engine.woke(Waker::Call, now);
            engine.execute(command, now)
        })
    }

    async fn wake(self: &Rc<Self>, waker: Waker) -> Result<()> {
        if self.open(None).await? {
            self.woke(waker)
        } else {
            Ok(())
        }
    }

    fn woke(self: &Rc<Self>, waker: Waker) -> Result<()> {
        self.step(|engine, now| {
            engine.woke(waker, now);
            Ok(())
        })
    }

    /// Attempts in flight run to their end, and their outcomes go nowhere.
    async fn destroy(&self) -> Result<Report> {
        self.destroyed.set(true);
        self.engine.take();
        self.timer.clear();
        self.object.erase().await.map(|()| Report::default())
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
                    // A failure has been logged, and the alarm is set.
                    let _ = host.woke(Waker::Timer);
                }
            };
            Self {
                object,
                engine: RefCell::default(),
                destroyed: Cell::default(),
                running: Cell::default(),
                leases: RefCell::default(),
                buffered: Cell::default(),
                relieved: Event::new(),
                timer: Timer::new(fire),
                resolver: Resolver::default(),
            }
        })
    }

    fn object(&self) -> &Object {
        &self.object
    }

    async fn fetch(self: Rc<Self>, request: Incoming) -> web_sys::Response {
        match wire::question(&request).await {
            Ok(Question::Handover(handover)) => wire::answer(self.take_handover(handover).await),
            Ok(Question::Destroy) => wire::answer(self.destroy().await),
            Ok(Question::Command(command)) => wire::answer(self.execute(command).await),
            Ok(Question::Wake) => wire::answer(self.wake(Waker::Queue).await),
            Err(error) => wire::answer::<()>(Err(error)),
        }
    }

    async fn alarm(self: Rc<Self>) {
        // The platform gives up on an alarm that keeps failing, so a new one is set instead.
        if let Err(error) = self.wake(Waker::Alarm).await {
            self.object.recover_later(&error);
        }
    }
}
