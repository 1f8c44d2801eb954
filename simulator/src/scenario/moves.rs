//! The random things that users, receivers and the platform do.

use redial_engine::Result;
use redial_engine::api::DeliveryStatus;
use redial_engine::time::{DAY, HOUR, MINUTE, SECOND};
use redial_engine::webhook::{Command, LogQuery};
use serde_json::{Value, json};

use super::{Scenario, inputs};

const MOST_WEBHOOKS: usize = 7;

impl Scenario {
    pub(super) fn make_move(&mut self) {
        // A caller who gives up at once leaves a change under way during the next.
        self.world.patience = self
            .world
            .dice
            .pick(&[0, 25 * SECOND, 25 * SECOND, 25 * SECOND]);
        let result = match self.world.dice.below(100) {
            0..35 => self.publish(),
            35..38 => self.add_webhook(),
            38..46 => self.change_workspace(),
            46..50 => {
                self.shake();
                Ok(())
            }
            _ if self.world.hooks.is_empty() => self.add_webhook(),
            _ => self.use_webhook(),
        };
        self.world.note(|| format!("the move ends with {result:?}"));
        if let Err(error) = result {
            assert!(
                matches!(error.status, 400 | 404 | 409 | 413 | 503),
                "a call was answered with {error}"
            );
        }
        let longest = self
            .world
            .dice
            .pick(&[1, 50, 2 * SECOND, 2 * SECOND, MINUTE, 20 * MINUTE]);
        let pause = self.world.dice.span(longest);
        self.world.run_for(pause);
    }

    pub(super) fn add_webhook(&mut self) -> Result<()> {
        let (count, world) = (self.world.hooks.len(), &mut self.world);
        if count >= MOST_WEBHOOKS {
            return Ok(());
        }
        let mut fields = inputs::webhook(&mut world.dice, self.profile);
        fields["url"] = inputs::url(&mut world.dice);
        world.note(|| format!("create {fields}"));
        let result = world.create_webhook(&fields);
        (count..world.hooks.len()).for_each(|hook| self.change_receiver(hook));
        result.map(drop)
    }

    fn change_receiver(&mut self, hook: usize) {
        let secret = self.world.hooks[hook].secrets[0].clone();
        let receiver = inputs::receiver(&mut self.world.dice, secret);
        self.world.answer_by(hook, receiver);
    }

    fn shake(&mut self) {
        let world = &mut self.world;
        let by = match world.dice.below(4) {
            0 => return world.restart(),
            1 => -world.dice.span(20 * SECOND),
            2 => world.dice.span(HOUR),
            _ => world.dice.pick(&[DAY, 4 * DAY, 31 * DAY]),
        };
        world.note(|| format!("the clock jumps by {by}"));
        world.jump_clock(by);
    }

    fn publish(&mut self) -> Result<()> {
        let now = self.world.now();
        let recent = self
            .last_batch
            .as_ref()
            .filter(|(_, at)| now - at < 23 * HOUR);
        if let Some((batch, _)) = recent.filter(|_| self.world.dice.chance(0.15)) {
            return self.world.publish(batch).map(drop);
        }
        let has_ids = self.world.dice.chance(0.4);
        let size = 1 + self.world.dice.span(self.largest_batch as i64);
        let batch: Vec<_> = (0..size).map(|_| self.event(has_ids)).collect();
        self.world.note(|| format!("publish {size}"));
        let result = self.world.publish(&batch);
        if has_ids {
            self.last_batch = Some((batch, now));
        }
        result.map(drop)
    }

    fn event(&mut self, has_id: bool) -> String {
        self.events_made += 1;
        let (number, dice) = (self.events_made, &mut self.world.dice);
        let (currency, padding) = (
            dice.pick(&["EUR", "GBP"]),
            "x".repeat(dice.span(self.largest_payload) as usize),
        );
        let payload = match dice.below(20) {
            0 => format!(r#""body":"n={number}&\u0000{padding}","contentType":"text/plain""#),
            1 if self.profile != "casexchange" => format!(r#""record":"invoices/{number}""#),
            _ => format!(
                r#""data":{{"z":1.10, "n":{number},"currency":"{currency}","p":"{padding}"}}"#
            ),
        };
        let id = if has_id {
            format!(r#""id":"00000000-0000-4000-8000-{number:012}","#)
        } else {
            String::new()
        };
        format!(
            r#"{{{id}"type":"{}",{payload}}}"#,
            dice.pick(&inputs::TYPES)
        )
    }

    fn change_workspace(&mut self) -> Result<()> {
        let dice = &mut self.world.dice;
        let fields = match dice.below(10) {
            0..4 => json!({"suspended": dice.chance(0.3)}),
            4 => {
                json!({"familyScopes": dice.pick(&[json!({"visit": "visits:read"}), Value::Null])})
            }
            _ => json!({"policy": inputs::policy(dice, self.profile)}),
        };
        self.world
            .note(|| format!("update the workspace with {fields}"));
        self.world.update_workspace(&fields)
    }

    fn use_webhook(&mut self) -> Result<()> {
        let world = &mut self.world;
        let (hook, choice) = (world.dice.below(world.hooks.len()), world.dice.below(100));
        let since = world.now() - world.dice.span(40 * DAY);
        let until = world.dice.chance(0.3).then(|| since + world.dice.span(DAY));
        let mut fields = match choice {
            0..30 => {
                json!({"status": world.dice.pick(&["active", "active", "active", "active", "paused", "paused", "disabled"])})
            }
            30..38 => json!({"url": inputs::url(&mut world.dice)}),
            38..46 => inputs::webhook(&mut world.dice, self.profile),
            _ => json!({}),
        };
        world.note(|| format!("move {choice} on webhook {hook} {fields}"));
        match choice {
            0..46 => world.update_webhook(hook, &fields).map(drop),
            46..50 => {
                if self.profile == "standard" {
                    fields["overlapSeconds"] = json!(world.dice.pick(&[0, 60]));
                }
                world.rotate_secret(hook, &fields).map(drop)
            }
            50..56 => world.send_test(hook).map(drop),
            56..63 => world
                .command(hook, Command::Recover { since, until })
                .map(drop),
            63..66 => world.replay(hook, since, until).map(drop),
            66..80 => self.retry(hook),
            80 => world.delete_webhook(hook),
            81..85 if self.profile == "casexchange" => world.set_echo(hook, choice == 81).map(drop),
            _ => {
                self.change_receiver(hook);
                Ok(())
            }
        }
    }

    fn retry(&mut self, hook: usize) -> Result<()> {
        let world = &mut self.world;
        let status = world.dice.pick(&[
            None,
            Some(DeliveryStatus::Failed),
            Some(DeliveryStatus::Exhausted),
        ]);
        let (found, _) = world.page(
            hook,
            LogQuery {
                limit: 20,
                status,
                ..LogQuery::default()
            },
        )?;
        if found.is_empty() {
            return Ok(());
        }
        let id = world.dice.pick(&found).id;
        world.command(hook, Command::Retry { id }).map(drop)
    }
}
