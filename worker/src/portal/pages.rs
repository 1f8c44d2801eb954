//! The pages of a workspace that only read.

use futures_util::future::try_join_all;
use redial_engine::access::MANAGE;
use redial_engine::api::{Page, Paging, WebhookView};
use redial_engine::event::TEST_TYPE;
use redial_engine::webhook::LogQuery;
use redial_engine::{Error, Result};
use redial_portal::forms::WebhookForm;
use redial_portal::pages::{self, Filters};
use redial_portal::{Markup, payload_text};

use super::browser::{guarded, page};
use super::visit::Visit;
use crate::platform::clock;
use crate::platform::http::Reply;

/// The editor offers the types of this many of the latest events.
const EVENTS_SAMPLED: usize = 100;
const MOST_HOURS_BACK: i64 = 366 * 24;

impl Visit<'_> {
    pub async fn get(&self, path: &[&str]) -> Result<Reply> {
        let (session, frame) = (&self.session, &self.frame);
        let body = match *path {
            [] => self.home().await?,
            ["search"] => self.search().await?,
            ["notifications"] => {
                let paging = self.request.query().paging()?;
                pages::notifications(
                    frame,
                    &session.notifications(paging)?,
                    paging.before.is_none(),
                )
            }
            ["webhooks", "new"] => self.editor(None, &WebhookForm::default(), None).await?,
            ["webhooks", id, ref rest @ ..] => {
                return self.below_webhook(&session.webhook(id).await?, rest).await;
            }
            _ => return Err(Error::not_found("page")),
        };
        Ok(page(200, body))
    }

    async fn below_webhook(&self, webhook: &WebhookView, path: &[&str]) -> Result<Reply> {
        let (session, frame, id) = (&self.session, &self.frame, &webhook.id);
        let body = match *path {
            [] => {
                let filters = Filters::read(self.request.query())?;
                let stats = session.stats(id).await?;
                let deliveries = session.deliveries(id, filters.log.clone()).await?;
                pages::webhook(frame, webhook, &stats, &deliveries, &filters)
            }
            ["deliveries", delivery] => return self.delivery(webhook, delivery).await,
            ["deliveries", delivery, "payload"] => {
                let payload = session.payload(id, delivery).await?;
                let payload = payload.ok_or_else(|| Error::not_found("payload"))?;
                let reply = guarded(
                    200,
                    "text/plain; charset=utf-8",
                    payload_text(&payload).into(),
                );
                return Ok(
                    reply.with_header("Content-Disposition", "attachment; filename=payload.txt")
                );
            }
            ["edit"] => {
                self.editor(Some(webhook), &WebhookForm::of(webhook), None)
                    .await?
            }
            [action] => self.confirmation(webhook, action)?,
            _ => return Err(Error::not_found("page")),
        };
        Ok(page(200, body))
    }

    async fn home(&self) -> Result<Markup> {
        let paging = self.request.query().paging()?;
        let Page { data, meta } = self.session.webhooks(paging).await?;
        let stats = try_join_all(data.iter().map(|it| self.session.stats(&it.id))).await?;
        let data = data.into_iter().zip(stats).collect();
        Ok(pages::home(
            &self.frame,
            &Page { data, meta },
            paging.before.is_none(),
        ))
    }

    async fn search(&self) -> Result<Markup> {
        let query = Filters::read(self.request.query())?.log;
        let mut found = Vec::new();
        if query.event_id.is_some() {
            let webhooks = self.session.webhooks(Paging::first(usize::MAX)).await?.data;
            let logs = webhooks
                .iter()
                .map(|it| self.session.deliveries(&it.id, query.clone()));
            let logs = try_join_all(logs).await?;
            found.extend(
                webhooks
                    .into_iter()
                    .zip(logs)
                    .filter(|(_, log)| !log.records.is_empty()),
            );
        }
        Ok(pages::search(
            &self.frame,
            &query.event_id.unwrap_or_default(),
            &found,
        ))
    }

    async fn delivery(&self, webhook: &WebhookView, delivery: &str) -> Result<Reply> {
        let (session, id) = (&self.session, &webhook.id);
        let record = session.delivery(id, delivery).await?;
        let attempts = session.attempts(id, delivery).await?;
        let payload = match self.frame.profile().shows_payloads {
            true => session.payload(id, delivery).await?,
            false => None,
        };
        let reply = page(
            200,
            pages::delivery(&self.frame, webhook, &record, &attempts, payload.as_ref()),
        );
        Ok(match pages::is_under_way(&record, clock::now()) {
            true => reply.with_header("Refresh", "2"),
            false => reply,
        })
    }

    fn confirmation(&self, webhook: &WebhookView, action: &str) -> Result<Markup> {
        self.session.caller.require(MANAGE)?;
        let frame = &self.frame;
        Ok(match action {
            "delete" => pages::confirm_delete(frame, webhook),
            "rotate" => pages::confirm_rotate(frame, webhook),
            "turn-off" if !frame.profile().pausing => pages::confirm_turn_off(frame, webhook),
            "recover" if frame.profile().extras => {
                let hours = self.request.query().number("hours", 24, MOST_HOURS_BACK)?;
                pages::confirm_recover(frame, webhook, hours)
            }
            _ => return Err(Error::not_found("page")),
        })
    }

    pub async fn editor(
        &self,
        webhook: Option<&WebhookView>,
        form: &WebhookForm,
        error: Option<&Error>,
    ) -> Result<Markup> {
        self.session.caller.require(MANAGE)?;
        let seen = self.seen_types(webhook).await?;
        Ok(pages::editor(&self.frame, webhook, form, &seen, error))
    }

    /// From the event log where the profile has one, and else from the webhook's deliveries.
    async fn seen_types(&self, webhook: Option<&WebhookView>) -> Result<Vec<String>> {
        let mut types = std::collections::BTreeSet::new();
        if self.frame.profile().extras {
            let latest = Paging::first(EVENTS_SAMPLED);
            for event in self
                .session
                .read(|engine, caller| engine.list_events(caller, latest))?
                .data
            {
                types.insert(event.event_type);
            }
        } else if let Some(webhook) = webhook {
            let latest = LogQuery {
                limit: EVENTS_SAMPLED,
                ..LogQuery::default()
            };
            for record in self.session.deliveries(&webhook.id, latest).await?.records {
                types.insert(record.view.event_type);
            }
        }
        Ok(types.into_iter().filter(|it| it != TEST_TYPE).collect())
    }
}
