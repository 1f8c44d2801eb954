//! A webhook's object, and the Queue that wakes it.

use std::collections::BTreeSet;

use redial_engine::handover::{Config, Handover, Hint, Report};
use redial_engine::slots::LeaseId;
use redial_engine::time::{DAY, HOUR, SECOND};
use redial_engine::wake::Waker;
use redial_engine::webhook::{AttemptLog, Effects, Webhook};
use redial_engine::{Error, Millis, Result};
use redial_store::{Schema, Store};

use crate::audit::{Account, assert_no_secret};
use crate::object::{Fate, Object, Place, restarted};
use crate::{Arrival, Dice, Disk, Reply, World};

const MOST_PUT_OFF: Millis = 500;

pub(crate) type Engine = Webhook<Store<Disk>>;
pub(crate) type Receiver = Box<dyn FnMut(&Arrival, &mut Dice) -> Reply>;
type Answer = Box<dyn FnOnce(&mut World, Option<Report>)>;

/// A webhook, with all that was seen of it.
pub struct Hook {
    pub id: String,
    /// Every secret that it was given, oldest first.
    pub secrets: Vec<String>,
    pub arrivals: Vec<Arrival>,
    pub logs: Vec<AttemptLog>,
    /// The delay of each Queue message that it sent for itself.
    pub hint_delays: Vec<Millis>,
    pub handovers: usize,
    pub(crate) receiver: Receiver,
    pub(crate) object: Object,
    pub(crate) engine: Option<Engine>,
    pub(crate) account: Account,
    pub(crate) leases: BTreeSet<LeaseId>,
    pub(crate) destroyed: bool,
    /// The hand-overs whose reports are put off, each with whether it was too full.
    put_off: Vec<(bool, Answer)>,
}

impl Hook {
    pub(crate) fn new(id: String, secret: String) -> Self {
        Self {
            id,
            secrets: vec![secret],
            handovers: 0,
            arrivals: Vec::new(),
            logs: Vec::new(),
            hint_delays: Vec::new(),
            receiver: Box::new(|_, _| Reply::status(200)),
            object: Object::default(),
            engine: None,
            account: Account::default(),
            leases: BTreeSet::new(),
            destroyed: false,
            put_off: Vec::new(),
        }
    }

    pub fn alarm(&self) -> Option<Millis> {
        self.object.alarm
    }

    pub fn disk(&self) -> &Disk {
        &self.object.disk
    }

    /// A restart closes its connections, and its slots stay lent until they expire.
    pub(crate) fn lose_memory(&mut self) {
        self.engine = None;
        self.leases.clear();
        self.account.open_requests.clear();
    }
}

impl World {
    /// One step of a webhook that is open, or that can be opened. `None` means that none is there.
    pub(crate) fn webhook_step<T>(
        &mut self,
        at: usize,
        first_config: Option<&Config>,
        work: impl FnOnce(&mut Engine, Millis) -> Result<T>,
    ) -> Result<Option<T>> {
        let (place, hook) = (Place::Webhook(at), &self.hooks[at]);
        if hook.destroyed {
            return Ok(None);
        }
        if hook.engine.is_none() && hook.object.running > 0 {
            return Err(Error::unavailable(
                "The webhook is recovering from a failed write.",
            ));
        }
        if self.begin_step(place) {
            self.forget(place);
        }
        let (now, hook) = (self.now(), &mut self.hooks[at]);
        let step = || {
            if hook.engine.is_none() {
                let store = Store::open(hook.object.disk.clone(), Schema::Webhook)?;
                hook.engine = Webhook::open(
                    store,
                    self.settings.clone(),
                    first_config,
                    hook.object.alarm,
                    now,
                )?;
                hook.account.last_in_order = 0;
            }
            let Some(engine) = &mut hook.engine else {
                return Ok((Ok(None), Effects::default()));
            };
            match work(engine, now) {
                Err(error) if error.is_storage_failure() => Err(error),
                result => Ok((result.map(Some), engine.poll(now)?)),
            }
        };
        let stepped = step();
        hook.account.observe(hook.engine.as_ref());
        let fate = self.end_step(place, stepped.as_ref().map(|(_, effects)| effects.alarm));
        let result = match (fate, stepped) {
            (Fate::Committed, Ok((result, effects))) => {
                self.carry_out_for_webhook(at, effects);
                result
            }
            (_, stepped) => {
                self.hooks[at].engine = None;
                stepped.and(Err(restarted()))
            }
        };
        if !self.hooks[at]
            .engine
            .as_ref()
            .is_some_and(|engine| engine.is_congested(now))
        {
            self.report(at);
        }
        self.audit_webhook(at);
        result
    }

    pub(crate) fn wake_webhook(&mut self, at: usize, waker: Waker) -> bool {
        let is_orphan = waker == Waker::Timer && self.hooks[at].engine.is_none();
        let wake = |engine: &mut Engine, now| {
            engine.woke(waker, now);
            Ok(())
        };
        is_orphan || self.webhook_step(at, None, wake).is_ok()
    }

    pub(crate) fn take_handover(&mut self, at: usize, handover: Handover, answer: Answer) {
        self.note(|| {
            let seqs: Vec<_> = handover.events.iter().map(|event| event.seq).collect();
            let version = handover.config.as_ref().map(|config| config.version);
            format!(
                "webhook {at} is handed {seqs:?} after {}, config {version:?}",
                handover.after
            )
        });
        self.hooks[at].handovers += 1;
        let (urgent, config) = (handover.urgent, handover.config.clone());
        let accepted = self.webhook_step(at, config.as_deref(), |engine, now| {
            engine.woke(Waker::Call, now);
            engine.accept(handover, now)
        });
        let (now, hook) = (self.now(), &mut self.hooks[at]);
        match (accepted, &hook.engine) {
            (Ok(Some(full)), Some(engine)) if urgent || !engine.is_congested(now) => {
                let report = engine.report(full).ok();
                answer(self, report);
            }
            (Ok(Some(full)), _) => {
                hook.put_off.push((full, answer));
                self.after(MOST_PUT_OFF, move |world| world.report(at));
            }
            (Ok(None), _) => answer(self, Some(Report::default())),
            (Err(_), _) => answer(self, None),
        }
    }

    fn report(&mut self, at: usize) {
        for (full, answer) in std::mem::take(&mut self.hooks[at].put_off) {
            let report = self.hooks[at]
                .engine
                .as_ref()
                .and_then(|engine| engine.report(full).ok());
            answer(self, report);
        }
    }

    /// Attempts in flight run to their end, and their outcomes go nowhere.
    pub(crate) fn destroy_webhook(&mut self, at: usize) {
        let hook = &mut self.hooks[at];
        (hook.destroyed, hook.engine) = (true, None);
        (hook.object.disk, hook.object.alarm) = Default::default();
    }

    fn carry_out_for_webhook(&mut self, at: usize, effects: Effects) {
        for line in effects.logs {
            assert_no_secret(
                line.error.as_deref().unwrap_or_default().as_bytes(),
                "the log",
            );
            self.hooks[at].logs.push(line);
        }
        if let Some(time) = effects.timer {
            self.set_timer(Place::Webhook(at), time);
        }
        for start in effects.starts {
            self.hooks[at].object.running += 1;
            self.start_attempt(at, start);
        }
        for (hint, seconds) in effects.hints {
            self.send_hint(at, hint, Millis::from(seconds) * SECOND);
        }
        self.return_slots(at, effects.return_slots);
        if let Some(request) = effects.borrow_slot {
            self.hooks[at].object.running += 1;
            self.borrow_slot(at, request);
        }
    }

    /// Takes the last step of an attempt or of a request for a slot, if the engine is still there.
    pub(crate) fn end_task(
        &mut self,
        at: usize,
        work: impl FnOnce(&mut Engine, Millis) -> Result<()>,
    ) {
        let life = self.hooks[at].object.life;
        // A failure has set the alarm.
        let _ = self.webhook_step(at, None, work);
        self.release_task(at, life);
    }

    pub(crate) fn release_task(&mut self, at: usize, life: u64) {
        let hook = &mut self.hooks[at];
        hook.object.running -= u32::from(hook.object.life == life);
        if hook.object.running == 0 && hook.engine.is_none() {
            let leases = hook.leases.iter().copied().collect();
            self.return_slots(at, leases);
        }
    }

    fn send_hint(&mut self, at: usize, hint: Hint, delay: Millis) {
        assert!(delay <= DAY, "a Queue message is delayed by {delay} ms");
        if matches!(hint, Hint::Due { .. }) {
            self.hooks[at].hint_delays.push(delay);
        }
        let mut delays = vec![delay + 1];
        if self.is_struck(self.faults.lost_hint) {
            delays.clear();
        }
        if self.is_struck(self.faults.stray_hint) {
            delays.truncate(self.dice.below(2));
            delays.push(self.dice.span(delay + HOUR));
        }
        for delay in delays {
            let hint = hint.clone();
            self.after(delay, move |world| match hint {
                Hint::Due { .. } => drop(world.wake(Place::Webhook(at), Waker::Queue)),
                Hint::Notices { webhook, .. } => world.collect_notices(&webhook),
            });
        }
    }
}
