//! The clock, the agenda of what happens next, and the faults.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use redial_engine::Millis;
use redial_engine::dns::Resolution;
use redial_engine::outcome::Outcome;
use redial_engine::settings::Settings;
use redial_engine::time::SECOND;
use redial_engine::workspace::Errand;

use crate::audit::Published;
use crate::object::Place;
use crate::slots_host::Lender;
use crate::workspace_host::Home;
use crate::{Dice, Hook};

pub const MASTER_KEY: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
/// 2027-01-01T00:00:00Z.
const START: Millis = 1_798_761_600_000;
/// Longer than a workspace waits for a call.
const MOST_LATENESS: Millis = 45 * SECOND;

/// The settings of a world, with `changes` laid over them.
pub fn settings(changes: &[(&str, &str)]) -> Rc<Settings> {
    let usual = [
        ("REDIAL_ADMIN_TOKEN", "the-admin-token-of-a-simulated-world"),
        ("REDIAL_MASTER_KEY", MASTER_KEY),
        ("REDIAL_EMAIL_FROM", "redial@example.com"),
    ];
    let lookup = |name: &str| {
        let found = changes.iter().chain(&usual).find(|(it, _)| *it == name);
        found.map(|(_, value)| (*value).to_owned())
    };
    Rc::new(Settings::read(&lookup).expect("valid settings"))
}

/// The chance of each fault, at each step or message.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    /// The object restarts, just before or just after the step's commit.
    pub restart: f64,
    pub failed_write: f64,
    /// A call between objects, or its answer, is lost, doubled or late.
    pub call: f64,
    pub lost_hint: f64,
    /// A Queue message is doubled, early or late.
    pub stray_hint: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub steps: u64,
    pub deliveries: u64,
    pub requests: u64,
    pub restarts: u64,
    pub failed_writes: u64,
    pub faulty_messages: u64,
    pub clock_jumps: u64,
    pub alarms: u64,
}

type Happening = Box<dyn FnOnce(&mut World)>;
type RecordSource = Box<dyn FnMut(&str) -> Result<Vec<u8>, Outcome>>;

pub struct World {
    pub hooks: Vec<Hook>,
    pub dice: Dice,
    pub faults: Faults,
    pub tally: Tally,
    /// How long a caller waits for an answer. The world goes on meanwhile.
    pub patience: Millis,
    /// Names that resolve to something other than a public address.
    pub dns: HashMap<String, Resolution>,
    /// Answers a record's URL.
    pub records: RecordSource,
    /// The e-mails and the operator's events that were passed on.
    pub errands: Vec<Errand>,
    /// Print each step.
    pub trace: bool,
    pub(crate) settings: Rc<Settings>,
    pub(crate) home: Home,
    pub(crate) lender: Lender,
    pub(crate) published: HashMap<String, Published>,
    /// True time, which timers follow. The clock that objects read may jump.
    pub(crate) tick: Millis,
    skew: Millis,
    /// The latest that the clock has ever shown, and when it last jumped.
    pub(crate) latest: Millis,
    pub(crate) jumped_at: Millis,
    agenda: BTreeMap<(Millis, u64), Happening>,
    planned: u64,
}

impl World {
    pub(crate) fn empty(seed: u64, settings: Rc<Settings>) -> Self {
        Self {
            hooks: Vec::new(),
            dice: Dice::new(seed),
            faults: Faults::default(),
            tally: Tally::default(),
            patience: 25 * SECOND,
            dns: HashMap::new(),
            records: Box::new(|_| Ok(b"{}".into())),
            errands: Vec::new(),
            trace: false,
            settings,
            home: Home::default(),
            lender: Lender::default(),
            published: HashMap::new(),
            tick: START,
            skew: 0,
            latest: START,
            jumped_at: 0,
            agenda: BTreeMap::new(),
            planned: 0,
        }
    }

    pub fn now(&self) -> Millis {
        self.tick + self.skew
    }

    pub fn run_for(&mut self, span: Millis) {
        self.run_until(span, |_| false);
    }

    /// Runs until the clock shows `time`.
    pub fn run_to(&mut self, time: Millis) {
        assert!(time >= self.now(), "that time has passed");
        self.run_for(time - self.now());
    }

    /// Says whether `is_done` came to hold within `span`.
    pub fn run_until(&mut self, span: Millis, mut is_done: impl FnMut(&Self) -> bool) -> bool {
        let end = self.tick + span;
        while !is_done(self) {
            let next = self.agenda.first_entry().filter(|it| it.key().0 <= end);
            let Some(((at, _), happening)) = next.map(|it| it.remove_entry()) else {
                self.tick = end;
                return false;
            };
            self.tick = at;
            self.latest = self.latest.max(self.now());
            happening(self);
        }
        true
    }

    /// Alarms follow the clock. Timers, Queue delays and requests do not.
    pub fn jump_clock(&mut self, by: Millis) {
        self.latest = self.latest.max(self.now()).max(self.now() + by);
        self.skew += by;
        self.jumped_at = self.tick;
        self.tally.clock_jumps += 1;
        for place in self.places() {
            self.plan_alarm(place);
        }
    }

    /// Restarts every object, as a deploy does.
    pub fn restart(&mut self) {
        for place in self.places() {
            self.restart_object(place);
        }
        self.restart_lender();
    }

    pub fn restart_with(&mut self, settings: Rc<Settings>) {
        self.settings = settings;
        self.restart();
    }

    /// Whether nothing at all is going to happen.
    pub fn is_silent(&self) -> bool {
        self.agenda.is_empty()
    }

    fn places(&self) -> Vec<Place> {
        (0..self.hooks.len())
            .map(Place::Webhook)
            .chain([Place::Workspace])
            .collect()
    }

    pub(crate) fn after(&mut self, delay: Millis, happening: impl FnOnce(&mut Self) + 'static) {
        self.planned += 1;
        self.agenda.insert(
            (self.tick + delay.max(0), self.planned),
            Box::new(happening),
        );
    }

    pub(crate) fn is_struck(&mut self, probability: f64) -> bool {
        let is_struck = self.dice.chance(probability);
        self.tally.faulty_messages += u64::from(is_struck);
        is_struck
    }

    /// How long a call between objects, or its answer, is on its way.
    pub(crate) fn latency(&mut self) -> Millis {
        if self.is_struck(self.faults.call) {
            1 + self.dice.span(MOST_LATENESS)
        } else {
            1
        }
    }
}
