//! The API, as the admin calls it. Each call runs the world until it has its answer.

use bytes::Bytes;
use redial_engine::access::Caller;
use redial_engine::api::{self, DeliveryView, Span, WebhookInput, WebhookView};
use redial_engine::handover::Status;
use redial_engine::time::Timestamp;
use redial_engine::wake::Waker;
use redial_engine::webhook::{Command, LogQuery, Reply};
use redial_engine::workspace::Number;
use redial_engine::{Error, Millis, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::audit::assert_no_secret;
use crate::object::restarted;
use crate::workspace_host::Engine;
use crate::{Dice, Hook, World};

const ADMIN: &Caller = &Caller::Admin;

pub(crate) fn input<T: DeserializeOwned>(fields: &Value) -> Result<T> {
    api::read_json(fields.to_string().as_bytes())
}

impl World {
    /// Any call to the workspace's engine.
    pub fn call<T>(
        &mut self,
        work: impl FnOnce(&mut Engine, &mut Dice, Millis) -> Result<T>,
    ) -> Result<T> {
        self.workspace_step(|engine, dice, now| {
            engine.woke(Waker::Call, now)?;
            if engine.is_deleting() {
                return Err(Error::not_found("workspace"));
            }
            engine.reseal(false, dice)?;
            work(engine, dice, now)
        })
    }

    fn wait_until(&mut self, is_reached: impl Fn(&Engine) -> bool) -> Result<()> {
        let life = self.home.object.life;
        let ended = self.run_until(self.patience, |world| {
            world.home.object.life != life || world.home.engine.as_ref().is_none_or(&is_reached)
        });
        match (ended, self.home.object.life == life) {
            (true, true) => Ok(()),
            (true, false) => Err(restarted()),
            (false, _) => Err(Error::unavailable("No answer came in time.")),
        }
    }

    fn sync(&mut self, hook: usize, with_events: bool) -> Result<Number> {
        let id = self.hooks[hook].id.clone();
        let (number, ticket) = self.call(|engine, _, _| {
            let number = engine.webhook_number(ADMIN, &id)?;
            Ok((number, engine.ticket(number, with_events)))
        })?;
        self.wait_until(|engine| engine.is_reached(&ticket))
            .map(|()| number)
    }

    pub fn update_workspace(&mut self, fields: &Value) -> Result<()> {
        self.call(|engine, dice, now| engine.update(ADMIN, input(fields)?, dice, now))?;
        self.wait_until(Engine::is_configuration_confirmed)
    }

    pub fn delete_workspace(&mut self) -> Result<()> {
        self.call(|engine, _, _| engine.delete(ADMIN))
    }

    /// Returns its place in [`World::hooks`].
    pub fn create_webhook(&mut self, fields: &Value) -> Result<usize> {
        let mut made = None;
        let result = self.call(|engine, dice, now| {
            let (number, secret) = engine.create_webhook(ADMIN, input(fields)?, dice, now)?;
            made = Some(Hook::new(engine.webhook_id(number)?, secret));
            Ok(())
        });
        // It may be stored even if the answer was lost.
        self.hooks.extend(made);
        result?;
        self.sync(self.hooks.len() - 1, false)
            .map(|_| self.hooks.len() - 1)
    }

    pub fn update_webhook(&mut self, hook: usize, fields: &Value) -> Result<WebhookView> {
        let input: WebhookInput = input(fields)?;
        let (status, account) = (input.status, &mut self.hooks[hook].account);
        account.is_stopped &= status.is_none();
        account.may_be_off |= status == Some(Status::Disabled);
        let view = self.change_webhook(hook, |engine, id, dice, now| {
            engine
                .update_webhook(ADMIN, id, input, dice, now)
                .map(|(_, secret)| secret)
        })?;
        let account = &mut self.hooks[hook].account;
        account.is_stopped |= status.is_some_and(|it| it != Status::Active);
        if status == Some(Status::Active) && account.may_be_off {
            (account.may_be_off, account.turned_on_at) =
                (account.status == Status::Disabled, self.tick);
        }
        Ok(view)
    }

    pub fn rotate_secret(&mut self, hook: usize, fields: &Value) -> Result<WebhookView> {
        self.change_webhook(hook, |engine, id, dice, now| {
            engine
                .rotate_secret(ADMIN, id, input(fields)?, dice, now)
                .map(|(_, secret)| Some(secret))
        })
    }

    pub fn set_echo(&mut self, hook: usize, on: bool) -> Result<WebhookView> {
        self.change_webhook(hook, |engine, id, dice, now| {
            engine.set_echo(ADMIN, id, on, dice, now).map(|_| None)
        })
    }

    /// `change` returns the new secret, if it made one.
    fn change_webhook(
        &mut self,
        hook: usize,
        change: impl FnOnce(&mut Engine, &str, &mut Dice, Millis) -> Result<Option<String>>,
    ) -> Result<WebhookView> {
        let (id, mut secret) = (self.hooks[hook].id.clone(), None);
        let result =
            self.call(|engine, dice, now| change(engine, &id, dice, now).map(|new| secret = new));
        let has_new_secret = secret.is_some();
        self.hooks[hook].secrets.extend(secret);
        result?;
        let view = self.webhook(hook)?;
        if has_new_secret {
            self.hooks[hook].account.confirmed_secret = self.hooks[hook].secrets.len() - 1;
        }
        Ok(view)
    }

    pub fn delete_webhook(&mut self, hook: usize) -> Result<()> {
        let id = self.hooks[hook].id.clone();
        let number = self.call(|engine, _, now| engine.delete_webhook(ADMIN, &id, now))?;
        self.wait_until(|engine| engine.is_destroyed(number))
    }

    pub fn webhook(&mut self, hook: usize) -> Result<WebhookView> {
        let number = self.sync(hook, false)?;
        let view = self.call(|engine, _, _| engine.webhook_view(number))?;
        assert_no_secret(format!("{view:?}").as_bytes(), "a webhook's view");
        Ok(view)
    }

    /// Publishes a batch of events, each given as JSON text, and returns their ids.
    pub fn publish(&mut self, events: &[String]) -> Result<Vec<String>> {
        let request = Bytes::from(format!(r#"{{"events":[{}]}}"#, events.join(",")));
        let mut staged = None;
        let result = self.call(|engine, _, now| {
            let drafts = api::read_batch(&request, engine.profile())?;
            let numbers = engine
                .list_webhooks(ADMIN, api::Paging::first(usize::MAX))?
                .data;
            let webhooks: Vec<_> = numbers
                .into_iter()
                .map(|it| engine.webhook_view(it))
                .collect::<Result<_>>()?;
            let (views, through) = engine
                .publish(ADMIN, drafts.clone(), now)
                .map_err(|(_, error)| error)?;
            staged = Some((
                drafts,
                views.into_iter().map(|view| view.id).collect::<Vec<_>>(),
                webhooks,
            ));
            Ok(through)
        });
        let Some((drafts, ids, webhooks)) = staged else {
            return result.map(|_| Vec::new());
        };
        drafts
            .into_iter()
            .zip(&ids)
            .for_each(|(draft, id)| self.note_staged(id, draft, &webhooks));
        let through = result?;
        self.wait_until(|engine| engine.is_committed(through))?;
        self.note_accepted(&ids);
        Ok(ids)
    }

    pub fn send_test(&mut self, hook: usize) -> Result<DeliveryView> {
        self.sync(hook, false)?;
        let id = self.hooks[hook].id.clone();
        let view = self.call(|engine, _, now| engine.send_test(ADMIN, &id, now))?;
        self.hooks[hook].account.tests.push(view.event_id.clone());
        self.sync(hook, true).map(|_| view)
    }

    pub fn replay(&mut self, hook: usize, since: Millis, until: Option<Millis>) -> Result<u64> {
        self.sync(hook, false)?;
        self.hooks[hook].account.may_replay = true;
        let (id, span) = (
            self.hooks[hook].id.clone(),
            Span {
                since: Timestamp(since),
                until: until.map(Timestamp),
            },
        );
        self.call(|engine, _, _| {
            let mut plan = engine.plan_replay(ADMIN, &id, span)?;
            while engine.count_replay(&mut plan)? {}
            Ok(engine.start_replay(plan)?.count)
        })
    }

    pub fn command(&mut self, hook: usize, mut command: Command) -> Result<Reply> {
        let id = self.hooks[hook].id.clone();
        self.call(|engine, _, _| engine.authorize(ADMIN, &id, &mut command))?;
        self.sync(hook, true)?;
        self.hooks[hook].account.permit(&command, self.tick);
        let reply = self.webhook_step(hook, None, |engine, now| {
            engine.woke(Waker::Call, now);
            engine.execute(command, now)
        });
        self.hooks[hook].account.retrying = None;
        let reply = reply?.ok_or_else(|| Error::not_found("webhook"))?;
        assert_no_secret(format!("{reply:?}").as_bytes(), "an answer");
        Ok(reply)
    }

    /// One page of the delivery log, and the cursor of the next.
    pub fn page(
        &mut self,
        hook: usize,
        query: LogQuery,
    ) -> Result<(Vec<DeliveryView>, Option<i64>)> {
        let Reply::Page(page) = self.command(hook, Command::List(query))? else {
            panic!("a list is answered with a page")
        };
        Ok((
            page.records.into_iter().map(|record| record.view).collect(),
            page.next,
        ))
    }

    /// Every page of the delivery log.
    pub fn deliveries(&mut self, hook: usize, mut query: LogQuery) -> Result<Vec<DeliveryView>> {
        let mut all = Vec::new();
        loop {
            let (views, next) = self.page(hook, query.clone())?;
            all.extend(views);
            query.before = next;
            if next.is_none() {
                return Ok(all);
            }
        }
    }
}
