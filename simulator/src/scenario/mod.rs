//! One seeded run: random calls under random faults, then calm, in which every delivery must end.

mod inputs;
mod moves;

use redial_engine::api::DeliveryStatus;
use redial_engine::time::{DAY, HOUR, MINUTE};
use redial_engine::webhook::{Command, LogQuery, Reply as Answer};
use redial_engine::{Millis, Result};
use serde_json::json;

use crate::{Dice, Faults, Reply, Tally, World, settings};

const MOVES: usize = 120;
/// Longer than any ladder, and than any delivery is held.
const LONGEST_CALM: Millis = 60 * DAY;

struct Scenario {
    world: World,
    profile: &'static str,
    /// The most events in one publish, and the largest payload.
    largest_batch: usize,
    largest_payload: Millis,
    /// The last batch whose ids were chosen, and when it was first sent.
    last_batch: Option<(Vec<String>, Millis)>,
    events_made: u64,
}

/// Panics where an invariant breaks. With `trace`, every step is printed.
pub fn run(seed: u64, trace: bool) -> Tally {
    let mut scenario = Scenario::new(seed);
    scenario.world.trace = trace;
    for _ in 0..MOVES {
        scenario.make_move();
    }
    scenario
        .calm()
        .expect("with no faults, every call is answered");
    scenario.world.tally
}

/// Runs each seed, and names the one that fails with the command that repeats it.
pub fn run_all(seeds: std::ops::Range<u64>, trace: bool) -> Result<Vec<Tally>, String> {
    let run_one = |seed| {
        std::panic::catch_unwind(|| run(seed, trace)).map_err(|_| {
            format!(
                "Seed {seed} failed. See each step with: cargo run -p redial-simulator -- {seed}"
            )
        })
    };
    seeds.map(run_one).collect()
}

impl Scenario {
    fn new(seed: u64) -> Self {
        let mut dice = Dice::new(!seed);
        let profile = ["standard", "shortcut", "standard", "casexchange"][seed as usize % 4];
        let limits = [
            (
                "REDIAL_STORAGE_LIMIT_BYTES",
                dice.pick(&["", "", "", "", "300000", "2000000"]),
            ),
            ("REDIAL_SUBREQUEST_LIMIT", dice.pick(&["", "", "50"])),
        ];
        let mut policy = inputs::policy(&mut dice, profile);
        if dice.chance(0.3) {
            policy["workspaceConcurrency"] = json!(1 + dice.below(4));
        }
        let mut fields =
            json!({"profile": profile, "policy": policy, "adminEmails": ["admin@example.com"]});
        if profile != "casexchange" {
            fields["recordSource"] = json!({"url": "https://records.example/v1"});
        }
        let mut world = World::new(seed, settings(&limits), &fields);
        world.records = Box::new(inputs::record_source(seed));
        world.dns.extend(inputs::odd_names());
        let mut rate = || dice.pick(&[0.0, 0.002, 0.01, 0.05]);
        world.faults = Faults {
            restart: rate(),
            failed_write: rate(),
            call: rate(),
            lost_hint: 10.0 * rate(),
            stray_hint: 10.0 * rate(),
        };
        let mut scenario = Self {
            world,
            profile,
            largest_batch: dice.pick(&[3, 3, 20, 20, 100, 600]),
            largest_payload: dice.pick(&[50, 50, 2000, 40_000]),
            last_batch: None,
            events_made: 0,
        };
        for _ in 0..=dice.below(3) {
            // A fault may lose it, and later moves add more.
            let _ = scenario.add_webhook();
        }
        scenario
    }

    fn calm(&mut self) -> Result<()> {
        let world = &mut self.world;
        world.note(|| "the faults stop".into());
        world.faults = Faults::default();
        world.patience = 2 * MINUTE;
        world.records = Box::new(|_| Ok(b"{}".into()));
        world.dns.remove(inputs::UNLUCKY_NAME);
        for hook in 0..world.hooks.len() {
            let status = world.dice.pick(&[200, 200, 200, 500]);
            world.answer(hook, Reply::status(status).after(5));
        }
        // What the users had left running must end with no call, and with no Queue.
        world.faults.lost_hint = world.dice.pick(&[0.0, 1.0]);
        world.restart();
        self.wait_for_the_end(HOUR);
        let world = &mut self.world;
        world.faults = Faults::default();
        if world.call(|engine, _, _| Ok(engine.view().suspended))? {
            world.update_workspace(&json!({"suspended": false}))?;
        }
        let mut present = Vec::new();
        for hook in 0..world.hooks.len() {
            match world.webhook(hook) {
                Ok(view) if view.status == redial_engine::handover::Status::Paused => {
                    drop(world.update_webhook(hook, &json!({"status": "active"}))?)
                }
                Err(error) if error.status == 404 => continue,
                view => drop(view?),
            }
            present.push(hook);
        }
        // In order, each delivery may take a whole ladder. So the first one left must keep changing.
        let mut first_left = None;
        loop {
            self.wait_for_the_end(LONGEST_CALM);
            let Some(what) = self.world.unfinished() else {
                break;
            };
            assert!(
                first_left.replace(what.clone()) != Some(what.clone()),
                "invariant 1: {what}"
            );
        }
        // What is left is retention's work, which must come to an end too.
        for hook in &present {
            self.check_log(*hook)?;
        }
        self.world.run_for(400 * DAY);
        assert!(
            self.world.is_silent(),
            "an object is still waking up a year later"
        );
        self.world.audit_announcements();
        for hook in present {
            let left = self.world.deliveries(
                hook,
                LogQuery {
                    limit: 1,
                    ..LogQuery::default()
                },
            )?;
            assert!(left.is_empty(), "retention left {left:?}");
            assert_eq!(
                self.world.hooks[hook]
                    .disk()
                    .integer("SELECT count(*) FROM payloads"),
                Some(0)
            );
        }
        let left = "SELECT (SELECT count(*) FROM log) + (SELECT count(*) FROM event_keys)";
        assert_eq!(
            self.world.workspace_disk().integer(left),
            Some(0),
            "retention left events or keys"
        );
        Ok(())
    }

    /// Replays go on in the background, so it takes two looks in a row to be sure.
    fn wait_for_the_end(&mut self, longest: Millis) {
        let (mut waited, mut step) = (0, MINUTE);
        let mut deliveries = None;
        while waited < longest {
            self.world.run_for(step);
            let ended = self
                .world
                .unfinished()
                .is_none()
                .then_some(self.world.tally.deliveries);
            if ended.is_some() && ended == std::mem::replace(&mut deliveries, ended) {
                return;
            }
            waited += step;
            step = if ended.is_some() {
                2 * MINUTE
            } else {
                (2 * step).min(DAY)
            };
        }
    }

    /// The pages, the filters and the counts must all tell the same story.
    fn check_log(&mut self, hook: usize) -> Result<()> {
        let world = &mut self.world;
        let count = |world: &mut World| match world.command(hook, Command::Stats)? {
            Answer::Stats(stats) => Ok(stats.counts),
            _ => panic!("stats are answered with stats"),
        };
        let query = LogQuery {
            limit: world.dice.pick(&[17, 100]),
            ..LogQuery::default()
        };
        let before = count(world)?;
        let all = world.deliveries(hook, query.clone())?;
        let paid = world.deliveries(
            hook,
            LogQuery {
                event_type: Some("invoice.paid".into()),
                status: Some(DeliveryStatus::Succeeded),
                ..query
            },
        )?;
        let after = count(world)?;
        assert_eq!(
            (after.pending, after.held, after.failed),
            (0, 0, 0),
            "deliveries still count as waiting"
        );
        // Retention may have run between the calls.
        if before.succeeded + before.exhausted == after.succeeded + after.exhausted {
            assert_eq!(
                all.len() as u64,
                after.succeeded + after.exhausted,
                "the counts differ from the log"
            );
            let expected = all.into_iter().filter(|it| {
                it.event_type == "invoice.paid" && it.status == DeliveryStatus::Succeeded
            });
            assert!(
                expected.eq(paid),
                "a filtered log differs from the whole one"
            );
        }
        Ok(())
    }
}
