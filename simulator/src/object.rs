//! What every Durable Object has: a commit for each step, an alarm that survives a restart, and a
//! timer that does not.

use redial_engine::time::SECOND;
use redial_engine::wake::{SAFETY_NET, Waker};
use redial_engine::{Error, Millis, Result};

use crate::{Disk, World};

const EVICTED_AFTER: Millis = 10 * SECOND;
/// Far more wake-ups in one second than any bounded job in these tests needs.
const MOST_WAKE_UPS: u32 = 5000;
/// Ends a run whose objects keep calling each other and get nowhere.
const MOST_STEPS: u64 = 3_000_000;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    Workspace,
    Webhook(usize),
}

#[derive(Default)]
pub(crate) struct Object {
    pub disk: Disk,
    pub alarm: Option<Millis>,
    /// Goes up when memory is lost, which orphans whatever was under way.
    pub life: u64,
    /// Requests and calls of its own that have not ended.
    pub running: u32,
    /// The alarm is being handled, and the platform runs it again if that is cut off.
    is_ringing: bool,
    alarm_number: u64,
    timer_number: u64,
    has_timer: bool,
    last_step_at: Millis,
    wake_ups: (Millis, u32),
}

/// What became of a step's writes.
pub(crate) enum Fate {
    Committed,
    /// The object restarted before anything else came of the step.
    CommittedThenRestarted,
    Lost,
}

pub(crate) fn restarted() -> Error {
    Error::unavailable("The object was restarted.")
}

impl World {
    pub(crate) fn object(&mut self, place: Place) -> &mut Object {
        match place {
            Place::Workspace => &mut self.home.object,
            Place::Webhook(at) => &mut self.hooks[at].object,
        }
    }

    /// Starts a step, and says whether the object had been idle for long enough to be evicted.
    pub(crate) fn begin_step(&mut self, place: Place) -> bool {
        self.tally.steps += 1;
        assert!(
            self.tally.steps < MOST_STEPS,
            "busy loop: {place:?} takes steps without end"
        );
        let failing_write = self
            .dice
            .chance(self.faults.failed_write)
            .then(|| self.dice.below(4));
        let tick = self.tick;
        let object = self.object(place);
        object.disk.begin(failing_write);
        let idle_for = tick - std::mem::replace(&mut object.last_step_at, tick);
        idle_for > EVICTED_AFTER && object.running == 0 && !object.has_timer
    }

    /// Commits a step together with its alarm, unless a restart comes first.
    pub(crate) fn end_step(&mut self, place: Place, alarm: Result<Option<Millis>, &Error>) -> Fate {
        let restarts = self.dice.chance(self.faults.restart);
        if restarts && self.dice.chance(0.5) {
            self.object(place).disk.roll_back();
            self.restart_object(place);
            return Fate::Lost;
        }
        let written = self.object(place).disk.commit();
        if let Place::Webhook(at) = place {
            self.audit_writes(at, written);
        }
        if let Err(error) = alarm {
            assert!(error.message.contains("the simulator failed"), "{error}");
            self.tally.failed_writes += 1;
        }
        if let Some(at) = alarm.unwrap_or(Some(self.now() + SAFETY_NET)) {
            self.set_alarm(place, at);
        }
        if restarts {
            self.restart_object(place);
            return Fate::CommittedThenRestarted;
        }
        Fate::Committed
    }

    pub(crate) fn restart_object(&mut self, place: Place) {
        if self.object(place).is_ringing && self.object(place).alarm.is_none() {
            self.set_alarm(place, self.now() + SAFETY_NET);
        }
        self.note(|| format!("{place:?} restarts"));
        self.tally.restarts += 1;
        self.forget(place);
    }

    /// Drops all that an object has in memory.
    pub(crate) fn forget(&mut self, place: Place) {
        let object = self.object(place);
        object.life += 1;
        object.timer_number += 1;
        (object.running, object.has_timer) = (0, false);
        match place {
            Place::Workspace => self.home.engine = None,
            Place::Webhook(at) => self.hooks[at].lose_memory(),
        }
    }

    /// Goes on with something later, unless the object has lost its memory by then.
    pub(crate) fn resume(
        &mut self,
        place: Place,
        delay: Millis,
        rest: impl FnOnce(&mut Self) + 'static,
    ) {
        let life = self.object(place).life;
        self.after(delay, move |world| {
            if world.object(place).life == life {
                rest(world);
            }
        });
    }

    pub(crate) fn set_timer(&mut self, place: Place, at: Millis) {
        let object = self.object(place);
        object.timer_number += 1;
        object.has_timer = true;
        let number = object.timer_number;
        self.after(at - self.now(), move |world| {
            if world.object(place).timer_number == number {
                world.object(place).has_timer = false;
                world.object(place).last_step_at = world.tick;
                world.wake(place, Waker::Timer);
            }
        });
    }

    pub(crate) fn set_alarm(&mut self, place: Place, at: Millis) {
        self.object(place).alarm = Some(at);
        self.plan_alarm(place);
    }

    pub(crate) fn plan_alarm(&mut self, place: Place) {
        let object = self.object(place);
        object.alarm_number += 1;
        let (number, Some(at)) = (object.alarm_number, object.alarm) else {
            return;
        };
        self.after(at - self.now(), move |world| {
            let object = world.object(place);
            if object.alarm_number != number || object.alarm.take().is_none() {
                return;
            }
            object.is_ringing = true;
            world.tally.alarms += 1;
            let worked = world.wake(place, Waker::Alarm);
            world.object(place).is_ringing = false;
            if !worked && world.object(place).alarm.is_none() {
                world.set_alarm(place, world.now() + SAFETY_NET);
            }
        });
    }

    /// Says whether the step worked.
    pub(crate) fn wake(&mut self, place: Place, waker: Waker) -> bool {
        self.note(|| format!("{place:?} is woken by {waker:?}"));
        let second = self.tick / SECOND;
        let wake_ups = &mut self.object(place).wake_ups;
        *wake_ups = (
            second,
            if wake_ups.0 == second {
                wake_ups.1 + 1
            } else {
                0
            },
        );
        assert!(
            wake_ups.1 < MOST_WAKE_UPS,
            "busy loop: {place:?} is woken by {waker:?} without end"
        );
        match place {
            Place::Workspace => self.wake_workspace(waker),
            Place::Webhook(at) => self.wake_webhook(at, waker),
        }
    }

    pub(crate) fn note(&self, line: impl FnOnce() -> String) {
        if self.trace {
            println!("{} {}", self.now(), line());
        }
    }
}
