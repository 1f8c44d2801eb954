//! One caller's use of the workspace, from authentication to the answer.

use std::rc::Rc;

use redial_engine::access::Caller;
use redial_engine::rate_limit::Standing;
use redial_engine::time::SECOND;
use redial_engine::wake::Waker;
use redial_engine::workspace::Number;
use redial_engine::{Error, Millis, Result};

use super::{Engine, Host};
use crate::platform::{clock, isolate};

pub(super) const PATIENCE: Millis = 25 * SECOND;

pub struct Session {
    pub(super) host: Rc<Host>,
    pub(super) generation: u64,
    pub caller: Caller,
}

impl Session {
    /// `absent` is the error where there is no workspace to `authenticate` against.
    pub fn start(
        host: &Rc<Host>,
        absent: impl FnOnce() -> Error,
        authenticate: impl FnOnce(&mut Engine, Millis) -> Result<Caller>,
    ) -> Result<Self> {
        if host
            .engine
            .borrow()
            .as_ref()
            .is_none_or(Engine::is_deleting)
        {
            return Err(absent());
        }
        let (generation, now) = (host.generation.get(), clock::now());
        let (caller, is_sealed) = host.with_engine(generation, |engine| {
            engine.woke(Waker::Call, now)?;
            Ok((authenticate(engine, now)?, engine.has_present_key()))
        })?;
        if !is_sealed {
            host.step(generation, |engine, _| {
                isolate::with_rng(|rng| engine.reseal(false, rng))
            })?;
        }
        Ok(Self {
            host: host.clone(),
            generation,
            caller,
        })
    }

    /// For Redial's own calls, which work under any master key.
    pub(super) fn internal(host: &Rc<Host>) -> Result<Self> {
        let session = Self {
            host: host.clone(),
            generation: host.generation.get(),
            caller: Caller::Admin,
        };
        session.change(|engine, _, now| engine.woke(Waker::Call, now))?;
        Ok(session)
    }

    /// Refuses a customer of a suspended workspace, and counts the call against its rate limits.
    pub fn admit(&self, writes: bool) -> Result<Option<Standing>> {
        self.read(|engine, caller| {
            engine.require_good_standing(caller)?;
            Ok(isolate::admit(
                &caller.allowances(engine.instance(), writes),
                clock::now(),
            ))
        })
    }

    pub fn read<T>(&self, read: impl FnOnce(&Engine, &Caller) -> Result<T>) -> Result<T> {
        self.host
            .with_engine(self.generation, |engine| read(engine, &self.caller))
    }

    pub fn change<T>(
        &self,
        change: impl FnOnce(&mut Engine, &Caller, Millis) -> Result<T>,
    ) -> Result<T> {
        self.host.step(self.generation, |engine, now| {
            if engine.is_deleting() {
                return Err(Error::not_found("workspace"));
            }
            change(engine, &self.caller, now)
        })
    }

    /// Waits for the engine to get somewhere by itself.
    pub(super) async fn wait_for(&self, is_reached: impl Fn(&Engine) -> bool) -> Result<()> {
        while !self.read(|engine, _| Ok(is_reached(engine)))? {
            self.host.progress.listen().await;
        }
        Ok(())
    }

    /// Waits for the engine to get somewhere with the help of other objects.
    pub(super) async fn wait_until(&self, is_reached: impl Fn(&Engine) -> bool) -> Result<()> {
        let message = "A part of Redial is not answering. A change that you made is stored, and will take effect.";
        let reached = clock::until(clock::now() + PATIENCE, self.wait_for(is_reached)).await;
        reached.unwrap_or_else(|| Err(Error::unavailable(message)))
    }

    /// Waits until these webhooks have their settings, and their events too if `with_events`,
    /// and have said how they are.
    pub async fn sync(&self, numbers: &[Number], with_events: bool) -> Result<()> {
        let tickets: Vec<_> = self.change(|engine, _, _| {
            Ok(numbers
                .iter()
                .map(|it| engine.ticket(*it, with_events))
                .collect())
        })?;
        self.wait_until(|engine| tickets.iter().all(|ticket| engine.is_reached(ticket)))
            .await
    }
}
