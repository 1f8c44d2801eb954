//! Carrying out what the workspace's engine asks for.

use std::rc::Rc;

use redial_engine::workspace::{Call, Effects, Errand, Message, OPERATOR_WORKSPACE};
use redial_engine::{Error, Millis, Result};
use serde::de::DeserializeOwned;
use worker::SendEmailBuilder;

use super::{Host, Question, peer};
use crate::platform::object::log_failure;
use crate::{directory, slots, webhook};

impl Host {
    pub(super) fn carry_out(self: &Rc<Self>, effects: Effects, now: Millis) {
        if effects.destroy {
            return self.destroy();
        }
        let generation = self.generation.get();
        if let Some(at) = effects.timer {
            self.timer.set(at - now, self.object.awake());
        }
        for Call {
            webhook,
            webhook_id,
            serial,
            message,
        } in effects.calls
        {
            let question = match message {
                Message::Handover(handover) => webhook::Question::Handover(handover),
                Message::Destroy => webhook::Question::Destroy,
            };
            let host = self.clone();
            self.object.spawn(async move {
                let report = host
                    .ask_webhook(&webhook_id, question)
                    .await
                    .inspect_err(log_failure)
                    .ok();
                host.advance(generation, |engine, now| {
                    engine.call_ended(webhook, serial, report, now)
                });
            });
        }
        if let Some(errand) = effects.errand {
            let host = self.clone();
            self.object.spawn(async move {
                let done = host
                    .run_errand(errand)
                    .await
                    .inspect_err(log_failure)
                    .is_ok();
                host.advance(generation, |engine, now| engine.errand_ended(done, now));
            });
        }
    }

    pub(super) async fn ask_webhook<A: DeserializeOwned>(
        &self,
        id: &str,
        question: webhook::Question,
    ) -> Result<A> {
        let is_last = matches!(question, webhook::Question::Destroy);
        let known = self.webhooks.borrow().get(id).cloned();
        let peer = match known {
            Some(peer) => peer,
            None => {
                let peer = webhook::peer(self.object.env(), id)?;
                self.webhooks.borrow_mut().insert(id.into(), peer.clone());
                peer
            }
        };
        let answer = peer.ask(question).await;
        if answer.is_err() || is_last {
            self.webhooks.borrow_mut().remove(id);
        }
        answer
    }

    async fn run_errand(&self, errand: Errand) -> Result<()> {
        let env = self.object.env();
        match errand {
            Errand::List(listing) => directory::ask(env, directory::Question::Put(listing))
                .await
                .map(drop),
            Errand::Unlist { id, instance } => {
                slots::ask(env, &instance, slots::Question::Destroy).await?;
                directory::ask(env, directory::Question::Remove { id, instance })
                    .await
                    .map(drop)
            }
            Errand::Announce(events) => {
                peer(env, OPERATOR_WORKSPACE)?
                    .ask(Question::Announce(events))
                    .await
            }
            Errand::Email { to, subject, text } => {
                // With no binding, the notification alone has to do.
                let (Ok(mailer), Some(from)) =
                    (env.send_email("EMAIL"), &self.object.settings()?.email_from)
                else {
                    return Ok(());
                };
                let message = SendEmailBuilder::new(from, &to, &subject);
                message.set_text(&text);
                let sent = mailer.send_with_builder(&message).await;
                sent.map(drop).map_err(|error| {
                    Error::unavailable(format!("E-mail failed: {}", error.message()))
                })
            }
        }
    }

    fn destroy(self: &Rc<Self>) {
        self.erasing.set(true);
        self.close();
        let host = self.clone();
        self.object.spawn(async move {
            if let Err(error) = host.object.erase().await {
                host.object.recover_later(&error);
            }
            host.erasing.set(false);
            host.progress.notify(usize::MAX);
        });
    }
}
