//! The workspace's object, and its calls to the webhooks' objects.

use std::rc::Rc;

use redial_engine::handover::Report;
use redial_engine::settings::Settings;
use redial_engine::wake::Waker;
use redial_engine::workspace::{Call, Effects, Errand, Message, Workspace};
use redial_engine::{Error, Millis, Result};
use redial_store::{Schema, Store};
use serde_json::Value;

use crate::audit::assert_no_secret;
use crate::calls::input;
use crate::object::{Fate, Object, Place, restarted};
use crate::{Dice, Disk, World};

pub(crate) type Engine = Workspace<Store<Disk>>;
const PLACE: Place = Place::Workspace;

#[derive(Default)]
pub(crate) struct Home {
    pub object: Object,
    pub engine: Option<Engine>,
    pub destroyed: bool,
}

impl World {
    /// A world whose workspace is made from `fields`, as `POST /v1/workspaces` takes them.
    pub fn new(seed: u64, settings: Rc<Settings>, fields: &Value) -> Self {
        let mut world = Self::empty(seed, settings.clone());
        let (disk, now) = (world.home.object.disk.clone(), world.now());
        let create = || {
            let store = Store::open(disk, Schema::Workspace)?;
            Workspace::create(
                store,
                settings,
                "acme".into(),
                input(fields)?,
                &mut world.dice,
                now,
            )
        };
        world.home.engine = Some(create().expect("a valid workspace"));
        world.wake(PLACE, Waker::Call);
        world
    }

    pub fn workspace_disk(&self) -> &Disk {
        &self.home.object.disk
    }

    pub fn workspace_alarm(&self) -> Option<Millis> {
        self.home.object.alarm
    }

    pub(crate) fn workspace_step<T>(
        &mut self,
        work: impl FnOnce(&mut Engine, &mut Dice, Millis) -> Result<T>,
    ) -> Result<T> {
        if self.home.destroyed {
            return Err(Error::not_found("workspace"));
        }
        if self.begin_step(PLACE) {
            self.forget(PLACE);
        }
        let (now, home) = (self.now(), &mut self.home);
        let step = || {
            if home.engine.is_none() {
                let store = Store::open(home.object.disk.clone(), Schema::Workspace)?;
                home.engine = Workspace::open(store, self.settings.clone(), home.object.alarm)?;
            }
            let engine = home.engine.as_mut().expect("the workspace is stored");
            match work(engine, &mut self.dice, now) {
                Err(error) if error.is_storage_failure() => Err(error),
                result => Ok((result, engine.poll(now)?)),
            }
        };
        let stepped = step();
        let fate = self.end_step(PLACE, stepped.as_ref().map(|(_, effects)| effects.alarm));
        let result = match (fate, stepped) {
            (Fate::Committed, Ok((result, effects))) => {
                self.carry_out_for_workspace(effects);
                result
            }
            (_, stepped) => {
                self.forget(PLACE);
                stepped.and(Err(restarted()))
            }
        };
        self.audit_workspace();
        result
    }

    pub(crate) fn wake_workspace(&mut self, waker: Waker) -> bool {
        self.workspace_step(|engine, _, now| engine.woke(waker, now))
            .is_ok()
            || self.home.destroyed
    }

    pub(crate) fn collect_notices(&mut self, webhook_id: &str) {
        // The webhook asks again until its notices are taken.
        let _ = self.workspace_step(|engine, _, now| {
            engine.woke(Waker::Queue, now)?;
            engine.collect_notices(webhook_id);
            Ok(())
        });
    }

    fn carry_out_for_workspace(&mut self, effects: Effects) {
        if effects.destroy {
            self.forget(PLACE);
            self.home.destroyed = true;
            (self.home.object.disk, self.home.object.alarm) = Default::default();
            return;
        }
        if let Some(at) = effects.timer {
            self.set_timer(PLACE, at);
        }
        effects
            .calls
            .into_iter()
            .for_each(|call| self.make_call(call));
        if let Some(errand) = effects.errand {
            assert_no_secret(format!("{errand:?}").as_bytes(), "an errand");
            let done = !self.is_struck(self.faults.call);
            if done && matches!(errand, Errand::Announce(_) | Errand::Email { .. }) {
                self.errands.push(errand);
            }
            self.home.object.running += 1;
            self.answer_workspace(move |engine, now| engine.errand_ended(done, now));
        }
    }

    fn make_call(&mut self, call: Call) {
        let Call {
            webhook,
            webhook_id,
            serial,
            message,
        } = call;

        let life = self.home.object.life;
        self.home.object.running += 1;
        let answer = move |world: &mut Self, report: Option<Report>| {
            let report = report.filter(|_| !world.is_struck(world.faults.call));
            world
                .note(|| format!("call {serial} to webhook number {webhook} ends with {report:?}"));
            if world.home.object.life == life {
                world.answer_workspace(move |engine, now| {
                    engine.call_ended(webhook, serial, report, now)
                });
            }
        };
        if self.is_struck(self.faults.call) {
            return answer(self, None);
        }
        if self.is_struck(self.faults.call) {
            self.deliver(webhook_id.clone(), message.clone(), |_, _| {});
        }
        self.deliver(webhook_id, message, answer);
    }

    fn deliver(
        &mut self,
        id: String,
        message: Message,
        answer: impl FnOnce(&mut Self, Option<Report>) + 'static,
    ) {
        let latency = self.latency();
        self.after(latency, move |world| match message {
            Message::Handover(handover) => {
                world.take_handover(world.hook_of(&id), handover, Box::new(answer))
            }
            Message::Destroy => {
                world.destroy_webhook(world.hook_of(&id));
                answer(world, Some(Report::default()));
            }
        });
    }

    fn answer_workspace(&mut self, take: impl FnOnce(&mut Engine, Millis) -> Result<()> + 'static) {
        let latency = self.latency();
        self.resume(PLACE, latency, move |world| {
            let life = world.home.object.life;
            // A failure has set the alarm.
            let _ = world.workspace_step(|engine, _, now| take(engine, now));
            world.home.object.running -= u32::from(world.home.object.life == life);
        });
    }

    fn hook_of(&self, id: &str) -> usize {
        self.hooks
            .iter()
            .position(|hook| hook.id == id)
            .expect("a webhook that was created")
    }
}
